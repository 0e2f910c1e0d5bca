"""What may be tried: constraints, consequences and the grid of values."""
