"""Learners that keep a little state for each feature."""
