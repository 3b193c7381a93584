"""What a model asks of every learner's state. The optional parts are in `abilities`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import Step
from ftrl.errors import FtrlError, require_positive
from ftrl.io.batches import Group
from ftrl.learners.parts import ScoreParts
from ftrl.maths import scores
from ftrl.options import LOSSES

SOFTMAX = -1
NO_FLOOR = -1e300
LOSS_KINDS = {
    name: SOFTMAX if name == "softmax" else getattr(scores, name.upper()) for name in LOSSES
}


def cap_for(features: int, classes: int) -> int:
    """Return a cap on features that takes no more memory than it would with eight classes.

    >>> [cap_for(1000, classes) for classes in (2, 8, 9, 16, 1000)]
    [1000, 1000, 500, 500, 7]
    """
    return features >> max((classes - 1).bit_length() - 3, 0)


@dataclass(frozen=True)
class Loss:
    """A loss by name. ``shape`` is Huber's threshold or the quantile's level."""

    name: str
    shape: float = 0.0
    open_shape: bool = False  # whether a learner may train with a threshold of its own

    def __post_init__(self) -> None:
        if self.name not in LOSS_KINDS:
            raise FtrlError(f"loss must be one of {', '.join(LOSS_KINDS)}, got {self.name!r}")
        if self.name == "huber":
            require_positive("delta", self.shape)
        if self.name == "quantile" and not 0 < self.shape < 1:
            raise FtrlError(f"quantile must lie between 0 and 1, got {self.shape}")

    @property
    def code(self) -> scores.ScoreLoss:
        """The form in which kernels take it."""
        return LOSS_KINDS[self.name], float(self.shape)

    @property
    def two_classes(self) -> bool:
        return self.name in ("logistic", "hinge")

    @property
    def many_classes(self) -> bool:
        return LOSS_KINDS[self.name] == SOFTMAX

    @property
    def classifies(self) -> bool:
        return self.two_classes or self.many_classes


class Batch(NamedTuple):
    """Sparse rows, ready to learn from. No row holds a slot twice."""

    starts: Ints  # (rows + 1,) int64: row r is ``starts[r]:starts[r + 1]`` of the next three
    slots: Ints  # uint32
    groups: Ints  # uint32: the number of each feature's group
    values: Array
    labels: Array  # NaN for a row that is only scored; under softmax, the class's number
    weights: Array  # a row of weight 0 is only scored
    offsets: Array  # added to the score

    @classmethod
    def blank(cls) -> Self:
        """Return one row with no features, and the label 1."""
        none, one = np.zeros(0, np.uint32), np.ones(1)
        return cls(np.zeros(2, np.int64), none, none, np.zeros(0), one, one, np.zeros(1))

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def longest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    @property
    def learned(self) -> Flags:
        """Which rows are learned, and not only scored."""
        return ~np.isnan(self.labels) & (self.weights > 0)

    def unlabelled(self) -> "Batch":
        return self._replace(labels=np.full(self.rows, np.nan))

    def part(self, start: int, stop: int) -> "Batch":
        """Return some of the rows, without copying. Their ``starts`` need not begin at 0."""
        by_row = (array[start:stop] for array in self[4:])
        return Batch(self.starts[start : stop + 1], *self[1:4], *by_row)


class Crossed(NamedTuple):
    """Crosses that are not in the vocabulary."""

    parents: Ints  # (features, 2): the slots that each feature crosses
    weights: Array  # (features, outputs)
    groups: Ints  # (crosses, 2): the groups that each cross pairs
    figures: dict[str, np.ndarray]  # by cross: its count of features, then as `describe_groups`


class Terms(NamedTuple):
    """A state's weights in its own units and numbering, with any crosses that it made."""

    owners: Ints  # each weight's group
    weights: Array  # (terms, outputs)


