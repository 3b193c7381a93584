"""Finding the rows that a model learned from, in the runs in which it learned them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.io.batches import RawLabels
from ftrl.io.files.paths import fingerprint, is_url
from ftrl.io.folders.partitions import partition_of
from ftrl.io.opening import in_memory, is_path, parts_of
from ftrl.model.core import Core
from ftrl.model.data import data_of
from ftrl.model.history import LearnedFile, RunRecord
from ftrl.model.model import Model, load

ONE_PASS = {"passes": 1, "shuffle": False}


class NoReplay(FtrlError):
    """A model's training cannot be played again from the data at hand."""


@dataclass(frozen=True)
class PastRun:
    """One run of training."""

    parts: list[Any]
    options: Mapping[str, Any]  # those that may differ from run to run
    fingerprints: list[str | None]  # what each part must hash to; None if it is a stand-in
    labels: RawLabels | None = None
    weights: Array | None = None
    shuffled: bool = False  # whether it was shuffled unasked


@dataclass(frozen=True)
class TrainingData:
    """All of a model's runs. ``option`` is what the user gives to say where their data is."""

    option: str
    owner: str  # what messages call the model
    past_runs: list[PastRun] = field(default_factory=list)

    @property
    def has_stand_ins(self) -> bool:
        """Whether some of the data has no fingerprint on record, so only a replay can check it."""
        return any(None in past_run.fingerprints for past_run in self.past_runs)

    def changed(self, path: Any) -> NoReplay:
        return NoReplay(
            f"{path} has changed since {self.owner} learned from it. "
            f"Give the data as it was, with {self.option}"
        )

    def mismatch(self) -> NoReplay:
        return NoReplay(
            f"training on this data does not give {self.owner} back, so it is not what that "
            f"learned. Give {self.option} exactly the same rows, in the same order"
        )


def trained(model: Any) -> Core:
    """Return a model, or the one in a file. It must have learned something."""
    if not (isinstance(model, Model) or is_path(model)):
        raise FtrlError(f"expected a model or its path, got a {type(model).__name__}")
    loaded = (model if isinstance(model, Model) else load(model)).core
    if not loaded.started:
        raise FtrlError("the model has learned nothing yet. Train it first")
    return loaded


def runs_of(model: Core) -> list[RunRecord]:
    """Return a model's history, with the rows that it has learned one at a time since."""
    runs = list(model.history)
    if (single := model.rows - sum(run.rows for run in runs)) and (not runs or runs[-1].files):
        runs.append(RunRecord(single))
    return runs


def is_assembled(model: Core) -> bool:
    """Return whether a model came from a merge or a removal, and not from one stream of rows."""
    return any(run.merged or run.removed for run in model.history)


def identity(model: Core) -> list[list[str]] | None:
    """Return the fingerprints of each run's files, if they stand for all that was learned."""
    runs = runs_of(model)
    known = all(run.files and not run.apart for run in runs)
    return [[file.fingerprint for file in run.files] for run in runs] if known else None


def _offered(given: Any, option: str) -> tuple[list[Any], Any, Any]:
    """Read what the user gave: data, or a tuple of data, labels and perhaps weights."""
    y = weight = None
    if isinstance(given, tuple) and len(given) in (2, 3) and not is_path(given[1]):
        given, y, weight = (*given, None)[:3]
    given = in_memory(given)
    parts = [] if given is None else parts_of(given)
    parts = [os.fspath(part) if is_path(part) else part for part in parts]
    for path in filter(is_path, parts):
        if not (is_url(path) or os.path.isfile(path)):
            raise FtrlError(f"{option} needs a file that can be read again, and {path} is none")
    return parts, *data_of(given, y, weight)[1:]


