"""The arrays that the compiled loop works on, and their upkeep."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_copy, aligned_zeros
from ftrl._native.compile import Step
from ftrl._native.simd import padded
from ftrl.errors import FtrlError
from ftrl.quadratic.advance import AGE, FADE, ROUNDS, SLOPE, WEAR, advance, decide_exactly
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.factor import absorb, new_block, new_factor
from ftrl.quadratic.lag import OFFSETS
from ftrl.quadratic.mechanism import Mechanism
from ftrl.quadratic.rows import Rows
from ftrl.quadratic.solution import Solution, as_padded_rows
from ftrl.quadratic.window import checkpoint_spacing, gather

STALE = -1
NARROW = 4  # up to this many features, refactoring on every row costs little, so nothing lags
WIDE = 24  # from this many, a chunk of rows is worth handing to a second thread
_DERIVED = "_arguments", "_spare"


class Stream:
    """The state of a learner between rounds. Reading it never changes a later result."""

    def __init__(
        self,
        mechanism: Mechanism,
        discount: float,
        window: int,
        tolerance: float,
        probed: bool = False,
    ) -> None:
        self.mechanism, self.discount, self.window = mechanism, discount, window
        self.tolerance, self.shape = tolerance, mechanism.center.shape
        self.dim: int = self.shape[0]
        dim = self.dim
        self.targets = targets = mechanism.center.size // dim
        self.lags = discount < 1 or mechanism.unit_free
        exact = self.lags and (dim <= NARROW or tolerance == 0)
        self.oldest = 1 if exact else dim if discount < 1 else 2**62
        self.posterior = new_factor(dim, targets, probed or (self.lags and not exact))
        self.clock = np.zeros(SLOPE + 1)
        self.clock[AGE] = STALE
        self.linear, self.constant = np.zeros((targets, padded(dim))), np.zeros(self.shape[1:])
        self.notes = aligned_zeros(OFFSETS + targets, padded(dim + targets))
        self.block, self.work = new_block(self.posterior), np.zeros_like(self.linear)
        self.aged, self.marks = np.zeros(checkpoint_spacing(dim)), np.full(2, STALE)
        self.ring, self.ring_weights = np.zeros((0, padded(dim + targets))), np.zeros(0)
        self.sums = aligned_zeros(3 if window else 1, *mechanism.factor.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays are unaligned, and may be read-only views of someone else's buffer.
        for name, value in state.items():
            floats = isinstance(value, np.ndarray) and name != "marks"
            setattr(self, name, aligned_copy(value) if floats else value)
        self.marks = self.marks.copy()

    @property
    def rounds(self) -> int:
        """The number of rounds played."""
        return int(self.clock[ROUNDS])

    def _reserve(self, rounds: int) -> None:
        """Make room in the ring for this many rounds; a long window costs nothing until filled."""
        if len(self.ring) >= min(rounds, self.window):
            return
        vars(self).pop("_arguments", None)
        size = min(max(rounds, 2 * len(self.ring)), self.window)
        self.ring = np.pad(self.ring, [(0, size - len(self.ring)), (0, 0)])
        self.ring_weights = np.pad(self.ring_weights, (0, size - len(self.ring_weights)))
        if size == self.window:
            checkpoints = -(-size // len(self.aged))
            self.sums = aligned_zeros(3 + checkpoints, *self.mechanism.factor.shape)
            self.marks[:] = STALE

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        settings = self.discount, self.window, self.oldest, self.mechanism.relative, self.tolerance
        state = settings, self.clock, self.posterior, self.mechanism.factor, self.linear, self.notes
        window = self.sums, self.ring, self.ring_weights, self.marks
        return *state, *window, self.block, self.work, self.aged

    def learn_packed(self, rows: Array, weights: Array, predictions: Array) -> None:
        """Play rows that are laid out as the kernel takes them, with nothing checked."""
        if len(self.ring) < self.window:
            self._reserve(self.rounds + len(rows))
        advance(rows, weights, predictions, 0, *self._arguments)

    def learn(self, rows: Rows) -> Array:
        """Play a round for each row, and return the predictions, one column a target."""
        predictions = np.empty(rows.Y.shape)
        chunks = rows.chunks()
        for part, chunk in chunks:
            self.learn_packed(chunk, rows.weights[part], predictions[part])
            if self.dim >= WIDE and not (self.lags or self.window) and part.stop < len(rows.X):
                break
        else:
            return predictions
        # From here the posterior never looks at the evidence, so another thread can keep that.
        rest = 1.0, self.dim + self.targets, new_block(self.posterior)
        with ThreadPoolExecutor(1) as thread:
            for part, chunk in chunks:
                summing = thread.submit(absorb, self.sums[0], chunk, rows.weights[part], *rest)
                advance(chunk, rows.weights[part], predictions[part], len(chunk), *self._arguments)
                summing.result()
        return predictions

    def _gather(self) -> None:
        if self.window:
            rows = self.ring, self.ring_weights, self.marks, self.rounds, self.window, self.discount
            gather(self.sums, *rows, self.dim + self.targets, self.block, self.aged)

    def evidence(self) -> Evidence:
        """Return a copy of the current evidence."""
        self._gather()
        fade, linear = self.clock[FADE], self.linear[:, : self.dim].T.reshape(self.shape)
        return Evidence(aligned_copy(self.sums[0]), fade * linear, fade * self.constant)

    def set_evidence(self, evidence: Evidence, rounds: int) -> None:
        """Replace the evidence of a stream that has no window."""
        self.sums[0], self.linear[:] = evidence.factor, as_padded_rows(evidence.linear)
        self.constant, general = evidence.constant, evidence.linear.any() or evidence.constant.any()
        self.clock[[ROUNDS, AGE, WEAR, FADE]] = rounds, STALE, 0, general

    @cached_property
    def _spare(self) -> tuple[Array, Array]:
        return new_factor(self.dim, self.targets), np.zeros_like(self.notes)

    def deciding(self, rows: Array) -> Step:
        """Return a kernel and arguments that put each target's exact decision in a padded row."""
        return decide_exactly, (self.lags, self._spare, rows, self._arguments)

    def playing(self, rows: Array, weights: Array, predictions: Array) -> Step | None:
        """Return what `learn_packed` runs, unless the ring has yet to grow."""
        fixed = len(self.ring) >= self.window
        return (advance, (rows, weights, predictions, 0, *self._arguments)) if fixed else None

    def decisions(self) -> Array:
        """Return the exact decision, as a padded row for each target."""
        rows = np.zeros(self.work.shape)
        kernel, arguments = self.deciding(rows)
        kernel(*arguments)
        return rows

    def solution(self) -> Solution:
        """Return the exact decision with its factor."""
        at = self.mechanism.at(self.evidence()) if self.mechanism.unit_free else self.mechanism
        kernel, arguments = self.deciding(np.zeros(self.work.shape))
        return Solution(aligned_copy(self._spare[0] if kernel(*arguments) else self.posterior), at)

    def under(self, mechanism: Mechanism) -> "Stream":
        """Return a copy with another mechanism, which may have more features, at the end."""
        other = Stream(mechanism, self.discount, self.window, self.tolerance)
        if not self.window:
            other.set_evidence(self.evidence().moved(np.arange(self.dim), other.dim), self.rounds)
            return other
        other._reserve(self.rounds)
        held = min(self.rounds, self.window)
        other.ring[:held, : self.dim] = self.ring[:held, : self.dim]
        labels = self.ring[:held, self.dim : self.dim + self.targets]
        other.ring[:held, other.dim : other.dim + self.targets] = labels
        other.ring_weights[:held], other.clock[ROUNDS] = self.ring_weights[:held], self.rounds
        return other

    def arrays(self) -> dict[str, Array]:
        """Return views of all that is needed to carry on, bit for bit."""
        parts = {"clock": self.clock[:SLOPE]}
        if self.clock[AGE] != STALE:
            parts |= {"posterior": self.posterior, "notes": self.notes}
        if not self.window:
            general = {"linear": self.linear, "constant": np.atleast_1d(self.constant)}
            return parts | general | {"evidence": self.sums[0]}
        held = min(self.rounds, self.window)
        return parts | {"ring": self.ring[:held], "ring_weights": self.ring_weights[:held]}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Fill a new stream from the :meth:`arrays` of one with the same settings."""
        rounds, age = arrays["clock"][[ROUNDS, AGE]]
        held = len(arrays["ring"]) if self.window else 0
        if not (
            0 <= rounds < 2**62 and STALE <= age < self.oldest and held == min(rounds, self.window)
        ):
            raise FtrlError("the saved clock does not fit the learner's settings")
        self.clock[[ROUNDS, AGE]] = rounds, age
        self._reserve(self.rounds)
        for name, array in self.arrays().items():
            if arrays[name].shape != array.shape:
                raise FtrlError(f"the saved {name} does not fit the learner's settings")
            array[...] = arrays[name]
