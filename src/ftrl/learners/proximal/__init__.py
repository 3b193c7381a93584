"""FTRL-Proximal, as published."""
