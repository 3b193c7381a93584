"""The adaptive learner: per-feature quadratic FTRL that steers its own regularizer."""
