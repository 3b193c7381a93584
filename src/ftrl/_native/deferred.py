"""Numba, put off until something has to be compiled.

Importing it takes as long as all the rest of a small job, and a run whose kernels are in the cache
has no need of it. So modules note here what Numba must be told, and use it only inside functions.
"""

import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

_waiting: list[Callable[[], object]] = []
_turn, _started = threading.RLock(), threading.Event()


def when_compiling(action: Callable[[], object]) -> None:
    """Do something before the first kernel is compiled, or now if that is past."""
    with _turn:
        if _started.is_set():
            action()
        else:
            _waiting.append(action)


def start_compiler() -> None:
    """Do all that has been put off."""
    with _turn:
        while _waiting:
            _waiting[0]()
            del _waiting[0]
        _started.set()


class _Module:
    """Stands for a module, which is imported when it is first used."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return getattr(import_module(self.__name), attribute)


types: Any = _Module("numba.core.types")
cgutils: Any = _Module("numba.core.cgutils")
extending: Any = _Module("numba.extending")


def declare_type(name: str, in_llvm: Any) -> None:
    """Add to ``types`` one whose values are of this LLVM type."""

    def register() -> None:
        own = type(name, (types.Type,), {"__reduce__": lambda _: (_declared, (name,))})
        extending.register_model(own)(partial(extending.models.PrimitiveModel, be_type=in_llvm))
        setattr(types, name, own(f"ftrl.{name}"))

    when_compiling(register)


def _declared(name: str) -> Any:
    return getattr(types, name)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Like Numba's decorator of this name."""

    def stand_in(*_: Any) -> Any:
        raise NotImplementedError(f"{definition.__name__} exists only inside kernels")

    def register() -> None:
        templates = import_module("numba.core.typing.templates")
        template = templates.make_intrinsic_template(
            stand_in, definition, definition.__name__, prefer_literal=False, kwargs={}
        )
        templates.infer_global(stand_in, types.Function(template))

    when_compiling(register)
    return stand_in
