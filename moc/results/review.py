"""``Review``, the result of ``Explainer.review``."""

from __future__ import annotations

import pandas as pd

from moc.common.checks import spellchecked
from moc.common.examples import REVIEW, examples_start_with
from moc.results.assessment import Assessment
from moc.views.review import review_document


@examples_start_with(REVIEW)
@spellchecked
class Review:
    """One document on a model, as ``Explainer.review`` returns it. It holds data only.

    Its shares and means come with 95% intervals (``_low``, ``_high``), and are NaN where they
    would rest on fewer than ten people.

    Examples
    --------
    >>> review.findings[["kind", "feature", "n_rows"]]
            kind feature  n_rows
    0  protected     sex      25
    """

    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment

    def __repr__(self) -> str:
        return review_document(self._assessment, False).abstract()

    def _repr_html_(self) -> str:
        return review_document(self._assessment, False).as_html(is_whole_page=False)

    @property
    def subgroups(self) -> pd.DataFrame:
        """The groups that are worse off, worst first: in the share with a plan, then in effort.

        Each was found on half of the people in need, and confirmed on the other half. ``query`` is
        for ``rows.query``, and selects ``n_rows``. Of those, ``n_need`` miss the target, and
        ``n_held_out`` of them give ``share_found``, ``effort`` and ``share_served``.

        Examples
        --------
        >>> review.subgroups["worse_in"].tolist()
        ['share_found']
        """
        table = self._assessment.subgroups
        return table[table["query"] != ""].drop_duplicates("query", ignore_index=True)

    @property
    def protected(self) -> pd.DataFrame:
        """A line for each ``group`` of each protected ``feature``, measured on all its people.

        ``share_need`` is over ``n_rows``. ``share_found``, and ``share_served`` by a shared action,
        are over ``n_need``. ``effort`` is the mean of those who have a plan.

        Examples
        --------
        >>> review.protected[["group", "n_need", "share_found"]].round(2)
          group  n_need  share_found
        0     f      55         0.55
        1     m      30         1.00
        """
        return self._assessment.protected.copy()

    @property
    def findings(self) -> pd.DataFrame:
        """What changing one ``feature`` shows, whatever the constraints are.

        ``kind`` is ``"protected"``, ``"proxy"``, ``"blank"`` or ``"reversal"``. ``n_rows`` counts
        the people in need whom it concerns, and ``text`` says it with an example.

        Examples
        --------
        >>> review.findings.text[0].partition(".")[0]
        'Changing only sex would get 25 of the 85 rejected people accepted'
        """
        return self._assessment.findings.copy()

    @property
    def examples(self) -> pd.DataFrame:
        """For each ``finding``, its example as rows for the model. Each ``step`` 0 is a person.

        Examples
        --------
        >>> review.examples.loc[0]  # doctest: +NORMALIZE_WHITESPACE
              income sex
        step
        0         42   f
        1         42   m
        """
        return self._assessment.examples.copy()

    @property
    def letters(self) -> pd.DataFrame:
        """A line for each ``plan`` of the earlier letters, after its ``row`` and ``position``.

        ``holds`` says that this model accepts the plan. ``range_holds`` says that it accepts all
        that the letter allowed, which for "at least" is up to the end of the data. If a range was
        only checked on a grid, ``is_exact`` is False.

        Examples
        --------
        >>> old = moc.Explainer(lambda d: d.income + 15, people).advise_many(people[:1], target)
        >>> lender.review(people, target, letters=old).letters[["row", "plan", "holds"]]
           row  plan  holds
        0    0     0  False
        """
        return self._assessment.letters.copy()

    def summary(self) -> pd.DataFrame:
        """One line for each row.

        Returns
        -------
        DataFrame with the rows' index
            ``status`` as in a batch; whether the first plan is ``sturdy``; the ``effort`` of the
            easiest; whether a shared action has ``served`` the row; and whether it was ``held_out``
            from the search for groups.

        Examples
        --------
        >>> review.summary().status.value_counts().to_dict()
        {'found': 60, 'already_met': 35, 'none_exists': 25}
        """
        return self._assessment.people.copy()

    def to_text(self, *, examples: bool = False) -> str:
        """The document as plain text, without its pictures.

        Parameters
        ----------
        examples
            Also give the whole row of each finding's example. These are real people's rows.

        Returns
        -------
        str

        Examples
        --------
        >>> review.to_text().splitlines()[0]
        'Model review'
        """
        return review_document(self._assessment, self._checked(examples)).as_text()

    def to_html(self, *, examples: bool = False) -> str:
        """The document as one self-contained page, made to be printed.

        Parameters
        ----------
        examples
            As for ``to_text``.

        Returns
        -------
        str

        Examples
        --------
        >>> "Who has no way out" in review.to_html()
        True
        """
        return review_document(self._assessment, self._checked(examples)).as_html()

    def to_json(self, *, examples: bool = False) -> str:
        """Strict, versioned JSON. Of single people it has the rows' labels and ``summary()``.

        Parameters
        ----------
        examples
            Also store ``examples``, which are real people's rows.

        Returns
        -------
        str

        Examples
        --------
        >>> review.to_json()[:34]
        '{"format":"moc.Review","version":1'
        """
        return self._assessment.to_json(self._checked(examples))

    @classmethod
    def from_json(cls, text: str | bytes) -> Review:
        """Restore exactly what ``to_json`` stored.

        Parameters
        ----------
        text
            The JSON itself.

        Returns
        -------
        Review

        Examples
        --------
        >>> moc.Review.from_json(review.to_json()).to_html() == review.to_html()
        True
        """
        return cls(Assessment.from_json(text))

    def _checked(self, examples: bool) -> bool:
        if examples not in (True, False):
            raise TypeError(f"examples must be True or False, not {examples!r}.")
        if examples and len(self._assessment.findings) and self._assessment.examples.empty:
            raise ValueError(
                "This review was stored without its examples. Review the rows again, and store "
                "it with to_json(examples=True)."
            )
        return examples
