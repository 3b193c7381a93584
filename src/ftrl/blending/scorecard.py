"""How the blend did, beside the mean, the best forecaster and the best fixed mix."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import TINY
from ftrl.games.domains import Simplex
from ftrl.games.domains.programs import minimize_within


@dataclass
class Scorecard:
    """Root mean squared errors on the rows that have an outcome; None if there are none.

    The best forecaster and mix are chosen afterwards. In their gaps they use the row's mean.
    """

    rows: int = 0  # rows with an outcome and at least one forecast
    unlabelled: int = 0
    skipped: int = 0
    rmse: float | None = None
    mean_rmse: float | None = None
    best_forecaster: str | None = None
    best_forecaster_rmse: float | None = None
    # Its weights are not negative, and sum to 1.
    best_mix: dict[str, float] = field(default_factory=dict)
    best_mix_rmse: float | None = None
    forecaster_rmse: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)  # the latest
    notes: list[str] = field(default_factory=list)

    @property
    def loss(self) -> float | None:
        """The blend's mean squared error."""
        return None if self.rmse is None else self.rmse**2

    def as_dict(self) -> dict[str, Any]:
        return {"loss": self.loss, **asdict(self)}


class Tally:
    """The sums behind a `Scorecard`, which do not grow with the rows."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.card = names, Scorecard()
        self._gram, self._blend, self._mean = np.zeros((len(names),) * 2), 0.0, 0.0

    def add(self, forecasts: Array, outcomes: Array, predictions: Array, weights: Array) -> None:
        made = ~np.isnan(predictions)
        scored = made & ~np.isnan(outcomes)
        self.card.rows += int(scored.sum())
        self.card.unlabelled += int((made & ~scored).sum())
        self.card.skipped += int((~made).sum())
        if made.any():
            latest = weights[np.flatnonzero(made)[-1]]
            self.card.weights = dict(zip(self.names, latest.tolist(), strict=True))
        errors = forecasts[scored] - outcomes[scored, None]
        gaps = np.isnan(errors)
        mean = np.nanmean(errors, axis=1) if gaps.any() else errors.mean(axis=1)
        errors = np.where(gaps, mean[:, None], errors)
        self._gram += errors.T @ errors
        self._mean += float(mean @ mean)
        self._blend += float(np.square(predictions[scored] - outcomes[scored]).sum())

    def scorecard(self) -> Scorecard:
        card, gram, names = self.card, self._gram, self.names
        if not card.rows:
            return card

        def root_mean(squares: float) -> float:
            return math.sqrt(max(squares, 0.0) / card.rows)

        own, simplex = np.diag(gram), Simplex(len(names))
        best = int(own.argmin())
        mix = 1.0 * (np.arange(len(names)) == best)
        definite = gram + np.diag(1e-11 * own + TINY)
        minimize_within(simplex.lower, simplex.upper, True, definite, np.zeros_like(mix), mix)
        card.rmse, card.mean_rmse = root_mean(self._blend), root_mean(self._mean)
        card.forecaster_rmse = dict(zip(names, map(root_mean, own), strict=True))
        card.best_forecaster, card.best_forecaster_rmse = names[best], root_mean(own[best])
        card.best_mix = {name: w for name, w in zip(names, mix.tolist(), strict=True) if w > 0}
        card.best_mix_rmse = root_mean(mix @ gram @ mix)
        return card
