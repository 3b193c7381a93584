"""Whether the order of some rows is that of time, or must be shuffled away."""
