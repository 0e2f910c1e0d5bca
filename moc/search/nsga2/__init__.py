"""NSGA-II with operators that know what a counterfactual is. ``solver.py`` puts it together."""
