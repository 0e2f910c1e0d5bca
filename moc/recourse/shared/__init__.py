"""Shared actions: a few instructions that together serve many people.

``actions.py`` defines an action, and ``people.py`` tries actions on people. ``search.py`` evolves
them with the operators of ``variation.py``, and ``cover.py`` chooses sets of them.
``shared_actions.py`` is the public result, which ``report.py`` words and draws.
"""
