"""Many rows at once: chunks, workers and checkpoints."""
