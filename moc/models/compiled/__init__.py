"""The parsed models in terms of the features, so that a search can score rows without them."""
