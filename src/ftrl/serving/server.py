"""The server's processes: one that checks the options and supervises, and its workers."""

import contextlib
import ctypes
import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ftrl.errors import FtrlError, FtrlWarning, needing

with needing("serve"):
    from granian import Granian
    from granian.constants import HTTPModes, Interfaces, Loops
    from granian.log import LogLevels
    from granian.rsgi.impl import AsyncIORSGIApp

    from ftrl.serving.app import App
    from ftrl.serving.metrics import Metrics

from ftrl.io.files.paths import is_pipe
from ftrl.io.output import refuse_overwriting
from ftrl.model.file.archive import refuse_replacing_data
from ftrl.serving.access import TOKEN_VARIABLE, Access, address_of, free_port
from ftrl.serving.keepers import Keeper, Learning, Swapping
from ftrl.serving.served import Served, Trainee

_TICK_SECONDS = 0.2
_GRACE_SECONDS = 5  # for the requests that are under way at SIGTERM
_QUIET_SECONDS = 60  # after a warning is logged
_LOGGING = {
    "formatters": {"dated": {"format": "%(asctime)s %(message)s", "datefmt": "%Y-%m-%d %H:%M:%S"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "dated"}},
    "loggers": {
        "_granian": {"handlers": ["stderr"], "propagate": False},
        "ftrl.serving": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
    },
}
log = logging.getLogger("ftrl.serving")


@dataclass(frozen=True)
class Options:
    """The options of ``ftrl serve``. With an ``output``, the model learns."""

    model: Path
    host: str
    port: int
    workers: int
    output: Path | None
    checkpoint: float  # seconds between saves


class _Shared(NamedTuple):
    """What the supervisor hands to each worker."""

    options: Options
    access: Access
    url: str
    metrics: Metrics
    stopping: ctypes.c_bool


class _Supervisor(Granian):  # type: ignore[valid-type,misc]
    stopping: ctypes.c_bool

    def signal_handler_interrupt(self, *arguments: object) -> None:
        self.stopping.value = True
        super().signal_handler_interrupt(*arguments)

    def signal_handler_reload(self, *_: object) -> None:
        """Ignore SIGHUP. Granian would start a second worker before the first had saved."""


class _Worker(App):
    """The application, and a thread that tends its model and ends the process."""

    def __init__(self, shared: _Shared) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        options, metrics = shared.options, shared.metrics
        self._shared, self._is_first = shared, metrics.claim() == 0
        warnings.simplefilter("always", FtrlWarning)
        warnings.showwarning = self._warn
        self._quiet_until, self._thread = 0.0, threading.Thread(target=self._tend)
        try:
            keeper: Keeper = (
                Swapping(options.model, metrics)
                if options.output is None
                else Learning(options.model, options.output, options.checkpoint, metrics)
            )
        except FtrlError as error:  # the file has changed since the supervisor opened it
            log.error("%s", error)
            os._exit(1)
        super().__init__(keeper, shared.access, options.model.stem)
        # Take requests from Granian's callbacks. A coroutine for each would double their cost.
        AsyncIORSGIApp.on_request = self.on_request  # type: ignore[assignment,method-assign]
        self._drained = threading.Event()

    def _warn(self, message: Warning | str, *_: object, **__: object) -> None:
        """Report what is doubtful in a request. The other threads only warm models up."""
        if threading.current_thread() not in (threading.main_thread(), self._thread):
            self._metrics.add("warnings")
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS
                log.warning("A request was answered, but: %r", str(message))

    def _tend(self) -> None:
        supervisor, greet = multiprocessing.parent_process(), self._is_first
        assert supervisor is not None
        try:
            while not (self._drained.wait(_TICK_SECONDS) or self._shared.stopping.value):
                if greet:
                    log.info("Serving %s at %s", self._shared.options.model, self._shared.url)
                    greet = False
                if not supervisor.is_alive():
                    os.kill(os.getpid(), signal.SIGTERM)
                    break
                self._keeper.tend()
            self._drained.wait(_GRACE_SECONDS)  # Granian would wait for a stalled client for ever
            self._keeper.close()
        except Exception:
            log.exception("The worker failed")
        os._exit(0)  # Granian's threads abort if they outlive the interpreter

    def __rsgi_init__(self) -> None:
        self._thread.start()

    def __rsgi_del__(self) -> None:
        self._drained.set()
        self._thread.join()


def _try_out(kind: type[Served], path: Path) -> None:
    """Compile once for all the workers, and refuse a bad model before any of them starts."""
    # There is nothing to save yet, and an exception inside the compiler would print a traceback.
    usual = signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    try:
        with warnings.catch_warnings(action="ignore", category=FtrlWarning):
            kind.load(path)
    finally:
        signal.signal(signal.SIGTERM, usual)


def serve(options: Options) -> None:
    """Answer requests until SIGTERM or Ctrl-C. The port opens only once the model is warm."""
    address, learns = address_of(options.host), options.output is not None
    access = Access.of(address, os.environ.get(TOKEN_VARIABLE, ""), learns)
    if options.output is not None:
        refuse_overwriting([options.output], [])
        refuse_replacing_data(options.output)
    if any(is_pipe(path) for path in (options.model, options.output) if path):
        raise FtrlError("the server needs its model in a file, not in a pipe or a device")
    _try_out(Trainee if learns else Served, options.model)
    port, metrics = free_port(address, options.port), Metrics(options.workers)
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    supervisor = _Supervisor(
        "ftrl",
        address,
        port,
        interface=Interfaces.RSGI,
        workers=options.workers,
        http=HTTPModes.http1,
        loop=Loops.asyncio,
        websockets=False,
        log_level=LogLevels.error,
        log_dictconfig=_LOGGING,
    )
    supervisor.stopping = stopping = multiprocessing.RawValue(ctypes.c_bool)
    shared = _Shared(options, access, url, metrics, stopping)
    with contextlib.suppress(SystemExit):  # which Granian raises if a worker ends before it is told
        supervisor.serve(target_loader=partial(_Worker, shared), wrap_loader=False)
    if lost := int(metrics.highest("unsaved_rows")):
        raise FtrlError(f"the last {lost:,} rows that the model learned were not saved")
    if not stopping.value:
        raise FtrlError("a worker stopped, so the server has stopped too")
