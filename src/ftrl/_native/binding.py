# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Calls to kernels whose arguments never change, at a tenth of the usual cost.

Numba checks and unpacks every array on every call, which takes longer than a short row does.
Here the arguments are unpacked once into a block of memory, and a call passes only its address.
"""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, overload, register_model, unbox

from ftrl._native.cache import digest
from ftrl._native.compile import Step, inline, loop, loop_with_gil
from ftrl._native.cpython import call, release
from ftrl._native.helpers import INLINED
from ftrl._native.intrinsics import intrinsic, signed

_COMPILED: dict[Any, tuple[int, Any, Any]] = {}


class _Address(types.Integer):
    """The address of kernels' arguments. Its type names the kernels, so calls can be cached."""

    def __init__(self, kernels: list[tuple[str, str]], held: Any) -> None:
        self.kernels, self.held = kernels, held
        source = digest(*(module for module, _ in kernels))
        super().__init__(f"address{kernels}{source}{held}", 64, True)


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


def _run(address, thing):
    raise NotImplementedError("for kernels only")


@overload(_run, jit_options=INLINED)  # type: ignore[arg-type]
def _compiled_run(address, thing):
    first, second, third = (getattr(import_module(m), name) for m, name in address.kernels)

    def run(address, thing):
        if not first(thing, *_get(address)[0]):
            return math.nan
        second(*_get(address)[1])
        return third(*_get(address)[2])

    return run


@loop
def _keep(address, held):
    _put(address, held)


@loop_with_gil
def _launch(address, thing):
    return _run(address, signed(thing))


@loop_with_gil
def _call_back(function):
    release(call(function, function))


def _shape_of(value: Any) -> Any:
    """Return a key that is equal for values of the same Numba type.

    It is far quicker than asking Numba for the type.
    """
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_shape_of, value)) if isinstance(value, tuple) else type(value)


def _compiled(kernels: Any, arguments: Any) -> tuple[int, Any, Any]:
    """Return the size of a block for these arguments, and the functions that fill it and run it."""
    address = _Address([(k.__module__, k.__name__) for k in kernels], numba.typeof(arguments))
    keep: Any = _keep
    launch: Any = _launch
    size = keep.targetctx.get_abi_sizeof(keep.targetctx.get_value_type(address.held))
    return size, keep.compile((address, address.held)), launch.compile((address, _THING))


@inline
def _go_on(_):
    return True


@loop
def _nothing():
    pass


def bound(step: Step) -> Callable[[], Any]:
    """Return a function that runs one kernel."""
    return partial(chained((_go_on, ()), (_nothing, ()), step), None)


def chained(first: Step, second: Step, third: Step) -> Callable[[object], float]:
    """Return a function that hands its argument to ``first``, before that kernel's own.

    If ``first`` returns False, the result is NaN. Otherwise the others run, and ``third`` gives it.
    ``second`` may also be a function in Python.
    """
    function, its_arguments = second

    def in_python(_: object) -> None:
        function(*its_arguments)

    if not hasattr(function, "py_func"):
        second = _call_back, (id(in_python),)
    kernels, arguments = (first[0], second[0], third[0]), (first[1], second[1], third[1])
    if (key := (kernels, _shape_of(arguments))) not in _COMPILED:
        _COMPILED[key] = _compiled(kernels, arguments)
    size, keep, launch = _COMPILED[key]
    block = np.empty(size // 8 + 1)
    keep(block.ctypes.data, arguments)
    chain: Any = partial(launch, block.ctypes.data)
    chain.keeps_alive = block, arguments, in_python
    return chain  # type: ignore[no-any-return]
