"""Why a chain of kernels has left some dicts unread."""

import math

from ftrl._native.arrays import Ints
from ftrl._native.compile import inline
from ftrl.io.records.scan import NO_ROOM, READ

UNUSUAL = NO_ROOM - 1  # a row for the batch path


@inline
def outcome(status: Ints, found: int) -> float:
    """Note `READ`, `NO_ROOM` or `UNUSUAL`. Return what ends the chain, unless it is the first."""
    status[0] = found
    return 0.0 if found == READ else math.nan
