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
    larger = np.zeros((max(length, 3 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
