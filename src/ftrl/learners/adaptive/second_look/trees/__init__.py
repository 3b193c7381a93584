"""Boosted trees, which learn what no sum of single columns and pairs can."""
