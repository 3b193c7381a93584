"""Vowpal Wabbit's text format, and LIBSVM's."""
