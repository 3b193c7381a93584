"""Paths, pipes and URLs, as blocks of text."""
