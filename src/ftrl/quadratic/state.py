"""The part of :class:`QuadraticFTRL` that learns: rounds in, decisions out."""

import copy
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, Ints
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError, require_positive
from ftrl.quadratic import removal
from ftrl.quadratic.evidence import Evidence, loss_rows
from ftrl.quadratic.mechanism import Mechanism
from ftrl.quadratic.rows import Rows, bounded
from ftrl.quadratic.solution import Solution
from ftrl.quadratic.stream import Stream


class _Loss(NamedTuple):
    """A general loss in a window. It has no fixed number of rows, so it stays out of the ring."""

    round: int
    rows: Rows
    b: Array
    c: Array


def _require_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) < 2**62:
        raise FtrlError(f"{name} must be a whole number of at least 1, got {value!r}")


class QuadraticState:
    """Evidence, a mechanism, and every exact way of changing either."""

    def __init__(
        self,
        dim: int,
        strength: float = 1.0,
        metric: ArrayLike | None = None,
        center: ArrayLike | None = None,
        discount: float = 1.0,
        window: int | None = None,
        *,
        targets: int | None = None,
        tolerance: float = 5e-4,
    ) -> None:
        for name, count in {"dim": dim, "window": window, "targets": targets}.items():
            if count is not None or name == "dim":
                _require_count(name, count)
        if not 0 < discount <= 1:
            raise FtrlError(f"discount must be above 0 and at most 1, got {discount}")
        require_positive("tolerance", tolerance, or_zero=True)
        self._targets_known = targets is not None or np.ndim(center) == 2  # type: ignore[arg-type]
        shape = (dim, targets) if targets else (dim, *np.shape(center)[1:2])  # type: ignore[arg-type]
        mechanism = Mechanism.checked(shape, strength, metric, center)
        self._stream = Stream(mechanism, float(discount), int(window or 0), float(tolerance))
        self._losses: deque[_Loss] = deque()
        self._cache: dict[str, Any] = {}  # what has been worked out since the last change

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._stream.dim

    @property
    def rounds(self) -> int:
        """The number of rows and losses played, less those removed."""
        return self._stream.rounds

    @property
    def discount(self) -> float:
        """What each round multiplies the earlier evidence by."""
        return self._stream.discount

    @property
    def window(self) -> int | None:
        """How many of the latest rounds count."""
        return self._stream.window or None

    @property
    def mechanism(self) -> Mechanism:
        """The regularizer as it was set."""
        return self._stream.mechanism

    @property
    def evidence(self) -> Evidence:
        """The summed losses as they stand, with their ``Q``, ``b`` and ``c``."""
        evidence = self._stream.evidence()
        if not self._losses:
            return evidence
        rounds, rows, b, c = zip(*self._losses, strict=True)
        fades = self.discount ** (self.rounds - np.array(rounds))
        X, Y, weights = map(np.concatenate, zip(*rows, strict=True))
        weights *= np.repeat(fades, [len(part.X) for part in rows])
        factor = evidence.with_rows(Rows(X, Y, weights)).factor
        return Evidence(factor, np.tensordot(fades, b, 1), np.tensordot(fades, c, 1))

    @property
    def solution(self) -> Solution:
        """The exact decision with its factor. It stays as it is when the learner moves on."""
        if "solution" not in self._cache:
            general = Solution.of(self.evidence, self.mechanism) if self._losses else None
            self._cache["solution"] = general or self._stream.solution()
        solution: Solution = self._cache["solution"]
        return solution

    @property
    def decision(self) -> Array:
        """The minimiser of evidence plus mechanism: ``(dim,)``, or ``(dim, targets)``."""
        if self._losses:
            return self.solution.decision.copy()
        if "decision" not in self._cache:
            self._cache["decision"] = self._stream.decisions()
        rows: Array = self._cache["decision"]
        return (
            rows[0, : self.dim].copy()
            if len(self._stream.shape) == 1
            else rows.T[: self.dim].copy()
        )

    def discounts(self, count: int) -> Array:
        """Return the present weight of each of the last ``count`` rounds, oldest first."""
        ages = np.arange(count)[::-1]
        return np.where(ages < (self.window or count), self.discount**ages, 0.0)

    def _stream_for(self, targets: tuple[int, ...]) -> Stream:
        """Return the stream; the first labels or gradient decide how many targets it has."""
        if self._targets_known or self.rounds or len(targets) != 1 or not targets[0]:
            return self._stream
        center = np.repeat(self.mechanism.center[:, None], targets[0], axis=1)
        mechanism = replace(self.mechanism, center=center)
        return Stream(mechanism, self.discount, self._stream.window, self._stream.tolerance)

    def _change_to(self, stream: Stream) -> None:
        self._targets_known |= len(stream.shape) == 2
        self._stream, self._cache = stream, {}

    def play(self, rows: Rows) -> Array:
        """Do :meth:`learn`'s work on checked rows. One of weight NaN takes no round."""
        self._cache = {}
        predictions = self._stream.learn(rows)
        while self._losses and self._losses[0].round <= self.rounds - self._stream.window:
            self._losses.popleft()
        return predictions

    def play_packed(self, rows: Array, weights: Array, predictions: Array) -> None:
        """Do :meth:`play`'s work in a caller's own buffers, of which nothing is checked.

        ``rows`` is ``[X | Y]``, padded with zeros to whole lanes. A window must hold only rows.
        """
        self._cache = {}
        self._stream.learn_packed(rows, weights, predictions)

    def repeatedly(
        self, rows: Array, weights: Array, predictions: Array, decision: Array
    ) -> tuple[Callable[[], None], Callable[[], None]] | None:
        """Return quick calls to do `play_packed`, and to put the decision in a padded row.

        They hold until the learner is changed in any other way. None: its memory is yet to grow.
        """
        from ftrl._native.binding import bound

        if (step := self._stream.playing(rows, weights, predictions)) is None:
            return None
        advance, decide = bound(step), bound(self._stream.deciding(decision))

        def play() -> None:
            self._cache = {}
            advance()

        def refresh() -> None:
            if self._cache.get("decided") is not decision:
                decide()
                self._cache["decided"] = decision

        return play, refresh

    def learn(self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> Array:
        """Learn the rows ``weight/2 * (a'x - y)**2`` in order; return each one's prediction before.

        ``y`` may have a column per target. A row whose label is NaN is predicted and takes its
        round, but teaches nothing. Bad input is refused whole, with the learner unchanged.
        """
        labels = bounded("y", y, missing=True)
        several = labels.ndim == 2 or (labels.size > 1 and np.ndim(X) == 1)
        stream = self._stream_for(labels.shape[-1:] if several else ())
        rows = Rows.checked(X, labels, weight, stream.shape)
        self._change_to(stream)
        early: list[Array] = []
        while self._losses and len(rows.X):
            early.append(rows.X[:1] @ self.solution.decision.reshape(self.dim, -1))
            self.play(Rows(*(part[:1] for part in rows)))
            rows = Rows(*(part[1:] for part in rows))
        predictions = np.vstack([*early, self.play(rows)]) if early else self.play(rows)
        return predictions.reshape(-1, *stream.shape[1:])

    def observe(self, Q: ArrayLike, b: ArrayLike, c: ArrayLike = 0.0) -> None:
        """Learn one loss ``x'Qx/2 + b'x + c``. ``Q`` must be positive semidefinite."""
        if self.mechanism.unit_free:
            raise FtrlError(
                f"the {self.mechanism.follows!r} metric is taken from rows; use learn()"
            )
        linear = bounded("b", b)
        stream = self._stream_for(linear.shape[1:])
        shape, rows = stream.shape, loss_rows(Q, stream.shape)
        linear = finite_array("b", linear, shape).copy()
        constant = np.full(shape[1:], finite_array("c", c, *dict.fromkeys([(), shape[1:]])))
        self._change_to(stream)
        if stream.window:
            self.play(Rows(np.zeros((1, self.dim)), np.zeros((1, stream.targets)), np.zeros(1)))
            self._losses.append(_Loss(self.rounds, rows, linear, constant))
        else:
            old = stream.evidence().faded(self.discount).with_rows(rows)
            new = Evidence(old.factor, old.linear + linear, old.constant + constant)
            stream.set_evidence(new, self.rounds + 1)

    def _require_full_memory(self, verb: str) -> None:
        if self.discount < 1 or self.window:
            raise FtrlError(
                f"cannot {verb} with a discount or a window: a row's weight then depends on its"
                " place in the stream. Learn again from the rows you want"
            )

    def remove(self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> Self:
        """Take learned rows out again, as if they had never come. Return this learner."""
        self._require_full_memory("remove rows")
        rows, evidence = Rows.checked(X, y, weight, self._stream.shape), self.evidence
        rest = removal.downdated(evidence, rows)
        if rest is None:
            return self.remove_evidence(Evidence.of(self._stream.shape, rows), len(rows.X))
        return self._set_evidence(rest, self.rounds - len(rows.X))

    def remove_evidence(self, evidence: Evidence, rounds: int) -> Self:
        """Take out the summed evidence of so many rows."""
        self._require_full_memory("remove rows")
        return self._set_evidence(removal.without(self.evidence, evidence), self.rounds - rounds)

    def merge(self, other: "QuadraticState") -> Self:
        """Add ``other``'s evidence, as if its rounds had been played here. Return this learner.

        The mechanism is this learner's, counted once.
        """
        other._require_full_memory("merge")
        if other.dim == self.dim and not (other.rounds or other._targets_known):
            return self.add_evidence(Evidence.of(self._stream.shape), 0)
        return self.add_evidence(other.evidence, other.rounds)

    def add_evidence(self, evidence: Evidence, rounds: int) -> Self:
        """Add the summed evidence of so many rounds."""
        self._require_full_memory("merge")
        stream = self._stream_for(evidence.constant.shape)
        total = stream.evidence() + evidence
        self._change_to(stream)
        return self._set_evidence(total, self.rounds + rounds)

    def _set_evidence(self, evidence: Evidence, rounds: int) -> Self:
        self._stream.set_evidence(evidence, max(rounds, 0))
        self._cache = {}
        return self

    def with_mechanism(self, **parts: Any) -> Self:
        """Return a copy with another ``strength``, ``metric`` or ``center``; no data is reread."""
        now = self.mechanism
        metric = now.follows or now.metric
        parts = {"strength": now.strength, "metric": metric, "center": now.center} | parts
        mechanism = Mechanism.checked(self._stream.shape, **parts)
        if now.follows and mechanism.follows == now.follows:
            mechanism = replace(mechanism, metric=now.metric)
        other = object.__new__(type(self))
        vars(other).update(vars(self), _losses=copy.copy(self._losses))
        other._change_to(self._stream.under(mechanism))
        return other

    def weigh_features(self, factors: Array) -> None:
        """Give a metric that follows the data a factor for each feature."""
        self._change_to(self._stream.under(replace(self.mechanism, metric=factors)))

    def widen(self, dim: int) -> None:
        """Add features that have been 0 so far. Their metric is the identity, their centre 0."""
        now, more = self.mechanism, dim - self.dim
        if more < 0 or self._losses:
            raise FtrlError(
                "a learner can only gain features, and not with general losses in a window"
            )
        metric = np.pad(now.metric, (0, more))
        metric[(np.arange(self.dim, dim),) * metric.ndim] = 1.0
        center = np.concatenate([now.center, np.zeros((more, *now.center.shape[1:]))])
        self._change_to(self._stream.under(replace(now, metric=metric, center=center)))

    def copy_features(self, sources: Ints) -> None:
        """Take feature i to have equalled ``sources[i]`` in every row so far; -1 stands for 0."""
        if self.window:
            raise FtrlError("the rows in a window cannot be changed")
        self._set_evidence(self.evidence.copied(sources), self.rounds)

    def arrays(self) -> dict[str, Array]:
        """Return what has been learned as plain arrays, for :meth:`restore`."""
        if self._losses:
            raise FtrlError("general losses in a window have no form as arrays; pickle the learner")
        return self._stream.arrays()

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Carry on, bit for bit, from the :meth:`arrays` of a learner with the same settings."""
        self._stream.restore(arrays)
        self._cache = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}
