"""Learning and predicting one dict at a time."""
