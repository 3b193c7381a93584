"""What a backward sweep keeps of the forward run, on disk, and the sweep's common frame.

A segment holds its rows and the state that their features had before them. Going back, each
segment is learned again in memory, which is cheaper than keeping every step.
"""

import contextlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints, grown
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import prefetch
from ftrl.io.output import spilling
from ftrl.io.threads import one_ahead
from ftrl.learners.base import Batch, Loss

IN_MEMORY = 1 << 25  # bytes of a tape, or of an array by row; more go to a temporary file
SEGMENT = 1 << 19  # about the most steps, one for each feature of a row and output, held at once


def zeros_by_row(rows: int) -> Array:
    """Return zeros, which the system may move to disk if they are many."""
    if 8 * rows <= IN_MEMORY:
        return np.zeros(rows)
    with spilling("for the replay"), tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float64, "w+", shape=rows)


class Tape:
    """Lists of arrays that are read back last first. With ``threads``, a second one writes."""

    def __init__(self, threads: int = 1) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._entries: list[tuple[int, list[tuple[Any, Any]]]] = []
        self._writer = ThreadPoolExecutor(1) if threads > 1 else None
        self._writing: Future[None] | None = None

    def close(self) -> None:
        if self._writer:
            self._writer.shutdown()
        with contextlib.suppress(OSError):  # a full disk has been reported already
            self._file.close()

    def write(self, arrays: Sequence[np.ndarray]) -> None:
        """Add arrays, which must not be changed afterwards."""
        self._wait()
        if self._writer:
            self._writing = self._writer.submit(self._write, arrays)
        else:
            self._write(arrays)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, arrays: Sequence[np.ndarray]) -> None:
        self._entries.append((self._file.tell(), [(a.shape, a.dtype) for a in arrays]))
        with spilling("for the replay"):
            for array in arrays:
                self._file.write(np.ravel(array).data)
            self._file.flush()

    def backwards(self) -> Iterator[list[Any]]:
        self._wait()
        for position, layout in reversed(self._entries):
            self._file.seek(position)
            arrays = [np.empty(shape, dtype) for shape, dtype in layout]
            for array in arrays:
                self._file.readinto(array.reshape(-1).view(np.uint8).data)
            yield arrays


class Segment(NamedTuple):
    """Some rows, with their features numbered among themselves."""

    starts: Ints
    members: Ints  # uint32: each entry's place in ``slots``
    values: Array  # on the tape, empty if they are all 1
    slots: Ints
    outputs: Ints  # those that it covers
    before: Array  # (slots, outputs, 2): the state that the rows found
    seeds: Array  # (rows, outputs): the target's direct slope in each score
    places: Ints  # of the rows among all training rows; empty for those that stand for the target


@loop
def _renumber(entries: Ints, numbers: Ints, members: Ints, slots: Ints) -> int:
    """Number the distinct slots, and return how many. ``numbers`` starts and ends as zeros."""
    count = 0
    for at in range(len(entries)):
        prefetch(numbers, entries[min(at + 32, len(entries) - 1)])
        slot = entries[at]
        is_new = numbers[slot] == 0
        slots[np.uint64(count)] = slot
        count += is_new
        numbers[slot] += count * is_new
        members[at] = numbers[slot] - 1
    for slot in slots[:count]:
        numbers[slot] = 0
    return count


@loop
def _gather(source: Array, slots: Ints, outputs: Ints, out: Array) -> None:
    for i in range(len(slots)):
        prefetch(source, slots[min(i + 16, len(slots) - 1)] * source.shape[1] * source.shape[2])
        for n, k in enumerate(outputs):
            out[i, n, 0], out[i, n, 1] = source[slots[i], k, 0], source[slots[i], k, 1]


@loop
def _scatter(target: Array, slots: Ints, outputs: Ints, parts: Array) -> None:
    for i in range(len(slots)):
        for n, k in enumerate(outputs):
            target[slots[i], k, 0], target[slots[i], k, 1] = parts[i, n, 0], parts[i, n, 1]


def _gathered(source: Array, slots: Ints, outputs: Ints) -> Array:
    out = np.empty((len(slots), len(outputs), 2))
    _gather(source, slots, outputs, out)
    return out


def cuts(batch: Batch, outputs: int) -> list[tuple[int, int]]:
    """Return the first and last rows of the segments that a batch makes."""
    loads = (batch.starts[:-1] - batch.starts[0] + np.arange(batch.rows)) * outputs // SEGMENT
    return list(pairwise([*np.unique(loads, return_index=True)[1].tolist(), batch.rows]))


