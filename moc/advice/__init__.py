"""Advice: the tasks that it sets the solvers, and the checks that its plans must pass."""
