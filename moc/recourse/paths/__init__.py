"""Chains of short steps through the data."""
