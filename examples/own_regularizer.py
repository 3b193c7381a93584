"""A regularizer of your own: the hyperbolic entropy, which suits a comparator with few weights."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import domains, losses, regularizers, schedules


@dataclass(frozen=True)
class Hypentropy(regularizers.Regularizer):
    """Σ x asinh(x/β) - √(x² + β²), on a box within [-1, 1]."""

    beta: float
    domains = (domains.Box,)

    @property
    def strong_convexity(self):
        return 1 / np.hypot(1, self.beta)

    def value(self, x):
        return np.sum(x * np.arcsinh(x / self.beta) - np.hypot(x, self.beta))

    def gradient(self, x):
        return np.arcsinh(x / self.beta)

    def dual_map(self, theta, domain):
        return np.clip(self.beta * np.sinh(np.clip(theta, -50, 50)), domain.lower, domain.upper)


A, u = np.random.default_rng(0).normal(size=(600, 300)), np.zeros(300)
u[:3] = 0.8, -0.6, 0.5
stream = losses.Absolute.rows(A, A @ u)

figure, ax = plt.subplots(figsize=(9, 3.2), layout="constrained")
for psi, scale in ((regularizers.Euclidean(), 0.05), (Hypentropy(beta=0.001), 1.0)):
    ledger = ftrl.play(ftrl.FTRL(psi, domains.Box(300), schedules.InverseSqrt(scale)), stream)
    ledger.check()  # this would catch a wrong dual map, or too large a strong convexity
    print(f"{psi}: regret {ledger.regret(u):.0f}")
    history = ledger.history(u)
    ax.plot(history.rounds, history.regret, label=type(psi).__name__)
ax.set(xlabel="round", ylabel="regret")
ax.legend()
figure.savefig("own_regularizer.png")
