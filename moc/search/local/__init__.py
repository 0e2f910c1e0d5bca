"""A local search for the best valid row in one objective, guided by a model of the scores."""
