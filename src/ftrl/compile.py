"""The package's Numba decorators and their disk cache."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a kernel and its arguments
_KEPT_SECONDS = 30 * 24 * 3600
_config: Any = numba.config  # its settings are made at run time, so type checkers cannot see them


def _cache_directory() -> str | None:
    """Return where this version keeps its compiled code, or None if that cannot be written."""
    # Numba only notices edits to a kernel's own file, so key the cache on every source.
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = Path(os.environ.get("FTRL_CACHE_DIR") or platformdirs.user_cache_dir("ftrl"))
    cache = root / f"kernels-{digest[:16]}{'-checked' if _config.BOUNDSCHECK else ''}"
    with contextlib.suppress(OSError):
        cache.mkdir(parents=True)
        for other in root.glob("kernels-" + "[0-9a-f]" * 16):  # a new version: sweep out old ones
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(other)
    return str(cache) if os.access(cache, os.W_OK) else None


CACHE = _cache_directory()


def kernel(function: F, cache: bool = True, **options: Any) -> F:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    outer, _config.CACHE_DIR = _config.CACHE_DIR, CACHE
    try:
        return cast(F, numba.njit(cache=cache and CACHE is not None, **options)(function))
    finally:
        _config.CACHE_DIR = outer


def formula(function: F) -> F:
    """Let kernels call ``function``, which stays ordinary Python for everyone else."""
    register_jitable(error_model="numpy")(function)
    return function


def loop(function: F, **options: Any) -> F:
    """Compile a kernel that allocates nothing, and so need not count references to its arrays."""
    compiled: Any = kernel(function, _nrt=False, **options)
    # Before it loads from the cache, Numba imports all that it could ever compile, which is a third
    # of a short run. Such a kernel needs only the runtime. If these names go, only time is lost.
    cache: Any = getattr(compiled, "_cache", None)
    if hasattr(cache, "_load_overload"):

        def load(signature: Any, context: Any) -> Any:
            rtsys.initialize(context)
            return cache._load_overload(signature, context)

        cache.load_overload = load
    return cast(F, compiled)


def loop_with_gil(function: F) -> F:
    """Compile a `loop` that touches Python objects."""
    return loop(function, nogil=False)


def row_loop(function: F) -> F:
    """Compile a `loop` that kernels call for one row, where copying its arguments would show."""
    return loop(function, forceinline=True)


def inline(function: F) -> F:
    """Mark a small helper of a hot loop, to be compiled into each caller."""
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    return function
