"""The lock by which a model's calls take turns, and what becomes of it in a forked process."""

import os
import threading
import weakref
from typing import Any, NoReturn

from ftrl.errors import FtrlError

_LOCKED: weakref.WeakSet["Locked"] = weakref.WeakSet()


class Locked:
    """Has a ``lock``. A process that is forked while another thread holds it cannot take it."""

    def __init__(self) -> None:
        self.lock: Any = threading.RLock()
        _LOCKED.add(self)


class _Orphaned:
    """Stands in for a lock whose thread is gone, and which would otherwise be awaited for ever."""

    def acquire(self, blocking: bool = True) -> NoReturn:
        raise FtrlError(
            "this process was forked while another thread was using the model, so its copy may be "
            "half changed. Give the process model.scorer(), or start it with the 'spawn' method"
        )

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        pass


def _after_fork() -> None:
    for each in list(_LOCKED):
        if each.lock.acquire(blocking=False):
            each.lock.release()
        else:
            each.lock = _Orphaned()
            _LOCKED.discard(each)


if hasattr(os, "register_at_fork"):  # Windows never forks
    os.register_at_fork(after_in_child=_after_fork)
