"""Prototypes: a few rows that stand for many records, and what they keep of each column."""
