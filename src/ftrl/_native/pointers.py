# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Calls from a kernel to a function that it is given by address.

The caller is compiled and cached once, whichever functions it is given later.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import cgutils

from ftrl._native.arrays import Bytes
from ftrl._native.compile import kernel, loop
from ftrl._native.intrinsics import intrinsic

Rewriter = Callable[[Bytes, Bytes], int]  # reads some bytes, writes others, and says how many
_BYTES = types.Array(types.uint8, 1, "C")
_REWRITER = types.int64(_BYTES, _BYTES)


@cache
def _compiled(function: Rewriter) -> Any:
    is_ours = function.__module__.startswith("ftrl.")  # the cache cannot see edits to other code
    made: Any = loop(function) if is_ours else kernel(function, cache=False, boundscheck=True)
    made.compile(_REWRITER)
    return made.overloads[_REWRITER.args]


def entry_of(compiled: Any) -> int:
    """Return the address of one of a kernel's overloads."""
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def address_of(function: Rewriter) -> int:
    """Compile a function, and return the address that `rewrite` takes."""
    return entry_of(_compiled(function))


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
    return types.int64(types.int64, _BYTES, _BYTES), emit_call
