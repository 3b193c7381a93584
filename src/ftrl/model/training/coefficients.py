"""The path of a model's weights while it learns."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.cells.text import Texts
from ftrl.io.output import table_output
from ftrl.io.writer import Writer
from ftrl.learners.base import Batch
from ftrl.model.core import Core

_LINES_AT_ONCE = 200_000


class CoefficientPath:
    """Writes ``row, name, weight`` for each non-zero weight, after every so many rows."""

    def __init__(self, core: Core, writer: Writer, every: int) -> None:
        self._core, self._writer, self._every = core, writer, every
        self._pending: list[tuple[int, Any, Array]] = []
        self._lines = 0
        writer.write({"row": [], "name": [], "weight": []})

    def learn(self, batch: Batch, _places: Ints, _pass: int) -> Array:
        """Learn a batch as `State.learn` does, stopping to note the weights."""
        core, state, scores, start = self._core, self._core.state, [], 0
        for stop in range(-core.rows % self._every or self._every, batch.rows + 1, self._every):
            scores.append(state.learn(batch.part(start, stop)))
            owners = core.vocabulary.owners
            weights, start = state.weights(owners)[:, 0], stop
            slots = np.flatnonzero(weights)
            self._pending.append((core.rows + stop, slots, weights[slots]))
            self._lines += len(slots)
            if self._lines > _LINES_AT_ONCE:
                self._flush(core)
        self._flush(core)
        return np.concatenate([*scores, state.learn(batch.part(start, batch.rows))])

    def _flush(self, core: Core) -> None:
        if self._lines:
            rows, slots, weights = zip(*self._pending, strict=True)
            distinct, places = np.unique(np.concatenate(slots), return_inverse=True)
            names = Texts.of(core.vocabulary.names(distinct)).part(places)
            numbers = np.repeat(rows, list(map(len, slots)))
            self._writer.write({"row": numbers, "name": names, "weight": np.concatenate(weights)})
        self._pending, self._lines = [], 0


@contextlib.contextmanager
def coefficient_path(core: Core, path: Any, every: int) -> Iterator[CoefficientPath | None]:
    """Open the file for a ridge model's path, if there is to be one."""
    if path is None:
        yield None
        return
    if not core.settings.learner.exact:
        raise FtrlError("--coefficients needs --learner ridge; for other learners, use ftrl export")
    if not (hasattr(every, "__index__") and every >= 1):
        raise FtrlError(f"every must be a whole number of rows, at least 1, got {every}")
    with table_output(path) as writer:
        yield CoefficientPath(core, writer, int(every))
