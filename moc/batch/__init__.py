"""One request run on any number of rows: chunks, workers and checkpoints."""
