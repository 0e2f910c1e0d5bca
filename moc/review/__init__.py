"""Work out what ``Explainer.review`` reports. ``assess.py`` puts the parts together."""
