"""Typed directions, and the typed first-order responses of a decision to them."""

from ftrl.tangents.directions import Direction, EvidenceDirection, MechanismDirection, RowDirection
from ftrl.tangents.tangent import Tangent

__all__ = ["Direction", "EvidenceDirection", "MechanismDirection", "RowDirection", "Tangent"]
