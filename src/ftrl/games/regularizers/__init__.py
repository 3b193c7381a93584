"""Regularizers ψ: what keeps the leader from jumping."""

from ftrl.games.regularizers.base import Regularizer
from ftrl.games.regularizers.changing import AdaptiveDiagonal, Sequence
from ftrl.games.regularizers.fixed import (
    L1,
    ElasticNet,
    Euclidean,
    Mahalanobis,
    PNorm,
    Zero,
)
from ftrl.games.regularizers.simplex import Entropy, Tsallis

__all__ = [
    "L1",
    "AdaptiveDiagonal",
    "ElasticNet",
    "Entropy",
    "Euclidean",
    "Mahalanobis",
    "PNorm",
    "Regularizer",
    "Sequence",
    "Tsallis",
    "Zero",
]
