"""Running a cached kernel that allocates nothing, without importing Numba.

LLVM loads its machine code, which has a wrapper that unpacks Python's arguments. If anything is
absent or unusual, the answer is None, and Numba takes over.
"""

import builtins
import ctypes
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from ftrl._native.cache import NUMBA, Entry, name_for, read

_WRAPPER = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
_ENGINES: list[object] = []  # their code lasts as long as they do
_ADDRESSES: dict[str, tuple[int, int]] = {}  # by the name of a kernel's file


def shape_of(values: tuple[Any, ...]) -> object:
    """Return a key that is equal only for tuples of the same Numba type, quickly."""
    key: list[object] = [type(values)]
    for value in values:
        key.append(type(value))
        if isinstance(value, np.ndarray):
            key += value.dtype, value.ndim, value.flags.num
        elif isinstance(value, tuple):
            key.append(shape_of(value))
    return tuple(key)


def described(value: Any) -> object:
    """Describe a value's Numba type, for the name of a file."""
    kind = type(value)
    if kind is np.ndarray:
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return str(value.dtype), value.ndim, layout, value.flags.writeable
    if isinstance(value, tuple):
        name = kind.__module__, kind.__name__, getattr(kind, "_fields", ())
        return name, list(map(described, value))
    is_scalar = kind in (bool, int, float) or isinstance(value, np.generic)
    return str(np.dtype(kind)) if is_scalar else repr(kind)


@cache
def _helpers() -> dict[str, int]:
    """Return the addresses of Numba's functions in C."""
    name = "numba._helperlib"
    if not (module := sys.modules.get(name)):
        spec: Any = PathFinder.find_spec(name, [str(NUMBA)])
        module = module_from_spec(spec)
        sys.modules.pop(name, None)  # Numba must find it absent, if it is imported after all
    return dict(module.c_helpers)


@cache
def _provide(name: str) -> bool:
    """Tell LLVM where a symbol is, as Numba would. Return whether it is known."""
    if name == "_Py_NoneStruct" or name.startswith("PyExc_"):
        address = id(getattr(builtins, name.removeprefix("PyExc_"), None))
    elif name.startswith(("Py", "_Py")):
        address = ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
    else:
        address = _helpers().get(name.removeprefix("numba_"), 0)
    if address:
        llvm.add_symbol(name, address)
    return bool(address)


@cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def _linked(entry: Entry) -> Any:
    """Return an engine that holds the machine code."""
    machine = _target().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(entry.machine_code))
    engine.finalize_object()
    ctypes.c_void_p.from_address(engine.get_global_value_address(entry.environment)).value = id(())
    _ENGINES.append(engine)
    return engine


def _addresses(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[int, int] | None:
    """Return where Python calls the kernel for arguments like these, and where kernels do."""
    name = name_for(function, b"", list(map(described, arguments)))
    if name not in _ADDRESSES:
        entry = read(name)
        if not (entry and entry.wrapper and all(map(_provide, entry.needs))):
            return None
        address_of = _linked(entry).get_function_address
        _ADDRESSES[name] = address_of(entry.wrapper), address_of(entry.function)
    return _ADDRESSES[name]


def loaded(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    """Return the kernel for arguments like these. It takes them as one tuple."""
    if not (addresses := _addresses(function, arguments)):
        return None
    wrapper = _WRAPPER(addresses[0])
    return lambda given: wrapper(None, given, None)


def loaded_address(function: Callable[..., Any], arguments: tuple[Any, ...]) -> int | None:
    """Return the address at which other kernels can call it."""
    addresses = _addresses(function, arguments)
    return addresses[1] if addresses else None
