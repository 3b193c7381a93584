"""Changing a trained model other than by learning: merging, removing rows, changing columns."""
