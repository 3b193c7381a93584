"""Losses of a decision ``x``, one for each round of a game."""

from ftrl.games.losses.arrays import LossArrays
from ftrl.games.losses.base import Custom, RoundLoss
from ftrl.games.losses.single import (
    Absolute,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Quadratic,
    RowLoss,
    Squared,
)

Loss = RoundLoss  # its name in version 0.1

__all__ = [
    "Absolute",
    "Custom",
    "Hinge",
    "Linear",
    "LogWealth",
    "Logistic",
    "Loss",
    "LossArrays",
    "Quadratic",
    "RoundLoss",
    "RowLoss",
    "Squared",
]
