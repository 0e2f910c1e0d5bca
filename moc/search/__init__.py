"""What answers a problem: the solvers, their archive and budget, and the finish that all share."""
