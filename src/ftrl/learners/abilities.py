"""What only some learners can do. A job asks with `isinstance`, and never by name.

The first few are abilities of a `State`. The rest belong to a `Learner`, so that their code is
loaded only when it is needed.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, Self, runtime_checkable

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.learners.base import Batch, State
from ftrl.learners.tape import Sweep, Tracing

Slopes = dict[str, tuple[float, float]]  # by setting: its value, and a target's slope in it


@runtime_checkable
class Merges(Protocol):
    """A state that can take in another one. ``slots`` and ``groups`` give its numbers here."""

    def merge(self, other: Self, slots: Ints, groups: Ints) -> None:
        """Add another state's evidence."""

    def rejoin(self, other: Self, base: Self, slots: Ints, groups: Ints, owners: Ints) -> None:
        """Like `merge`, for two states that went on from ``base``, which is to count only once.

        ``owners`` has the group of each slot here. An exact learner's ``base`` has no evidence.
        """


@runtime_checkable
class Reorders(Protocol):
    def reorder(self, order: Ints) -> None:
        """Make output k the one that was ``order[k]``, so that merged classes line up."""


@runtime_checkable
class Settles(Protocol):
    def settle(self) -> None:
        """Stop choosing crosses, so that several workers keep the same ones."""

    def unsettle(self, base: Self) -> None:
        """Choose them again, now if that fell due since the workers went on from ``base``."""


@runtime_checkable
class LooksAgain(Protocol):
    """A state that, at the end of its first run, goes over the last rows again in memory."""

    def watch(self) -> None:
        """Keep the rows that are learned from now on, as many as there is room for."""

    def recall(self, batch: Batch) -> None:
        """Keep rows that were learned before a checkpoint."""

    def look_again(self, pair: tuple[str, ...]) -> tuple[Batch, Array, Array] | None:
        """Add what helps. ``pair`` is two columns that must have factors, or is empty.

        If anything was added, return the rows held out to test it, and their scores without it and
        with it.
        """

    def stop_watching(self) -> None: ...


class Holdings(NamedTuple):
    """What eviction needs to know of a state's features.

    First come the vocabulary's slots, then the features that the state made itself.
    """

    squares: Array  # of each one's weights, summed; eviction overwrites it
    evidence: Callable[[], Array]  # in any unit that grows with a feature's uses
    owners: Ints  # each one's group
    parents: Ints  # (the state's own, 2): the slots that each depends on
    pinned: Ints  # those that must stay


@runtime_checkable
class Evicts(Protocol):
    """A state that can give up features. With any other, a full model's new values share a slot."""

    @property
    def own_count(self) -> int:
        """How many features it has besides the vocabulary's."""

    @property
    def adds_features(self) -> bool:
        """Whether learning may make more of those."""

    def allow(self, count: int) -> None:
        """Make no more of its own features once it has so many."""

    def holdings(self, owners: Ints) -> Holdings: ...

    def keep(self, kept: Flags, slots: int) -> None:
        """Keep just these `holdings`, of which the first are ``slots``, and close up in order."""


@runtime_checkable
class Removes(Protocol):
    def remove(self, batches: Iterable[Batch]) -> int:
        """Take out learned rows, all of them or none. Return how many had a label and a weight."""


@runtime_checkable
class Rewrites(Protocol):
    """A state whose old rows count for ever, and so need rewriting when the columns change."""

    def rewrite(self, zeros: Ints, ones: Ints, owners: Ints) -> None:
        """Take every row so far to have had 0 in some slots, and in others the intercept's 1."""


@runtime_checkable
class GivesIntervals(Protocol):
    def half_widths(self, batch: Batch, level: float) -> Array:
        """Return how far either side of its score each row's label lies, at this level."""


USUAL_TAIL, USUAL_DEVIATIONS = 0.02, 3.0  # a usual range leaves out such tails, or reaches so far


@runtime_checkable
class KnowsRanges(Protocol):
    def usual_ranges(self) -> Array:
        """Return (groups, 2): between which values most of each group's numbers lay, or NaN."""


@runtime_checkable
class StartsWarm(Protocol):
    def set_weights(self, slots: Ints, weights: Array) -> None:
        """Give these slots these weights, before any row is learned."""


@runtime_checkable
class Sweeps(Protocol):
    """A learner whose run is differentiated by learning it again, and then going back over it."""

    influence_note: str  # what a user should know of the result

    def sweep(self, state: State, tracing: Tracing) -> Sweep:
        """Return a sweep that learns with ``state``."""


class RowInfluences(Protocol):
    """Each row's influence on a target, in closed form."""

    def discounts(self, batch: Batch) -> Array:
        """Return what forgetting has left of the next rows, in the order of learning."""

    def removals(self, batch: Batch, shares: Array) -> tuple[Array, Array]:
        """Return the influences of rows that count ``shares`` times, and their held-out scores."""

    def balanced(self) -> bool:
        """Return whether the rows so far are those that the state has learned."""

    def slopes(self) -> Slopes: ...


@runtime_checkable
class Solves(Protocol):
    """A learner whose weights are a closed form of its rows, so no row need be learned again."""

    free_options: tuple[str, ...]  # those that `retune` can change

    def retune(self, state: State) -> None:
        """Give a state this learner's `free_options`."""

    def curvature(self, state: State, batch: Batch) -> Array:
        """Return the curvature of the rows' summed loss, in the form that `influences` takes."""

    def influences(self, state: State, gradient: Array, curvature: Array | None) -> RowInfluences:
        """Prepare to judge rows against a target with this gradient in the weights."""


class RegretBounds(Protocol):
    """A run's regret against a comparator ``u``, which has the shape of ``weights``."""

    weights: Array  # the run's last
    total_weight: float  # of its rows

    def linear(self, u: Array) -> float: ...
    def bound(self, u: Array) -> float: ...
    def penalty(self, u: Array) -> float | None: ...
    def gap(self, u: Array) -> float: ...
    def worst_linear(self, norm: float) -> float: ...
    def worst_bound(self, norm: float) -> float: ...


@runtime_checkable
class Certifies(Protocol):
    """A learner that can bound its own regret."""

    def regret(self, state: State, slots: int) -> RegretBounds: ...

    def keep_every_term(self, state: State) -> None:
        """Make a replay's state keep what `RegretBounds.penalty` needs."""
