"""A table to one float matrix and back."""
