"""What a model has learned: its weights, and the part that each column plays."""
