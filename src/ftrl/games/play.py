"""Run a learner against a stream of losses, with the ledger watching."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import NO_HINTS, Audit
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.domains import Reals
from ftrl.games.learners.base import GameLearner, Player, require_dimension
from ftrl.games.ledger.ledger import Ledger
from ftrl.games.losses import Linear, LossArrays, RoundLoss
from ftrl.games.losses.runs import LossRun, as_loss, group_one, grouped


def play(
    learner: Player,
    stream: Iterable[Any] | ArrayLike,
    *,
    summary: bool = False,
    comparators: Iterable[ArrayLike] = (),
    hints: ArrayLike | None = None,
) -> Ledger:
    """Play a round for each loss of ``stream``, or each row of an array of gradients.

    Arrays, lists and batches run compiled. Any other iterable is read one loss at a time, so
    an adversary may look at ``learner.decision`` before it yields. A ``summary`` keeps memory
    flat; unless the losses are linear or quadratic, it knows only the ``comparators`` named
    here. ``hints`` holds an optimistic learner's guess of each round's gradient.

    >>> from ftrl import Hedge
    >>> ledger = play(Hedge(2, rate=1.0), [[0.0, 1.0]])
    >>> ledger.decisions.round(6).tolist(), ledger.regret()
    ([[0.5, 0.5], [0.731059, 0.268941]], 0.5)
    """
    if not (hasattr(learner, "decision") and hasattr(learner, "update")):
        raise FtrlError(f"a learner needs .decision and .update(loss), got {learner!r}")
    domain = getattr(learner, "domain", None) or Reals(np.size(learner.decision))
    ledger = Ledger(domain, _audit_of(learner), summary=summary, comparators=comparators)
    if hasattr(stream, "__array__") and not isinstance(stream, np.ndarray):
        stream = np.asarray(stream)  # a data frame, which would iterate over its columns
    if not isinstance(stream, Iterable) or isinstance(stream, str):
        raise FtrlError(f"the stream must hold losses or gradients, got {stream!r}")
    sized = isinstance(stream, np.ndarray | LossArrays | list | tuple)

    guesses = np.empty((0, domain.dim))
    if hints is not None:
        if not getattr(learner, "optimistic", False):
            raise FtrlError("only a learner built with optimistic=True takes hints")
        guesses = as_floats("hints", hints, len(stream) if sized else None, domain.dim)  # type: ignore[arg-type]
    if sized and _runs_compiled(learner):
        _play_compiled(learner, stream, guesses, ledger)
    else:
        _play_stepwise(learner, stream, guesses, ledger)
    return ledger


def _audit_of(learner: Any) -> Callable[[], Audit] | str:
    """Return what makes fresh books for the learner, or why there are none."""
    if getattr(learner, "rounds", 0):
        return "the learner had seen losses before this run"
    if hasattr(learner, "audit"):
        return learner.audit  # type: ignore[no-any-return]
    parts: Any = [getattr(learner, name, None) for name in ("regularizer", "domain", "schedule")]
    if None in parts:
        return "the learner does not declare a fixed regularizer, domain and schedule"
    linearize, optimistic = getattr(learner, "linearize", True), getattr(learner, "optimistic", 0)
    return functools.partial(LeaderAudit, *parts, linearize=linearize, optimistic=bool(optimistic))


def _runs_compiled(learner: object) -> bool:
    """A subclass that changes how a round is played must be asked round by round."""
    return isinstance(learner, GameLearner) and all(
        getattr(type(learner), name) is getattr(GameLearner, name) and name not in vars(learner)
        for name in ("update", "decision")
    )


def _chunk_size(numbers_per_round: int) -> int:
    """Enough rounds to hide Python's cost, and few enough to stay in the processor's cache."""
    return max(8, min(4096, 2**18 // numbers_per_round))


def chunks(stream: Any, dim: int) -> Iterator[LossRun]:
    """Cut an array, batch or list into groups. An empty stream gives one empty group."""
    if not len(stream):
        yield Linear.rows(np.empty((0, dim)))
    is_array = isinstance(stream, np.ndarray) and stream.dtype != object
    size = _chunk_size(dim if is_array or isinstance(stream, LossArrays) else dim * dim // 4 + 1)
    for start in range(0, len(stream), size):
        try:
            if isinstance(stream, LossArrays):
                groups = [stream.part(start, start + size)]
            elif is_array:
                groups = [Linear.rows(stream[start : start + size])]
            else:
                groups = list(grouped(map(as_loss, stream[start : start + size])))  # type: ignore[arg-type]
        except FtrlError:
            if is_array and stream.ndim != 2:
                raise FtrlError(f"gradients must be (rounds, {dim}), got {stream.shape}") from None
            for t in range(start, min(start + size, len(stream))):
                _checked_loss(stream[t], dim, t + 1)
            raise
        yield from groups


def _checked_loss(item: Any, dim: int, round: int) -> RoundLoss:
    try:
        loss = as_loss(item)
    except FtrlError as error:
        raise FtrlError(f"round {round}: {error}") from None
    require_dimension(group_one(loss), dim, round)
    return loss


def _play_compiled(learner: Any, stream: Any, guesses: Array, ledger: Ledger) -> None:
    dim, optimistic = learner.domain.dim, getattr(learner, "optimistic", False)
    decisions = aligned_zeros(0 if ledger.summary else len(stream) + 1, dim)
    if len(guesses):
        learner.expect(guesses[0])
    for group in chunks(stream, dim):
        start, stop = ledger.rounds, ledger.rounds + len(group)
        points = (
            aligned_zeros(len(group) + 1, dim) if ledger.summary else decisions[start : stop + 1]
        )
        hints, ahead = NO_HINTS, guesses[start + 1 : stop + 1]
        first = learner.hint if optimistic else None
        learner.run(group, points, ahead)
        if first is not None:
            hints = np.vstack([first, ahead, group.along(points)[1][len(ahead) :]])
        ledger.record(group, points, hints)
    ledger.close(decisions)


def _play_stepwise(learner: Any, stream: Iterable[Any], guesses: Array, ledger: Ledger) -> None:
    dim, optimistic = ledger.domain.dim, getattr(learner, "optimistic", False)
    preview = getattr(learner, "preview", None)
    losses: list[RoundLoss] = []
    points: list[Array] = []
    hints: list[Array] = []
    kept: list[Array] = []

    def look() -> None:
        points.append(np.array(learner.decision, dtype=np.float64))
        if points[-1].shape != (dim,):
            raise FtrlError(f"the decision must have shape ({dim},), got {points[-1].shape}")
        if optimistic:
            hints.append(as_floats("the hint", learner.hint, dim))

    def enter() -> None:
        """Enter the rounds held, now that the decision after them is known."""
        block, guessed = np.array(points), np.array(hints) if optimistic else NO_HINTS
        start = 0
        for group in chunks(losses, dim):
            stop = start + len(group)
            ledger.record(group, block[start : stop + 1], guessed[start : stop + 1])
            start = stop
        if not ledger.summary:
            kept.append(block[:-1])
        del losses[:], points[:-1], hints[:-1]

    for t, item in enumerate(stream):
        loss = _checked_loss(item, dim, t + 1)
        if t < len(guesses):
            learner.expect(guesses[t])
        if preview:
            preview(loss)
        look()
        if len(losses) >= min(1024, _chunk_size(dim * dim)):
            enter()
        learner.update(loss)
        losses.append(loss)
    look()
    enter()
    ledger.close(np.vstack([*kept, points[-1]]))
