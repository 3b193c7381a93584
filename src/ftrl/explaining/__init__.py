"""Models that explain themselves: by feature, by setting, by training row, and by regret."""
