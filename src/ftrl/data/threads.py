"""Work ahead on other threads, and hand results on in order."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ftrl.errors import FtrlError

T = TypeVar("T")
_END = object()


def thread_count(threads: int | None) -> int:
    """Return how many threads to read with. More than a few only wait for the learner."""
    if threads is None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return min(len(usable) if usable else os.cpu_count() or 1, 6)
    if threads < 1:
        raise FtrlError(f"threads must be 1 or more, got {threads}")
    return min(threads, 64)


def ahead(items: Iterable[T], depth: int) -> Iterator[T]:
    """Produce ``items`` on another thread, at most ``depth`` ahead of their consumer."""
    ready: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    room, closed = threading.Semaphore(depth), threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                room.acquire()
                if closed.is_set():
                    break
            ready.put((_END, None))
        except BaseException as error:
            ready.put((_END, error))
        finally:
            getattr(items, "close", lambda: None)()

    # A daemon, because it may be waiting on a pipe when its consumer gives up.
    threading.Thread(target=produce, daemon=True).start()
    try:
        while True:
            item, error = ready.get()
            if error is not None:
                raise error
            if item is _END:
                return
            room.release()
            yield item
    finally:
        closed.set()
        room.release()


def results(jobs: Iterator[Callable[[], T]], threads: int) -> Iterator[T]:
    """Run jobs on ``threads`` threads, and yield their results in order."""
    if threads == 1:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(threads - 1)
    try:
        for future in ahead((pool.submit(job) for job in jobs), threads):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
