"""How good a candidate is: the model, the target, Gower distance and nearest rows."""
