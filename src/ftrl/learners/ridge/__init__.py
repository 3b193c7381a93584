"""Exact online ridge regression."""
