# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Calls to kernels whose arguments never change, at a tenth of the usual cost.

Numba checks and unpacks every array on every call, which takes longer than a short row does.
Here the arguments are unpacked once into a block of memory, and a call passes only its address.
Kernels in a chain are compiled apart, so each is compiled once, whatever chains it is part of.
"""

import math
import struct
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import MethodType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, overload, register_model, unbox

from ftrl._native.cache import digest
from ftrl._native.compile import Step, dispatcher_of, inline, loop, loop_with_gil
from ftrl._native.cpython import call, contents, release
from ftrl._native.deferred import intrinsic
from ftrl._native.helpers import INLINED
from ftrl._native.intrinsics import peek, signed
from ftrl._native.loading import shape_of
from ftrl._native.pointers import emit_call, entry_of

_COMPILED: dict[Any, tuple[int, Any, int]] = {}


class _Address(types.Integer):
    """The address of a kernel's arguments. Its type names the kernel, so calls can be cached."""

    def __init__(self, kernel: Any, is_given: bool, held: Any) -> None:
        self.kernel, self.is_given, self.held = (kernel.__module__, kernel.__name__), is_given, held
        super().__init__(f"address{self.kernel}{digest(kernel.__module__)}{held}", 64, True)


class _Thing(types.Integer):
    """Any object, which a kernel is given by its address."""


register_model(_Address)(models.IntegerModel)
register_model(_Thing)(models.IntegerModel)
unbox(_Thing)(lambda _, thing, c: NativeValue(c.builder.ptrtoint(thing, c.pyapi.py_ssize_t)))
_THING = _Thing("thing", 64, True)


def _pointer(context, builder, address_type, address):
    return builder.inttoptr(address, context.get_value_type(address_type.held).as_pointer())


@intrinsic
def _put(_, address, held):
    def emit(context, builder, signature, args):
        builder.store(args[1], _pointer(context, builder, address, args[0]))
        return context.get_dummy_value()

    return types.void(address, held), emit


def _fields(builder, pointer, kind):
    """Load a record field by field, as constants, so that each is loaded only where it is used."""
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer, typ=kind)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    record = kind(ir.Undefined)
    for i, part in enumerate(kind.elements):
        value = _fields(builder, cgutils.gep_inbounds(builder, pointer, 0, i), part)
        record = builder.insert_value(record, value, i)
    return record


@intrinsic
def _get(_, address):
    def emit(context, builder, signature, args):
        pointer = _pointer(context, builder, address, args[0])
        return _fields(builder, pointer, context.get_value_type(address.held))

    return address.held(address), emit


@intrinsic
def _result(_, latest, earlier):
    """Return a kernel's result as a float or, if it has none, the earlier one."""

    def emit(context, builder, signature, args):
        is_void = latest == types.none
        return args[1] if is_void else context.cast(builder, args[0], latest, types.float64)

    return types.float64(latest, types.float64), emit


@intrinsic
def _call_link(_, link, address, thing, result):
    return types.float64(types.int64, types.int64, types.int64, types.float64), emit_call


def _run(address, thing):
    raise NotImplementedError("for kernels only")


@overload(_run, jit_options=INLINED)  # type: ignore[arg-type]
def _compiled_run(address, thing):
    kernel = getattr(import_module(address.kernel[0]), address.kernel[1])
    if address.is_given:
        return lambda address, thing: kernel(thing, *_get(address))
    return lambda address, thing: kernel(*_get(address))


@loop
def _keep(address, held):
    _put(address, held)


@loop_with_gil
def _link(address, thing, result):
    return _result(_run(address, thing), result)


@inline
def run_links(links: int, thing: int) -> float:
    """Run a chain, given its ``__self__``: bytes, with the addresses of each link and its block."""
    (first, size), result = contents(links), 0.0
    for at in range(first, first + size, 16):
        result = _call_link(peek(at, 8), peek(at + 8, 8), thing, result)
        if math.isnan(result):
            break
    return result


@loop_with_gil
def _launch(links, thing):
    return run_links(signed(links), signed(thing))


@loop_with_gil
def _call_back(function):
    release(call(function, function))


def _compiled(kernel: Any, is_given: bool, arguments: Any) -> tuple[int, Any, int]:
    """Return the size of a block for these arguments, a function that fills it, and the link."""
    address = _Address(kernel, is_given, numba.typeof(arguments))
    keep, link = dispatcher_of(_keep), dispatcher_of(_link)
    size = keep.targetctx.get_abi_sizeof(keep.targetctx.get_value_type(address.held))
    link.compile(signature := (address, types.int64, types.float64))
    return size, keep.compile((address, address.held)), entry_of(link.overloads[signature])


class Link:
    """A kernel, or a function in Python, with its arguments. It may be part of several chains.

    One that ``is_given`` takes the chain's argument, as an address, before its own.
    """

    keeps_alive: object  # whatever the arguments hold only the address of

    def __init__(self, step: Step, is_given: bool = False) -> None:
        kernel, arguments = self._step = step
        if not hasattr(kernel, "py_func"):
            self.keeps_alive = lambda _: step[0](*step[1])
            kernel, arguments = _call_back, (id(self.keeps_alive),)
        if (key := (kernel, shape_of(arguments))) not in _COMPILED:
            _COMPILED[key] = _compiled(kernel, is_given, arguments)
        size, keep, entry = _COMPILED[key]
        self._block = np.empty(size // 8 + 1)
        keep(address := self._block.ctypes.data, arguments)
        self.addresses = struct.pack("qq", entry, address)


class _Addresses(bytes):
    links: tuple[Link, ...]  # kept alive


@cache
def _launcher() -> Any:
    launch = dispatcher_of(_launch)
    return launch.compile((_THING, _THING))


def chained(*links: Link) -> Callable[[object], float]:
    """Return a function that runs the links in turn, until one returns NaN.

    Its result is that of the last kernel to return anything.
    """
    addresses = _Addresses(b"".join(link.addresses for link in links))
    addresses.links = links
    return MethodType(_launcher(), addresses)


def bound(step: Step) -> Callable[[], float]:
    """Return a function that runs one kernel."""
    return partial(chained(Link(step)), None)
