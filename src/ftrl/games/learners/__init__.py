"""The learners of a convex game."""