def _before_edit(adjoint: Array, change: np.ndarray) -> Array:
    """Go back through an edit of the state: a factor on all of it, flags of what stayed, or moves.

    A move is a source slot, a target, the share of the source's state that the target gains, and
    the factors on the source's two numbers.
    """
    if change.ndim == 2:
        for source, target, given, *kept in change[::-1]:
            adjoint[int(source)] = adjoint[int(source)] * kept + given * adjoint[int(target)]
        return adjoint
    if change.dtype != bool:
        return np.asarray(adjoint * change)
    earlier = np.zeros((len(change), *adjoint.shape[1:]))
    earlier[change] = adjoint[: change.sum()]
    return earlier


@inline
def through_softmax(pulls: Array, chances: Array) -> None:
    """Finish the adjoints of a row's scores. Only softmax has ``chances`` other than 0."""
    total = 0.0
    for k in range(len(pulls)):
        total += pulls[k]
    for k in range(len(pulls)):
        pulls[k] -= chances[k] * total


class Tracing(NamedTuple):
    """What a sweep is given."""

    loss: Loss
    tape: Tape
    progressive: bool  # whether the target includes each row's loss before it was learned
    owners: Ints  # the group of each of the learner's terms when the run ends
    slots: int  # in the vocabulary by then


class Sweep(ABC):
    """Differentiates a sparse learner's run, whose state is two numbers for each weight."""

    def __init__(self, tracing: Tracing) -> None:
        self.loss, self.tape, self.progressive, self.owners, _ = tracing
        self._numbers: Ints = np.zeros(0, np.uint32)

    @abstractmethod
    def learn(self, batch: Batch, places: Ints) -> Array:
        """Learn rows, write them to the tape in `cuts`, and return their scores."""

    @abstractmethod
    def score_only(self, slots: Ints, values: Array, output: int) -> None:
        """Write to the tape a row that is not learned, and one of whose scores is a target."""

    @abstractmethod
    def steps(self, segment: Segment, *notes: Any) -> Array:
        """Learn a segment again, and return what `step_back` needs of each step."""

    @abstractmethod
    def step_back(self, adjoint: Array, steps: Array, segment: Segment, *notes: Any) -> Array:
        """Move the adjoint of a segment's slots to its start. Return the rows' influences."""

    @abstractmethod
    def slopes(self) -> dict[str, tuple[float, float]]:
        """Return each setting's value, and the target's slope in it."""

    def begin(self, state: Array, starts: Ints, entries: Ints, only: int | None = None) -> Segment:
        """Return a segment that still lacks its values, seeds and places."""
        entries = entries[starts[0] : starts[-1]]
        members, slots = np.empty((2, len(entries)), np.uint32)
        self._numbers = grown(self._numbers, len(state))
        slots = slots[: _renumber(entries, self._numbers, members, slots)]
        outputs = np.arange(state.shape[1]) if only is None else np.array([only])
        before, none = _gathered(state, slots, outputs), np.zeros(0)
        return Segment(starts - starts[0], members, none, slots, outputs, before, none, slots[:0])

    def write(
        self, segment: Segment, values: Array, seeds: Array, places: Any, *notes: Any
    ) -> None:
        values = values if (values != 1).any() else values[:0]
        self.tape.write([*segment._replace(values=values, seeds=seeds, places=places), *notes])

    def _segments(self) -> Iterator[tuple[Any, ...]]:
        for arrays in self.tape.backwards():
            if len(arrays) == 1:
                yield tuple(arrays)
                continue
            segment, notes = Segment(*arrays[:8]), arrays[8:]
            if not len(segment.values):
                segment = segment._replace(values=np.ones(len(segment.members)))
            yield self.steps(segment, *notes), segment, *notes

    def aim(self, gradient: Array) -> None:
        """End the tape with made-up rows whose summed scores have this gradient.

        The sweep can then treat any target as a score.
        """
        for k in range(gradient.shape[1]):
            if len(slots := np.flatnonzero(gradient[:, k]).astype(np.uint32)):
                self.score_only(slots, gradient[slots, k], k)

    def back(self, shape: tuple[int, ...], influences: Array, threads: int) -> None:
        """Find each row's influence on the target. ``shape`` is that of the last weights."""
        adjoint = np.zeros((*shape, 2))
        segments = one_ahead(self._segments()) if threads > 1 else self._segments()
        with contextlib.closing(segments):  # type: ignore[type-var]
            for entry in segments:
                if len(entry) == 1:
                    adjoint = _before_edit(adjoint, entry[0])
                    continue
                segment = entry[1]
                part = _gathered(adjoint, segment.slots, segment.outputs)
                influences[segment.places] += self.step_back(part, *entry)[: len(segment.places)]
                _scatter(adjoint, segment.slots, segment.outputs, part)
