"""Run a learner against a stream of losses, with the ledger watching."""

import functools
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Unaudited
from ftrl.games.audits.delayed import DelayedAudit
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.domains import Reals
from ftrl.games.learners.base import GameLearner, Player
from ftrl.games.ledger.journal import AuditMaker, Journal
from ftrl.games.ledger.ledger import Ledger
from ftrl.games.losses import LossArrays, RoundLoss
from ftrl.games.schedules import as_schedule
from ftrl.games.streams import checked_loss, chunk_size, chunks
from ftrl.games.stretch import NO_HINTS, Stretch

PARTS = "regularizer", "domain", "schedule"  # which make a learner an FTRL


def play(
    learner: Player,
    stream: Iterable[Any] | ArrayLike,
    *,
    delay: int = 0,
    summary: bool = False,
    comparators: Iterable[ArrayLike] = (),
    hints: ArrayLike | None = None,
) -> Ledger:
    """Play a round for each loss of ``stream``, or each row of an array of gradients.

    Arrays, lists and batches run compiled. Any other iterable is read one loss at a time, so
    an adversary may look at ``learner.decision`` before it yields. With a ``delay``, the learner
    sees each loss so many rounds late, and the last ones when the stream has ended. A ``summary``
    keeps memory flat; unless the losses are linear or quadratic, it knows only the ``comparators``
    named here. ``hints`` holds an optimistic learner's guess of each round's gradient.

    >>> from ftrl import Hedge
    >>> ledger = play(Hedge(2, rate=1.0), [[0.0, 1.0]])
    >>> ledger.decisions.round(6).tolist(), ledger.regret()
    ([[0.5, 0.5], [0.731059, 0.268941]], 0.5)
    """
    if not (hasattr(learner, "decision") and hasattr(learner, "update")):
        raise FtrlError(f"a learner needs .decision and .update(loss), got {learner!r}")
    if hasattr(stream, "__array__") and not isinstance(stream, np.ndarray):
        stream = np.asarray(stream)  # a data frame, which would iterate over its columns
    if not isinstance(stream, Iterable) or isinstance(stream, str):
        raise FtrlError(f"the stream must hold losses or gradients, got {stream!r}")
    count = len(stream) if isinstance(stream, np.ndarray | LossArrays | list | tuple) else None
    _require_delay(learner, delay, hints)
    domain = getattr(learner, "domain", None) or Reals(np.size(learner.decision))
    journal = Journal(domain, _audit_of(learner, delay), summary=summary, comparators=comparators)

    guesses = np.empty((0, domain.dim))
    if hints is not None:
        if not getattr(learner, "optimistic", False):
            raise FtrlError("only a learner built with optimistic=True takes hints")
        guesses = as_floats("hints", hints, count, domain.dim)
    if count is not None and _runs_compiled(learner):
        track = _Track(domain.dim, delay, None if summary else count)
        _play_compiled(learner, stream, guesses, track, journal)
        return Ledger(journal, track.played)
    _Stepwise(learner, _Track(domain.dim, delay, None), journal).play(stream, guesses)
    return Ledger(journal)


def _require_delay(learner: object, delay: int, hints: ArrayLike | None) -> None:
    if not isinstance(delay, int | np.integer) or delay < 0:
        raise FtrlError(f"delay must be a whole number of rounds, 0 or more; got {delay!r}")
    if delay and hints is not None:
        raise FtrlError("hints are for the coming round, so they cannot be given with a delay")
    if delay and (hasattr(learner, "preview") or hasattr(learner, "arm")):
        raise FtrlError(f"{learner!r} must finish each round before the next, so it takes no delay")


def _audit_of(learner: Any, delay: int) -> AuditMaker:
    """Return what makes fresh books for the learner, or why there are none."""
    if getattr(learner, "rounds", 0):
        charges = getattr(getattr(learner, "regularizer", None), "charges", (0.0, 0.0))
        return Unaudited("the learner had seen losses before this run", charges)
    if (prompt := getattr(learner, "audit", None)) is None:
        psi, domain, schedule = (getattr(learner, name, None) for name in PARTS)
        if psi is None or domain is None or schedule is None:
            return Unaudited(
                "the learner does not declare a fixed regularizer, domain and schedule"
            )
        prompt = functools.partial(
            LeaderAudit,
            psi,
            domain,
            as_schedule(schedule),
            linearize=_linearizes(learner),
            optimistic=bool(getattr(learner, "optimistic", False)),
        )
    return functools.partial(_delayed, prompt, int(delay)) if delay else prompt


def _delayed(prompt: Any, delay: int) -> DelayedAudit:
    return DelayedAudit(prompt(), delay)


def _linearizes(learner: object) -> bool:
    """A learner that declares what it is learns from gradients, unless it says otherwise."""
    declares = hasattr(learner, "audit") or hasattr(learner, "regularizer")
    return bool(getattr(learner, "linearize", declares))


