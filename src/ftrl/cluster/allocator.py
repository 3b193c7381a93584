"""Dask tells glibc to give freed memory back at once, so every batch would fault its pages in anew.

That more than doubles the time of a task. The setting is suspended while one runs.
"""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_USUAL_MMAP, _MOST_MMAP = 128 << 10, 32 << 20


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    """Use the thresholds that glibc would reach by itself, then go back to the worker's."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, _MOST_MMAP)
    mallopt(_TRIM_THRESHOLD, 2 * _MOST_MMAP)
    try:
        yield
    finally:
        mallopt(_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", _USUAL_MMAP)))
        mallopt(_TRIM_THRESHOLD, int(trim))
