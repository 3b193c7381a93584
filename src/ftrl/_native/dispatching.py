"""Numba's dispatchers, with `ftrl._native.cache` in the place of their own."""

import logging
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core import caching, compiler, intrinsics, serialize
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]

from ftrl._native.cache import Entry, name_for, read, write
from ftrl._native.deferred import start_compiler

COMPILING = logging.getLogger("ftrl.compiling")  # gets a kernel's name before it is compiled


def dispatcher_for(function: Callable[..., Any], options: dict[str, Any], is_cached: bool) -> Any:
    start_compiler()
    dispatcher: Any = numba.njit(**options)(function)
    if is_cached:
        dispatcher._cache = _Cache(function, options.get("_nrt", True))
    return dispatcher


def _described(kind: Any) -> object:
    """Describe a type, as `ftrl._native.loading.described` does a value of it."""
    if type(kind) is types.Array and kind.aligned:  # a record's field is another type
        return str(kind.dtype), kind.ndim, kind.layout, kind.mutable
    if isinstance(kind, types.BaseTuple):
        own = getattr(kind, "instance_class", tuple)
        name = own.__module__, own.__name__, getattr(own, "_fields", ())
        return name, list(map(_described, cast(Any, kind)))
    return str(kind)


@cache
def _name_runtime() -> None:
    """Let machine code find Numba's runtime. Numba's own way also compiles a part of it."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _rebuilt(context: Any, machine_code: bytes, saved: Any, function: Any, *rest: Any) -> Any:
    """Load a kernel. Its LLVM code is parsed only if another kernel is compiled with it."""
    name, kind, bitcode = saved
    symbols = function.llvm_func_name, function.llvm_cpython_wrapper_name
    context.codegen()._engine._defined_symbols.update(symbols)
    saved = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
    result = compiler.CompileResult._rebuild(context, saved, function, *rest)
    result.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
    return result


def _needs(library: Any) -> list[str]:
    module = library._final_module
    named = [v.name for v in (*module.functions, *module.global_variables) if v.is_declaration]
    return [name for name in (*named, *intrinsics.INTR_MATH) if not name.startswith("llvm.")]


class _Cache(caching.NullCache):
    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._function, self._allocates = function, allocates

    def _name(self, signature: Any) -> str:
        cells = [cell.cell_contents for cell in self._function.__closure__ or ()]
        arguments = list(map(_described, getattr(signature, "args", signature)))
        return name_for(self._function, serialize.dumps(cells) if cells else b"", arguments)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if not (entry := read(self._name(sig))):
            COMPILING.info(self._function.__qualname__)
            return None
        if self._allocates:
            target_context.refresh()
        else:  # a refresh imports all that Numba could ever compile: a third of a short run
            _name_runtime()
        return _rebuilt(target_context, entry.machine_code, *pickle.loads(entry.for_numba))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        (name, kind, (machine_code, bitcode)), *parts, environments = cres._reduce()
        # Only code that makes objects needs its callees' modules, which are slow to import.
        rest = serialize.dumps([(name, kind, bitcode), *parts, environments * self._allocates])
        stands_alone = not (self._allocates or cres.environment.consts)
        own = cres.fndesc
        symbols = own.llvm_cpython_wrapper_name * stands_alone, own.llvm_func_name, own.env_name
        write(self._name(sig), Entry(machine_code, *symbols, _needs(cres.library), rest))
