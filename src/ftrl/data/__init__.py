"""Readers: every source becomes batches of named features."""
