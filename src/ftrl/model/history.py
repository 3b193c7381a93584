"""A model's record of how it came to be."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self


def count(value: object) -> int:
    """Return a number of things, as a model's file gave it."""
    if not (isinstance(value, int) and 0 <= value < 2**62):
        raise ValueError(f"{value!r} is no count")
    return value


@dataclass(frozen=True)
class LearnedFile:
    path: str
    fingerprint: str  # a hash of its bytes
    rows: int


@dataclass(frozen=True)
class RunRecord:
    """One run of training, or some other change to a model."""

    rows: int  # rows that went through the learner, over all passes
    files: tuple[LearnedFile, ...] = ()  # empty unless every row came from a file
    options: Mapping[str, Any] | None = None  # those that may differ from run to run
    apart: bool = False  # labels or weights were passed apart, so the files do not hold them
    shuffled: bool = False  # whether it was shuffled unasked, because the rows were sorted
    curve: list[list[float]] = field(default_factory=list)  # as in `Summary`
    merged: bool = False
    removed: int = 0  # rows
    warm: bool = False  # the model began from given weights

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name == "rows"}

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        """Undo `as_dict`."""
        files = tuple(
            LearnedFile(str(file["path"]), str(file["fingerprint"]), count(file["rows"]))
            for file in saved.get("files", ())
        )
        return cls(**{**saved, "files": files, "rows": count(saved["rows"])})


@dataclass(frozen=True)
class Unfinished:
    """How far a checkpoint's run had come."""

    files: list[str]  # their fingerprints
    rows: int
    shuffled: bool = False  # as in `RunRecord`
    arrivals: list[list[int]] = field(default_factory=list)  # as in `Run`


def extended(history: list[RunRecord], run: RunRecord) -> list[RunRecord]:
    """Add a run. Runs without files cannot be told apart in a replay, so they are joined."""
    if not run.files and history and not history[-1].files:
        return [*history[:-1], replace(history[-1], rows=history[-1].rows + run.rows)]
    return [*history, run]


def paths_in(history: Iterable[RunRecord]) -> list[str]:
    return [file.path for run in history for file in run.files]
