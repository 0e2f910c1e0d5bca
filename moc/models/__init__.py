"""The user's model."""
