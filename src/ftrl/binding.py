# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Calls to a kernel whose arguments never change, at a tenth of the usual cost.

Numba checks and unpacks every array on every call, which takes longer than a short row does.
Here the arguments are unpacked once into a block of memory, and a call passes only its address.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import models, overload, register_model

from ftrl.compile import kernel as _kernel
from ftrl.compile import loop
from ftrl.intrinsics import intrinsic

_NO_COUNTING: Any = {"_nrt": False}


class _Address(types.Integer):
    """The address of a kernel's arguments. Its type names the kernel, so calls can be cached."""

    def __init__(self, kernel: tuple[str, str], held: Any) -> None:
        self.kernel, self.held = kernel, held
        super().__init__(f"address{kernel}{held}", 64, True)


register_model(_Address)(models.IntegerModel)


def _pointer(context, builder, address_type, address):
    return builder.inttoptr(address, context.get_value_type(address_type.held).as_pointer())


@intrinsic
def _put(_, address, held):
    def emit(context, builder, signature, args):
        builder.store(args[1], _pointer(context, builder, address, args[0]))
        return context.get_dummy_value()

    return types.void(address, held), emit


@intrinsic
def _get(_, address):
    def emit(context, builder, signature, args):
        pointer = _pointer(context, builder, address, args[0])
        return builder.load(pointer, typ=context.get_value_type(address.held))

    return address.held(address), emit


def _call(address, varying):
    raise NotImplementedError("for kernels only")


@overload(_call, jit_options=_NO_COUNTING)
def _compiled_call(address, varying):
    module, name = address.kernel
    kernel = getattr(import_module(module), name)
    return lambda address, varying: kernel(*(varying + _get(address)))


def _brief(function):
    return _kernel(function, nogil=False, **_NO_COUNTING)  # releasing the GIL would cost more


@loop
def _keep(address, held):
    _put(address, held)


@_brief
def _launch(address):
    return _call(address, ())


@_brief
def _launch_with(address, first, second, third):
    return _call(address, (first, second, third))


def bound(kernel: Any, arguments: tuple[Any, ...], integers: bool = False) -> Callable[..., Any]:
    """Return ``kernel`` with its last arguments fixed. With ``integers``, three come before them.

    The kernel is a module-level `loop`. Any other function is simply given the arguments.
    """
    if not hasattr(kernel, "py_func"):
        return lambda *first: kernel(*first, *arguments)
    address = _Address((kernel.__module__, kernel.__name__), numba.typeof(arguments))
    context = kernel.targetctx
    block = np.empty(context.get_abi_sizeof(context.get_value_type(address.held)) // 8 + 1)
    launcher: Any = _launch_with if integers else _launch
    keep: Any = _keep
    keep.compile((address, address.held))(block.ctypes.data, arguments)
    call: Any = partial(
        launcher.compile((address, *[types.int64] * 3 * integers)), block.ctypes.data
    )
    call.keeps_alive = block, arguments
    return call  # type: ignore[no-any-return]