def _runs_compiled(learner: object) -> bool:
    """A subclass that changes how a round is played must be asked round by round."""
    if not isinstance(learner, GameLearner):
        return False
    theirs = [cls for cls in type(learner).__mro__ if not cls.__module__.startswith("ftrl.")]
    steps = {"update", "decision", "choose", "observe"}
    return not any(steps & vars(owner).keys() for owner in (learner, *theirs))


class _Track:
    """Lays out a learner's decisions so that, ``delay`` rows back, they are the points played."""

    def __init__(self, dim: int, delay: int, rounds: int | None) -> None:
        """Given the number of ``rounds``, it keeps them all in one array."""
        self.delay, self._rounds, self._dim = int(delay), rounds, dim
        self._rows, self._at = np.empty((0, dim)), 0  # `_at` is the row of the coming round

    def window(self, count: int, now: Array) -> tuple[Array, Array]:
        """Return room for ``count`` decisions after ``now``, and the view of the points played."""
        if self._rounds is None or not len(self._rows):
            waiting = self._rows[self._at : self._at + self.delay] if len(self._rows) else now
            self._rows, self._at = (
                aligned_zeros(self.delay + (self._rounds or count) + 1, self._dim),
                0,
            )
            self._rows[: self.delay] = waiting
        start, self._at = self._at, self._at + count
        return self._rows[start + self.delay :][: count + 1], self._rows[start:][: count + 1]

    @property
    def played(self) -> Array | None:
        return None if self._rounds is None else self._rows[: self._rounds + 1]


def _play_compiled(
    learner: Any, stream: Any, guesses: Array, track: _Track, journal: Journal
) -> None:
    optimistic = getattr(learner, "optimistic", False)
    track.delay = min(track.delay, len(stream))
    if len(guesses):
        learner.expect(guesses[0])
    for losses in chunks(stream, learner.domain.dim):
        stretch = learner.stretch(losses, *track.window(len(losses), learner.decision))
        ahead = guesses[journal.rounds + 1 :][: len(losses)]
        first = learner.hint if optimistic else None
        learner.run(stretch._replace(hints=ahead))
        if first is not None:
            _, gradients = losses.along(stretch.played if learner.linearize else stretch.points)
            stretch = stretch._replace(hints=np.vstack([first, ahead, gradients[len(ahead) :]]))
        journal.enter(stretch)


class _Stepwise:
    """Asks a learner round by round, and enters the rounds in blocks."""

    def __init__(self, learner: Any, track: _Track, journal: Journal) -> None:
        self._learner, self._track, self._journal = learner, track, journal
        self._dim, self._optimistic = journal.domain.dim, getattr(learner, "optimistic", False)
        self._losses: list[RoundLoss] = []
        self._points: list[Array] = []
        self._hints: list[Array] = []
        self._arms: list[int] = []

    def play(self, stream: Iterable[Any], guesses: Array) -> None:
        learner, track = self._learner, self._track
        preview, linearizes = getattr(learner, "preview", None), _linearizes(learner)
        waiting: deque[tuple[RoundLoss, RoundLoss]] = deque()  # each loss, and what is seen of it
        count = 0
        for count, item in enumerate(stream, start=1):
            seen = loss = checked_loss(item, self._dim, count)
            if count <= len(guesses):
                learner.expect(guesses[count - 1])
            if preview:
                preview(loss)
            if track.delay and linearizes:  # the gradient belongs to the point played
                seen = checked_loss(loss.gradient(self._decision()), self._dim, count)
            waiting.append((loss, seen))
            if len(waiting) > track.delay:
                self._deliver(*waiting.popleft())
        track.delay = min(track.delay, count)
        while waiting:
            self._deliver(*waiting.popleft())
        self._look()
        self._enter()

    def _decision(self) -> Array:
        if (x := np.array(self._learner.decision, dtype=np.float64)).shape != (self._dim,):
            raise FtrlError(f"the decision must have shape ({self._dim},), got {x.shape}")
        return x

    def _look(self) -> None:
        self._points.append(self._decision())
        if self._optimistic:
            self._hints.append(as_floats("the hint", self._learner.hint, self._dim))

    def _deliver(self, loss: RoundLoss, seen: RoundLoss) -> None:
        self._look()
        if len(self._losses) >= min(1024, chunk_size(self._dim**2)):
            self._enter()
        self._learner.update(seen)
        self._losses.append(loss)
        if hasattr(self._learner, "arm"):
            self._arms.append(self._learner.arm)

    def _enter(self) -> None:
        """Enter the rounds held, now that the decision after them is known."""
        points, played = self._track.window(len(self._losses), self._points[0])
        points[:] = self._points
        hints = np.array(self._hints) if self._optimistic else NO_HINTS
        start, arms = 0, np.array(self._arms, dtype=np.int64)
        for losses in chunks(self._losses, self._dim):
            rows = slice(start, (stop := start + len(losses)) + 1)
            self._journal.enter(
                Stretch(losses, points[rows], played[rows], hints[rows], arms[start:stop])
            )
            start = stop
        del self._losses[:], self._points[:-1], self._hints[:-1], self._arms[:]
