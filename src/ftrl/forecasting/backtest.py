"""How some forecasts did, beside the naive ones."""

from dataclasses import dataclass, replace

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.forecasting.clock import Clock
from ftrl.forecasting.rows import Forecasts, Observations
from ftrl.intervals.coverage import Coverage
from ftrl.model.metrics import Summary

TRACED_SERIES = 4
_FEWEST_TRACED, _MOST_TRACED = 42, 96  # rows; between these, four seasons are shown


@dataclass(frozen=True)
class Trace:
    """The last rows of one series, for a chart."""

    name: str
    times: list[float]
    labels: list[float]
    predictions: list[float]
    lower: list[float]
    upper: list[float]


@dataclass(frozen=True)
class Backtest:
    """Rows and their forecasts, whose quantiles are at `levels` and then an interval's ends."""

    rows: Observations
    forecasts: Forecasts
    levels: tuple[float, ...]
    level: float  # of that interval

    @property
    def scored(self) -> np.ndarray:
        """Which rows count: those with a label, whose series had begun a horizon before."""
        return np.asarray(~np.isnan(self.rows.labels) & (self.forecasts.known > 0))

    @property
    def predictions(self) -> Array:
        """The one quantile that was asked for, or else the mean or the median."""
        forecasts = self.forecasts
        return forecasts.quantiles[:, 0] if len(self.levels) == 1 else forecasts.predictions

    def clear_opening(self) -> None:
        """Take away the zeros that a new model gives before it may use any label."""
        forecasts, times = self.forecasts, self.rows.times
        informed = np.min(times, initial=np.inf, where=forecasts.known > 0)
        blind = (times < informed) & (forecasts.predictions == 0)
        forecasts.predictions[blind] = forecasts.quantiles[blind] = np.nan

    def part(self, rows: Ints) -> "Backtest":
        forecasts = Forecasts(*(column[rows] for column in self.forecasts))
        return replace(self, rows=self.rows.part(rows), forecasts=forecasts)

    def summary(self, clock: Clock, mean: bool) -> Summary:
        """Return the figures of `predictions`."""
        quantile = self.levels[0] if len(self.levels) == 1 else None
        skipped, unlabelled = np.isnan(self.rows.times), np.isnan(self.rows.labels)
        summary = Summary(
            rows=int((~skipped & ~unlabelled).sum()),
            skipped=int(skipped.sum()),
            unlabelled=int((~skipped & unlabelled).sum()),
            loss_name="quantile" if quantile else "squared" if mean else "absolute",
        )
        scored = self.scored
        if cold := summary.rows - int(scored.sum()):
            summary.notes.append(
                f"The figures leave out each series' first horizon, when it had no label to go by: "
                f"{cold:,} of the rows."
            )
        if not scored.any():
            return summary

        def loss(errors: Array) -> float:
            if quantile:
                return float(np.maximum(quantile * errors, (quantile - 1) * errors).mean())
            return float((errors**2 / 2 if mean else np.abs(errors)).mean())

        y, guesses = self.rows.labels[scored], self.predictions[scored]
        constant = y.mean() if mean and not quantile else np.quantile(y, quantile or 0.5)
        summary.loss, summary.baseline_loss = loss(y - guesses), loss(y - constant)
        summary.mae = float(np.abs(y - guesses).mean())
        summary.rmse = float(np.sqrt(np.square(y - guesses).mean()))
        summary.mean_prediction, summary.mean_label = float(guesses.mean()), float(y.mean())
        naive = [float(np.abs(y - column[scored]).mean()) for column in self.forecasts.naive.T]
        summary.naive_mae, season = min(naive), (0, *clock.seasons)[int(np.argmin(naive))]
        back = -(-clock.steps_ahead // season) * season if season else 0
        summary.naive = (
            f"the label {clock.spell_steps(back)} before" if back else "the last known label"
        )
        coverage = Coverage(self.levels, self.level)
        coverage.add_labels(y, self.forecasts.quantiles[scored])
        return replace(summary, **coverage.figures())

    def traces(self, clock: Clock, names: dict[float, str]) -> list[Trace]:
        """Return the last rows of the largest series."""
        rows, scored, predictions = self.rows, np.flatnonzero(self.scored), self.predictions
        length = min(max(4 * clock.seasons[0], _FEWEST_TRACED), _MOST_TRACED)
        keys, series = np.unique(rows.series[scored], return_inverse=True)
        sizes, traces = np.bincount(series, np.abs(rows.labels[scored])), []
        for number in np.argsort(-sizes, kind="stable")[:TRACED_SERIES]:
            own = scored[series == number]
            own = own[np.argsort(rows.times[own], kind="stable")[-length:]]
            columns = rows.local_times, rows.labels, predictions, *self.forecasts.quantiles.T[-2:]
            traces.append(Trace(names[keys[number]], *(c[own].tolist() for c in columns)))
        return traces
