"""Losses of a decision ``x``, one for each round of a game."""

from ftrl.games.losses.batch import Batch
from ftrl.games.losses.single import (
    Absolute,
    Custom,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Loss,
    Quadratic,
    RowLoss,
    Squared,
)

__all__ = [
    "Absolute",
    "Batch",
    "Custom",
    "Hinge",
    "Linear",
    "LogWealth",
    "Logistic",
    "Loss",
    "Quadratic",
    "RowLoss",
    "Squared",
]
