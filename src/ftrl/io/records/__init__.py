"""Rows given as dicts."""
