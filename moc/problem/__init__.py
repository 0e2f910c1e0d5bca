"""What is asked about one row: a target, objectives and constraints, as a pymoo ``Problem``."""
