"""Combine forecasters online, with nothing to tune."""

from ftrl.blending.blender import Blender
from ftrl.blending.scorecard import Scorecard
from ftrl.blending.tables import Blend, blend

__all__ = ["Blend", "Blender", "Scorecard", "blend"]
