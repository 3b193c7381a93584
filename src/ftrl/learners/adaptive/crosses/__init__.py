"""Crosses that the learner finds by itself: a feature for each pair of values of two groups."""
