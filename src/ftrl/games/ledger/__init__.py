"""The account of a run: regret, its terms, its bounds and its checks."""
