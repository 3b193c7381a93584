"""The lock by which a model's calls take turns, and what becomes of it in a forked process."""

import os
import threading
import time
import weakref
from typing import Any, NoReturn

import numpy as np

from ftrl.errors import FtrlError

_LOCKS: weakref.WeakSet["Lock"] = weakref.WeakSet()


class Lock:
    """A re-entrant lock. A process that is forked while another thread holds it cannot take it.

    Taking it would be a fifth of the time of one prediction. So while it has no ``holders``, a
    kernel that has the GIL may instead name its thread as the ``visitor``, for whom they then wait.
    """

    def __init__(self) -> None:
        self.inner: Any = threading.RLock()
        self.holders: list[None] = []  # an entry for each time that it is held
        self.visitor: Any = np.zeros(1, np.uint64).data
        _LOCKS.add(self)

    def __enter__(self) -> None:
        self.inner.acquire()
        try:
            self.holders.append(None)
            self.await_visitor()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self.holders.pop()
        self.inner.release()

    def await_visitor(self) -> None:
        """Wait for another thread's visit, which lets others run only while it calls Python."""
        while self.visitor[0] and self.visitor[0] != threading.get_ident():
            time.sleep(1e-5)

    def end_visit(self) -> None:
        """Leave, if an error has cut this thread's visit short."""
        if self.visitor[0] == threading.get_ident():
            self.visitor[0] = 0


class _Orphaned:
    """Stands in for a lock whose thread is gone, and which would otherwise be awaited for ever."""

    def acquire(self, blocking: bool = True) -> NoReturn:
        raise FtrlError(
            "this process was forked while another thread was using the model, so its copy may be "
            "half changed. Give the process model.scorer(), or start it with the 'spawn' method"
        )


def _after_fork() -> None:
    for lock in list(_LOCKS):
        lock.visitor[0] = 0  # a visitor changes nothing
        if lock.inner.acquire(blocking=False):
            lock.inner.release()
        else:
            lock.inner = _Orphaned()
            _LOCKS.discard(lock)


if hasattr(os, "register_at_fork"):  # Windows never forks
    os.register_at_fork(after_in_child=_after_fork)
