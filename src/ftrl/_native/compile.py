"""The package's Numba decorators."""

import sysconfig
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from ftrl._native.cache import DIRECTORY, KernelCache
from ftrl._native.helpers import INLINED

F = TypeVar("F", bound=Callable[..., Any])
Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a kernel and its arguments

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    raise ImportError(
        "ftrl does not run on a free-threaded Python: it reads dicts in compiled code, which "
        "relies on the global interpreter lock. Use a standard build of Python"
    )


def kernel(function: F, cache: bool = True, **options: Any) -> F:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    compiled: Any = numba.njit(**options)(function)
    if cache:
        compiled._cache = KernelCache(function, DIRECTORY, options)
    return cast(F, compiled)


def formula(function: F) -> F:
    """Let kernels call ``function``, which stays ordinary Python for everyone else."""
    register_jitable(error_model="numpy")(function)
    return function


def loop(function: F, **options: Any) -> F:
    """Compile a kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False, **options)


def loop_with_gil(function: F) -> F:
    """Compile a `loop` that touches Python objects."""
    return loop(function, nogil=False)


def row_loop(function: F) -> F:
    """Compile a `loop` that kernels call for one row, where copying its arguments would show."""
    return loop(function, forceinline=True)


def inline(function: F) -> F:
    """Mark a small helper of a hot loop, to be compiled into each caller."""
    register_jitable(error_model="numpy", **INLINED)(function)
    return function
