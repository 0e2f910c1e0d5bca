"""The NSGA-II search. No other package imports pymoo."""
