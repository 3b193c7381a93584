"""The package's Numba decorators."""

import sysconfig
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

from ftrl._native.cache import digest
from ftrl._native.deferred import extending, when_compiling
from ftrl._native.loading import loaded, shape_of

F = TypeVar("F", bound=Callable[..., Any])
Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a kernel and its arguments

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    raise ImportError(
        "ftrl does not run on a free-threaded Python: it reads dicts in compiled code, which "
        "relies on the global interpreter lock. Use a standard build of Python"
    )


class Kernel:
    """A compiled function. It runs straight from the cache, until a call needs Numba."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], cache: bool) -> None:
        update_wrapper(self, function)
        self.py_func, self._options, self._is_cached = function, options, cache
        self._loaded: dict[object, Callable[..., Any] | None] = {}
        self._call: Callable[..., Any] = self._call_loaded
        # Read the source now: by the first call, an upgrade may have replaced what was imported.
        digest(function.__module__)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def _call_loaded(self, *arguments: Any) -> Any:
        call = self._loaded.get(shape := shape_of(arguments))
        if not call and self._is_cached:
            call = self._loaded[shape] = loaded(self.py_func, arguments)
        if call:
            return call(arguments)
        self._call = self.dispatcher
        return self._call(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        from ftrl._native.dispatching import dispatcher_for

        return dispatcher_for(self.py_func, self._options, self._is_cached)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when another kernel calls this one."""
        return self.dispatcher._numba_type_

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


def kernel(function: F, cache: bool = True, **options: Any) -> F:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    return cast(F, Kernel(function, options, cache))


def dispatcher_of(compiled: Any) -> Any:
    """Return Numba's own object for a `kernel`."""
    return compiled.dispatcher


def formula(function: F) -> F:
    """Let kernels call ``function``, which stays ordinary Python for everyone else."""
    when_compiling(lambda: extending.register_jitable(error_model="numpy")(function))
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

    def register() -> None:
        from ftrl._native.helpers import INLINED

        extending.register_jitable(error_model="numpy", **INLINED)(function)

    when_compiling(register)
    return function


def linkable(function: F) -> F:
    """Mark a kernel that runs only as a `Link`, and so need not be compiled by itself first."""
    function.py_func = inline(function)  # type: ignore[attr-defined]
    return function
