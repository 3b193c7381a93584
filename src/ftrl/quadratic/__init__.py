"""FTRL with quadratic losses: recursive ridge regression, its tangents and their cones."""
