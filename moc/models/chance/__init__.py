"""Estimate how likely a retrained model is to accept a row. ``docs/chance.md`` has the method."""
