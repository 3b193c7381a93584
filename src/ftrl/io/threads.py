"""Three stages of work, shared among a few threads, with the results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

from ftrl.errors import FtrlError

T = TypeVar("T")
U = TypeVar("U")
_BUSY, _END = object(), object()


def thread_count(threads: int | None) -> int:
    """Return how many threads to read with. More than a few only wait for the learner."""
    if threads is None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return min(len(usable) if usable else os.cpu_count() or 1, 6)
    if threads < 1:
        raise FtrlError(f"threads must be 1 or more, got {threads}")
    return min(threads, 64)


@cache
def _keep_freed_memory() -> None:
    """Spare each batch its page faults: glibc keeps twice the largest block that it has freed."""
    np.empty(30 << 20, np.uint8)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item, which takes long, while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming: Any = pool.submit(next, items, _END)
        while (item := coming.result()) is not _END:
            coming = pool.submit(next, items, _END)
            yield item


class Pipeline(Generic[T, U]):
    """Draws jobs in order, runs them anywhere, and puts their results through ``finish`` in order.

    There are no more threads than asked for: the consumer lends a hand whenever nothing is ready
    for it. That is faster than a thread for each stage, which would have to share the cores.
    If drawing a job ``may_block``, the consumer leaves that to the others, so it is never kept
    from a result. An error is raised in its place in the order. After a result that ``pauses``,
    nothing goes through ``finish`` until the consumer asks for the next.
    """

    def __init__(
        self,
        jobs: Iterator[Callable[[], T]],
        finish: Callable[[T], Iterator[U]],
        threads: int,
        may_block: bool = False,
        pauses: Callable[[U], bool] = lambda _: False,
    ) -> None:
        self._jobs, self._finish, self._threads, self._may_block = jobs, finish, threads, may_block
        self._pauses, self._is_paused = pauses, False
        self._changed = threading.Condition()
        self._drawn: deque[list[Any]] = deque()  # for each job: _BUSY, its result or its error
        self._ready: deque[Any] = deque()
        self._parts: Iterator[U] | None = None  # what is left of finishing the oldest job
        self._drawing = self._finishing = self._exhausted = self._closed = False

    def __iter__(self) -> Iterator[U]:
        _keep_freed_memory()
        if self._threads == 1:
            for job in self._jobs:
                yield from self._finish(job())
            return
        # Daemons, because one may be waiting on a pipe when the consumer gives up.
        helpers = [
            threading.Thread(target=self._help, daemon=True) for _ in range(self._threads - 1)
        ]
        try:
            for helper in helpers:
                helper.start()
            while (item := self._next()) is not _END:
                if isinstance(item, BaseException):
                    raise item
                yield item
                if self._pauses(item):
                    with self._changed:
                        self._is_paused = False
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()
            for helper in helpers:
                if helper.is_alive() and not self._may_block:
                    helper.join()

    def _next(self) -> Any:
        while True:
            with self._changed:
                while not self._ready and not (task := self._task(draws=not self._may_block)):
                    self._changed.wait()
                if self._ready:
                    self._changed.notify_all()
                    return self._ready.popleft()
            task()  # type: ignore[misc]

    def _help(self) -> None:
        while True:
            with self._changed:
                while not self._closed and not (task := self._task(draws=True)):
                    self._changed.wait()
                if self._closed:
                    return
            task()  # type: ignore[misc]

    def _task(self, draws: bool) -> Callable[[], None] | None:
        """Claim the most urgent task that is free."""
        depth = self._threads + 2
        oldest_done = self._drawn and self._drawn[0][0] is not _BUSY
        if oldest_done and not (self._finishing or self._is_paused) and len(self._ready) < depth:
            self._finishing = True
            return self._finish_a_part
        if draws and not (self._drawing or self._exhausted) and len(self._drawn) < depth:
            self._drawing = True
            self._drawn.append([_BUSY])
            return self._draw_and_run
        return None

    def _draw_and_run(self) -> None:
        cell = self._drawn[-1]
        job = _attempt(lambda: next(self._jobs, _END))
        with self._changed:
            self._drawing, self._exhausted = False, not callable(job)
            self._changed.notify_all()
        result = _attempt(job) if callable(job) else job
        with self._changed:
            cell[0] = result
            self._changed.notify_all()

    def _finish_a_part(self) -> None:
        item = result = self._drawn[0][0]
        last = result is _END or isinstance(result, BaseException)
        if not last:
            parts = self._parts = self._parts or self._finish(result)
            item = _attempt(lambda: next(parts, _BUSY))
        with self._changed:
            if item is _BUSY:
                self._parts = None
                self._drawn.popleft()
            else:
                self._ready.append(item)
            self._finishing = last or isinstance(item, BaseException)  # then nothing may follow
            self._is_paused = not (self._finishing or item is _BUSY) and self._pauses(item)
            self._changed.notify_all()


def _attempt(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:
        return error
