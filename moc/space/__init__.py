"""What may be tried: features, their encoding, constraints and consequences."""
