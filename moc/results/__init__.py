"""Results as plain data: no model, no functions, no rows of the training data."""
