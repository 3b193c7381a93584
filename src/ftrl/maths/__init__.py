"""Formulas that Python and the compiled loops share, each written once."""
