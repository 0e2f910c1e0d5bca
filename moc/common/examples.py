"""The opening lines that the examples in docstrings share, so that each runs by itself."""

import re
from collections.abc import Callable

from moc.common.checks import Class

EXPLAINER = (
    "import moc, pandas as pd",
    'data = pd.DataFrame({"income": [10, 22, 30, 50], "debt": [0, 7, 5, 30]})',
    "explainer = moc.Explainer(lambda d: d.income - 2 * d.debt, data)",
    'row, target = {"income": 20, "debt": 8}, moc.Value(at_least=10)',
)
FRONT = (*EXPLAINER, "front = explainer.explain(row, target)")
ADVICE = (*EXPLAINER, "advice = explainer.advise(row, target)")
BATCH = (*EXPLAINER, "batch = explainer.explain_many(data, target)")
SHARED = (*EXPLAINER, "shared = explainer.shared_actions(data, target, k=1)")
REVIEW = (
    "import moc, pandas as pd",
    'people = pd.DataFrame({"income": list(range(60)) * 2, "sex": ["f"] * 60 + ["m"] * 60})',
    'lender = moc.Explainer(lambda d: d.income + 25 * (d.sex == "m"), people)',
    'target, rules = moc.Value(at_least=55), moc.Constraints(max_shift={"income": 30})',
    "review = lender.review(people, target, constraints=rules)",
)
PATH = (*EXPLAINER, 'path = explainer.path(row, {"income": 30, "debt": 5}, max_step=0.15)')
PROBLEM = (*EXPLAINER, "problem = explainer.problem(row, target)")

_HEADING = re.compile(r"^( *)Examples\n *-+\n", re.MULTILINE)


def examples_start_with(lines: tuple[str, ...]) -> Callable[[Class], Class]:
    """Put the lines under "Examples" in the docstrings of a class and of its members."""

    def opened(heading: re.Match[str]) -> str:
        return heading[0] + "".join(f"{heading[1]}>>> {line}\n" for line in lines)

    def decorate(cls: Class) -> Class:
        public = [getattr(cls, name) for name in vars(cls) if not name.startswith("_")]
        for member in (cls, *public):
            # A class method's docstring is that of its function.
            documented = getattr(member, "__func__", member)
            if _HEADING.search(text := documented.__doc__ or ""):
                documented.__doc__ = _HEADING.sub(opened, text)
        return cls

    return decorate
