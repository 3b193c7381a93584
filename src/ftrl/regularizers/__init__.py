"""Regularizers ψ: what keeps the leader from jumping."""

from ftrl.regularizers.base import Regularizer
from ftrl.regularizers.changing import AdaptiveDiagonal, Sequence
from ftrl.regularizers.fixed import L1, ElasticNet, Entropy, Euclidean, Mahalanobis, PNorm, Zero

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
    "Zero",
]
