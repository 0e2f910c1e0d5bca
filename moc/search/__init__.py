"""What answers a task: the solvers, their archive and budget, and the finish that all share."""
