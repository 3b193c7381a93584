"""Checkpoints: a long run is saved beside its output, so that a kill loses little."""

import contextlib
import os
import time
from typing import Any

from ftrl.errors import FtrlError
from ftrl.io.files.paths import fingerprint, is_pipe, is_url
from ftrl.io.opening import is_path
from ftrl.io.output import replacing
from ftrl.model.core import Core
from ftrl.model.data import Path
from ftrl.model.file.contents import write_model
from ftrl.model.history import Unfinished
from ftrl.model.training.observers import Observer, Position
from ftrl.model.training.run import Run


class Checkpoints(Observer):
    def __init__(self, run: Run, output: Path | None, seconds: float) -> None:
        core, parts, self._shuffled = run.core, run.data.parts, run.order.shuffled
        self._path = f"{os.fspath(output)}.checkpoint" if output and not is_pipe(output) else None
        self._core, self._parts, self._seconds, self._last = core, parts, seconds, time.monotonic()
        self._run = run
        self._fingerprints: list[str] | None = None

    def advanced(self, position: Position) -> None:
        if not self._path or time.monotonic() - self._last < self._seconds:
            return
        if self._fingerprints is None:
            self._fingerprints = _fingerprints(self._parts)
        # A pipe cannot be read again, so its checkpoint is simply the model so far.
        files = self._fingerprints
        unfinished = Unfinished(files, position.rows, self._shuffled, self._run.arrivals)
        with replacing(self._path, is_model=True) as file:
            write_model(self._core, file, position.mark, unfinished if files else None)
        self._last = time.monotonic()

    def remove(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                os.remove(self._path)


def _fingerprints(parts: list[Any]) -> list[str]:
    files = all(is_path(part) and (os.path.isfile(part) or is_url(str(part))) for part in parts)
    return [fingerprint(os.fspath(part)) for part in parts] if files else []


def take_unfinished(core: Core, parts: list[Any]) -> Unfinished | None:
    """Return how far a checkpoint's run over these files had come, if the model is one."""
    unfinished, core.unfinished = core.unfinished, None
    if unfinished and unfinished.files != _fingerprints(parts):
        raise FtrlError("this is a checkpoint. Resume it with the same, unchanged files as its run")
    return unfinished
