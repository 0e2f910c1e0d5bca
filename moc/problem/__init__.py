"""What is asked: the task, its four objectives, and the pymoo problem."""
