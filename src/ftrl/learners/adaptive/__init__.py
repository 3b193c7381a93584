"""The adaptive learner: per-feature quadratic FTRL that steers its own regularizer."""

from ftrl.learners.adaptive.settings import Adaptive
from ftrl.learners.adaptive.state import AdaptiveState

__all__ = ["Adaptive", "AdaptiveState"]
