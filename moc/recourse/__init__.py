"""What to do about a decision: advice, its reasons, shared actions and paths."""
