"""The array types in signatures, and ways to grow and align arrays."""

import math
import mmap
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
_MOST_SHARED = 1 << 21  # entries


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """Return ``array`` if it has ``length`` rows, or else a roomier copy padded with zeros."""
    if length <= len(array):
        return array
    # Zeros that are never touched take no memory, so a large array can be spared some copying.
    least = 1 << 22 if len(array) > 1 << 17 and array[0].nbytes <= 64 else 0
    shape = max(length, 3 * len(array), least), *array.shape[1:]
    is_state = array.ndim == 3 and array.dtype == float  # a slot should not straddle cache lines
    larger = aligned_zeros(*shape) if is_state else np.zeros(shape, array.dtype)
    larger[: len(array)] = array
    return larger


def room_for(outputs: int, begun: bool) -> int:
    """Return how many outputs to allocate.

    Once learning has begun classes come one at a time, so some spare ones save copying.
    """
    return outputs + outputs // 4 * begun


def with_outputs(state: Array, slots: int, outputs: int) -> Array:
    """Return a (slots, outputs, figures) state with more outputs. Only ``slots`` are in use.

    The result may be a view, which leaves room for more.
    """
    roomy = with_spare_outputs(state)
    if outputs > roomy.shape[1]:
        roomy = np.zeros((len(state), room_for(outputs, slots > 0), state.shape[2]))
        roomy[:slots, : state.shape[1]] = state[:slots]
    return roomy[:, :outputs]


def with_spare_outputs(state: Any) -> Array:
    """Return a state in C order, as kernels take it, with the room that `with_outputs` left."""
    roomy: Array = state if state.flags.c_contiguous else state.base[: len(state)]
    return roomy


def aligned_zeros(*shape: int) -> Array:
    """Return zeros that start on a cache line; a load across two lines costs double."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data // 8 % 8
    return memory[start : start + size].reshape(shape)


def aligned_copy(array: Array) -> Array:
    """Return a copy that starts on a cache line."""
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


def with_first_axis_last(array: Array) -> tuple[Array, Array]:
    """Return an array, and a view of it that is C-ordered with the first axis moved last.

    It is copied unless its memory is in that order already.
    """
    others = range(array.ndim - 1)
    moved = np.ascontiguousarray(array.transpose(*(axis + 1 for axis in others), 0))
    return moved.transpose(array.ndim - 1, *others), moved


def untouched_zeros(*shape: int) -> Array:
    """Return zeros that take no time and no memory until they are used."""
    return np.frombuffer(mmap.mmap(-1, 8 * math.prod(shape), access=mmap.ACCESS_COPY)).reshape(
        shape
    )


@cache
def _ones(bits: int) -> Array:
    return np.ones(1 << bits)


def shared_ones(count: int) -> Array:
    """Return an array of ones that callers must not change.

    Up to a batch's size it is one shared array, which stays in the cache.
    """
    return _ones(count.bit_length())[:count] if count < _MOST_SHARED else np.ones(count)


@lru_cache(4)
def _repeated(row: bytes, times: int) -> Ints:
    return np.tile(np.frombuffer(row, np.uint32), times)


def shared_rows(row: Ints, times: int) -> Ints:
    """Return a row of uint32 so many times over, in an array that callers must not change."""
    if times * len(row) >= _MOST_SHARED:
        return np.tile(row, times)
    return _repeated(row.tobytes(), 1 << (times - 1).bit_length())[: times * len(row)]