def training_data_of(
    model: Core, given: Any, option: str, owner: str = "the model"
) -> TrainingData:
    """Find a model's training data: where it was, or among what the user has ``given``.

    A given file with a recorded fingerprint takes that file's place. The rest stand in, in order,
    for whatever is still missing.
    """
    if model.unfinished or any(run.warm for run in model.history):
        kind = "is a checkpoint" if model.unfinished else "began from given weights"
        raise NoReplay(f"{owner} {kind}, so its training cannot be played again")
    if model.schema.changed:
        raise NoReplay(f"{owner}'s columns have changed, so its training cannot be played again")
    offered, labels, weights = _offered(given, option)
    hashes = [fingerprint(part) if is_path(part) else None for part in offered]
    runs = runs_of(model)

    def partition(path: str) -> frozenset[tuple[str, str]]:  # equal files may lie in several
        return frozenset(partition_of(str(path), model.schema.roles).items())

    by_hash = {(h, partition(part)): part for h, part in zip(hashes, offered, strict=True) if h}
    recorded = {file.fingerprint for run in runs for file in run.files}
    spare = [part for part, found in zip(offered, hashes, strict=True) if found not in recorded]

    def locate(file: LearnedFile) -> Any:
        path, wanted = file.path, file.fingerprint
        if part := by_hash.get((wanted, partition(path))) or by_hash.get((wanted, frozenset())):
            return part
        # The replay checks each fingerprint as it reads, so hash now only if there is a choice.
        return path if os.path.isfile(path) and (not spare or fingerprint(path) == wanted) else None

    found = [[locate(file) for file in run.files] or [None] for run in runs]
    gaps = [(r, p) for r, parts in enumerate(found) for p, part in enumerate(parts) if part is None]
    if gaps and not spare:
        raise _missing(runs[gaps[0][0]], gaps[0][1], option, owner)
    if len(gaps) not in (1, len(spare)) and spare:
        if gaps:
            raise NoReplay(
                f"{len(gaps)} parts of the training data are missing, but {option} has "
                f"{len(spare)} to stand in for them. Give one for each, in order"
            )
        name = spare[0] if is_path(spare[0]) else "that data"
        raise FtrlError(f"{owner} did not learn from {name}. Leave it out of {option}")
    fillers = dict(zip(gaps, [spare] if len(gaps) == 1 else [[s] for s in spare], strict=True))
    past_runs = []
    for r, run in enumerate(runs):
        pairs: list[tuple[Any, str | None]] = []
        for p, part in enumerate(found[r]):
            pairs += [(filler, None) for filler in fillers.get((r, p), [])]
            if (r, p) not in fillers:
                pairs.append((part, run.files[p].fingerprint))
        past_run = PastRun(
            [part for part, _ in pairs], run.options or ONE_PASS, [mark for _, mark in pairs]
        )
        past_run = replace(past_run, shuffled=run.shuffled)
        if run.apart or None in past_run.fingerprints:
            if run.apart and labels is None and weights is None:
                raise _apart(option)
            unverified: list[str | None] = [None] * len(pairs)
            past_run = replace(past_run, fingerprints=unverified, labels=labels, weights=weights)
        past_runs.append(past_run)
    return TrainingData(option, owner, past_runs)


def _apart(option: str) -> NoReplay:
    return NoReplay(
        "the model's labels or weights were passed apart from its rows, and it does not keep "
        f"them. In Python, give {option} as (data, y) or (data, y, weight)"
    )


def _missing(run: RunRecord, part: int, option: str, owner: str) -> NoReplay:
    if run.files:
        path = run.files[part].path
        # A model may come from anyone, so it is never the reason for a request to a server.
        fate = "is fetched only if you name it" if is_url(path) else "is gone"
        return NoReplay(
            f"{owner}'s training file {path} {fate}. Say where it is now, with {option}"
        )
    if run.apart:
        return _apart(option)
    if run.merged or run.removed:
        origin = "came from a merge or from Dask" if run.merged else "has had rows removed"
    else:
        origin = "learned from a pipe or from memory"
    return NoReplay(f"{owner} {origin}, so it does not know its rows. Give them with {option}")
