"""Prediction intervals and quantiles, by online conformal prediction."""