class State(ABC):
    """What a learner has learned. The result never depends on how rows were cut into batches."""

    outputs = 1  # scores for each row: the classes so far under softmax, or else 1
    upkeep: Array = np.zeros(1)  # a bound function sets it once `make_room` must be called

    @abstractmethod
    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        """Prepare for so many slots and outputs, and for these groups. They only ever grow."""

    @abstractmethod
    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        """Return a function and arguments that score each row into ``out`` and then learn it.

        The call may be repeated with new contents in the batch's arrays (rows of up to ``longest``
        features), until `make_room` is next called. That is what makes single rows fast.
        """

    def learn(self, batch: Batch) -> Array:
        """Return the (rows, outputs) scores, each made before its row was learned."""
        out = np.empty((batch.rows, self.outputs))
        kernel, arguments = self.bind(batch, out, batch.longest)
        kernel(*arguments)
        return out

    def score(self, batch: Batch) -> Array:
        """Return the scores, and learn nothing. Every prediction comes from here, or `bind`."""
        return self.learn(batch.unlabelled())

    def for_scoring(self) -> Self:
        """Return a state that scores as this one does, for one thread's use while nothing learns.

        It shares the arrays, so scoring must write to none of them.
        """
        return copy.copy(self)

    @abstractmethod
    def weights(self, owners: Ints) -> Array:
        """Return the (slots, outputs) weights: a row's score is its values times these.

        ``owners`` has each slot's group.
        """

    def score_parts(self, owners: Ints) -> ScoreParts:
        """Return all that a score is made of, as data. Tables of weights and ONNX come from it."""
        return ScoreParts(self.weights(owners))

    @property
    def is_linear(self) -> bool:
        """Whether `weights` give the exact score of every row, however far out its values."""
        return True

    @property
    def floor(self) -> Array:
        """The least score that is predicted, in an array that learning keeps up to date."""
        return np.full(1, NO_FLOOR)

    @property
    def spare_slots(self) -> int:
        """How many of the slots that the vocabulary keeps for bins are not in use."""
        return 0

    def bin_ranges(self, group: int) -> Mapping[int, str]:
        """Return the range of each of a group's learned bins, in words, by the bin's place."""
        return {}

    def terms(self, owners: Ints) -> Terms:
        """Return the weights as the learner holds them, for the values of `term_rows`."""
        return Terms(owners, self.weights(owners))

    def term_rows(self, batch: Batch, slots: int) -> Batch:
        """Return unlabelled rows as `terms` are for them, given the size of the vocabulary."""
        return batch

    def term_parents(self, terms: Ints, slots: int) -> Ints:
        """Return the two slots that each term crosses; or its own slot, and -1."""
        return np.stack([terms, np.full(len(terms), -1)], axis=1)

    def term_groups(self, groups: Sequence[Group]) -> Sequence[Group]:
        """Return the groups of `term_rows`, given the vocabulary's."""
        return groups

    def added(self, batch: Batch) -> tuple[Ints, Array]:
        """Return what rows' scores hold besides their terms: (rows, parts, outputs), and first a
        slot for each part, whose column gets the credit. The slot is -1 for a constant."""
        return np.zeros(0, np.int64), np.zeros((batch.rows, 0, self.outputs))

    @property
    def added_size(self) -> int:
        """How many weights lie behind `added`. In a gradient, they follow the terms."""
        return 0

    def add_added_gradient(self, batch: Batch, seeds: Array, out: Array) -> None:  # noqa: B027
        """Add to ``out`` the gradient in those weights of the rows' scores times ``seeds``."""

    def describe_added(self) -> dict[str, Any]:
        """Return what `added` consists of, as plain values."""
        return {}

    @property
    def crossed_count(self) -> int:
        """How many features `crossed` would return."""
        return 0

    def crossed(self) -> Crossed:
        """Return the crosses that the learner made by itself."""
        none = np.zeros((0, 2), np.int64)
        return Crossed(none, np.zeros((0, self.outputs)), none, {})

    @abstractmethod
    def saved(self, slots: int) -> dict[str, np.ndarray]:
        """Return arrays that hold everything."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        """Undo `saved`. Raise ValueError unless the shapes are safe for the kernels."""

    def repeat(self, times: int, rows: int) -> None:  # noqa: B027
        """Be told that the coming ``rows`` have just been learned so many times (0: are new)."""

    def describe_groups(self, groups: Sequence[Group]) -> dict[str, Array]:
        """Return what was learned about each group, as named arrays with an entry for each."""
        return {}


def checked(arrays: Mapping[str, np.ndarray], name: str, *shape: int | None) -> Array:
    """Return a saved array of finite floats, which must have this shape (None: any length)."""
    array = np.require(arrays[name], np.float64, ["C", "W"])
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    if not (fits and np.isfinite(array).all()):
        raise ValueError(f"its array {name!r} is wrong")
    return array


def checked_numbers(
    arrays: Mapping[str, np.ndarray], name: str, below: int, *shape: int | None
) -> Ints:
    """Return a saved array of whole numbers from 0 to just below a limit. See `checked`."""
    checked(arrays, name, *shape)
    array = np.require(arrays[name], np.int64, ["C", "W"])
    if not ((array >= 0) & (array < below)).all():
        raise ValueError(f"its array {name!r} is wrong")
    return array
