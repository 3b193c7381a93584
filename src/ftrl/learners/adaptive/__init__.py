"""The adaptive learner: per-feature quadratic FTRL that tunes its own regularizer."""
