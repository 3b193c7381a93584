"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """Return ``array`` if it has ``length`` rows, or else a roomier copy padded with zeros."""
    if length <= len(array):
        return array
    # Zeros that are never touched take no memory, so a large array can be spared some copying.
    factor = 8 if 1 << 17 < len(array) <= 1 << 21 and array[0].nbytes <= 64 else 3
    larger = np.zeros((max(length, factor * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
