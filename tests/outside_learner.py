"""A learner from outside the package: gradient descent with a fixed rate."""

from dataclasses import dataclass

import numpy as np

from ftrl.learners.base import State, checked
from ftrl.learners.registry import register
from ftrl.learners.settings import Learner


@register
@dataclass(frozen=True)
class Descent(Learner):
    rate: float = 0.05
    name = "descent"
    only_loss = "squared"

    def start(self, loss):
        return DescentState(self.rate)


class DescentState(State):
    def __init__(self, rate):
        self.rate, self.w = rate, np.zeros(0)

    def make_room(self, slots, groups, outputs):
        self.w = np.pad(self.w, (0, max(slots - len(self.w), 0)))

    def bind(self, batch, out, longest):
        return self.step, (batch, out)

    def step(self, batch, out):
        for r, label in enumerate(batch.labels):
            own = slice(*batch.starts[r : r + 2])
            slots, values = batch.slots[own], batch.values[own]
            out[r] = score = batch.offsets[r] + self.w[slots] @ values
            if not np.isnan(label):
                self.w[slots] -= self.rate * batch.weights[r] * (score - label) * values

    def weights(self, owners):
        return self.w[: len(owners), None]

    def saved(self, slots):
        return {"w": self.w[:slots]}

    def restore(self, arrays, slots, groups):
        self.w = checked(arrays, "w", slots)
