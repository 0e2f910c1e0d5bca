"""A few actions that serve many people at once."""
