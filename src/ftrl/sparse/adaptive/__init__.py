"""The adaptive learner: per-feature quadratic FTRL that steers its own regularizer."""

from ftrl.sparse.adaptive.settings import Adaptive
from ftrl.sparse.adaptive.state import AdaptiveState

__all__ = ["Adaptive", "AdaptiveState"]
