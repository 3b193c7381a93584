"""The two ways to hold a model: swap it when its file is replaced, or let it learn and save it."""

import logging
import os
import threading
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from ftrl.errors import FtrlError
from ftrl.io.output import replacing
from ftrl.serving.messages import Row
from ftrl.serving.metrics import Metrics
from ftrl.serving.served import Served, Trainee

log = logging.getLogger("ftrl.serving")


class Stamp(NamedTuple):
    """What tells one version of a file from the next."""

    inode: int
    size: int
    modified: int  # nanoseconds

    @classmethod
    def of(cls, file: Path | int) -> "Stamp | None":
        try:
            found = os.stat(file)
        except OSError:
            return None
        return cls(found.st_ino, found.st_size, found.st_mtime_ns)


class Keeper(ABC):
    """Holds the model that requests use. A thread of its own calls `tend` and `close`."""

    served: Served
    warning: str  # what it means to be degraded. Anyone may read it, so it names no file

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics

    @abstractmethod
    def tend(self) -> None:
        """Do what is due. It is called a few times a second."""

    @abstractmethod
    def close(self) -> None:
        """Finish, just before the process ends."""

    def _show(self, stamp: Stamp | None) -> None:
        self.metrics.set("model_rows", self.served.rows)
        self.metrics.set("model_timestamp_seconds", stamp.modified / 1e9 if stamp else 0)


class Swapping(Keeper):
    """Follows a model's file. A request sees the old model or the new one, never a mixture."""

    warning = "the model file is missing or bad, so the last good model is still in use"

    def __init__(self, path: Path, metrics: Metrics) -> None:
        super().__init__(metrics)
        self._path = path
        self._tried = self._seen = self._version()
        self.served = Served.load(path)
        self._show(self._tried[0])

    def _version(self) -> tuple[Stamp | None, bool]:
        return Stamp.of(self._path), os.access(self._path, os.R_OK)

    def tend(self) -> None:
        before, self._seen = self._seen, self._version()
        if self._seen == self._tried or self._seen != before:  # it may be half copied
            return
        self._tried = self._seen
        try:
            self.served = self._successor(Served.load(self._path))
        except Exception as error:  # nothing that a file holds may stop the swapping
            log.error("Keeping the last good model: %s", str(error) or repr(error))
            self.metrics.add("failed_swaps")
            self.metrics.set("degraded", 1)
            return
        self._show(self._tried[0])
        self.metrics.add("swaps")
        self.metrics.set("degraded", 0)
        log.info("Swapped in %s, which has learned %s rows.", self._path, f"{self.served.rows:,}")

    def _successor(self, new: Served) -> Served:
        """Refuse a model that cannot read what clients send to this one, or answers otherwise."""
        if self.served.columns and new.columns and not any(map(new.knows, self.served.columns)):
            raise FtrlError(
                f"{self._path} has none of the columns of the model in use, so it is for other "
                "requests. To serve it, restart the server"
            )
        old = self.served
        if old.label and new.label and old.label.casefold() != new.label.casefold():
            change = f"predicts {new.label!r}, but the model in use predicts {old.label!r}"
        elif old.kind != new.kind:
            change = f"gives {new.kind}, but the model in use gives {old.kind}"
        else:
            return new
        raise FtrlError(f"{self._path} {change}. To serve it, restart the server")

    def close(self) -> None:
        pass


class _Replaced(Exception):
    """The output is no longer the file that this server last saw there."""


class Learning(Keeper):
    """Learns from requests, and saves to ``output`` every so many ``seconds`` and at the end."""

    served: Trainee
    warning = "the model could not be saved to its file. The server's log says more"

    def __init__(self, path: Path, output: Path, seconds: float, metrics: Metrics) -> None:
        super().__init__(metrics)
        self._wanted = self._output = output
        self._stamp = Stamp.of(output)
        # An older run's output may hold rows that this model lacks.
        self._is_foreign = self._stamp not in (None, Stamp.of(path))
        self.served = Trainee.load(path)
        self._saved_rows, self._turn = self.served.rows, threading.RLock()
        self._seconds, self._due = seconds, time.monotonic() + seconds
        self._show(Stamp.of(path))

    def learn(self, rows: list[Row]) -> None:
        """Learn all the rows, or none. A save never holds only some of them."""
        with self._turn:
            for column in self.served.learn(rows):
                log.warning("The key %.80r was no column of the model, and now is one.", column)
            self.metrics.add("learned_rows", len(rows))
            self._count_rows()

    def _count_rows(self) -> None:
        self.metrics.set("model_rows", self.served.rows)
        self.metrics.set("unsaved_rows", self.served.rows - self._saved_rows)

    def tend(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._seconds
            if self.served.rows > self._saved_rows:
                self._save()

    def close(self) -> None:
        self._turn.acquire()  # for good: no row may be accepted after the last save
        if self.served.rows > self._saved_rows or self._stamp is None:
            self._save()

    def _save(self) -> None:
        try:
            with self._turn:  # requests wait for the copy, but not for the disk
                contents, rows = self.served.saved(), self.served.rows
            try:
                self._write(contents)
            except _Replaced:
                self._output, self._stamp = _beside(self._wanted, "learned"), None
                self._is_foreign = False
                self.metrics.add("failed_saves")
                log.error(
                    "Something else has replaced %s, so it is left alone. Saving to %s from now.",
                    *(self._wanted, self._output),
                )
                self._write(contents)
        except (FtrlError, OSError, MemoryError, _Replaced) as error:
            log.error("The model was not saved: %s", str(error) or repr(error))
            self.metrics.add("failed_saves")
            self.metrics.set("degraded", 1)
            return
        with self._turn:
            self._saved_rows = rows
            self._show(self._stamp)
            self._count_rows()
        self.metrics.add("saves")
        self.metrics.set("degraded", self._output != self._wanted)
        log.info("Saved %s, which has learned %s rows.", self._output, f"{rows:,}")

    def _write(self, contents: bytes) -> None:
        with replacing(self._output, is_model=True) as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())  # now, so that no time passes between the check and the rename
            stamp, found = Stamp.of(file.fileno()), Stamp.of(self._output)
            if found not in (None, self._stamp):
                raise _Replaced
            if found and self._is_foreign:
                os.link(self._output.resolve(), kept := _beside(self._output, "earlier"))
                log.warning("%s held another model, which is now %s.", self._output, kept)
        self._stamp, self._is_foreign = stamp, False


def _beside(path: Path, word: str) -> Path:
    """Return an unused name like ``model.learned-1.ftrl``."""
    number = 1
    while (found := path.with_stem(f"{path.stem}.{word}-{number}")).exists():
        number += 1
    return found
