# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Calls from a kernel to a function that it is given by address.

The caller is compiled and cached once, whichever functions it is given later.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl._native.compile import dispatcher_of, kernel, loop
from ftrl._native.deferred import cgutils, intrinsic, types
from ftrl._native.loading import loaded_address

Rewriter = Callable[[Bytes, Bytes], int]  # reads some bytes, writes others, and says how many
_COMPILED: list[object] = []  # their code lasts as long as they do


def entry_of(compiled: Any) -> int:
    """Return the address of one of a kernel's overloads."""
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@cache
def address_of(function: Rewriter) -> int:
    """Compile a function, and return the address that `rewrite` takes."""
    is_ours = function.__module__.startswith("ftrl.")  # the cache cannot see edits to other code
    if is_ours and (address := loaded_address(function, (np.zeros(1, np.uint8),) * 2)):
        return address
    made = loop(function) if is_ours else kernel(function, cache=False, boundscheck=True)
    _COMPILED.append(dispatcher := dispatcher_of(made))
    dispatcher.compile(arguments := (types.uint8[::1],) * 2)
    return entry_of(dispatcher.overloads[arguments])


def emit_call(context, builder, signature, args):
    """Call the function whose address is the first argument, with the other arguments."""
    convention, shape = context.call_conv, (signature.return_type, signature.args[1:])
    function = builder.inttoptr(args[0], convention.get_function_type(*shape).as_pointer())
    status, result = convention.call_function(builder, function, *shape, args[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


@intrinsic
def rewrite(_, address, source, target):
    """``function(source, target)``, for the function at an address."""
    return types.int64(types.int64, types.uint8[::1], types.uint8[::1]), emit_call
