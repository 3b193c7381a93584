"""Streams of losses, cut into runs that fit the processor's cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.games.losses import Linear, LossArrays, RoundLoss
from ftrl.games.losses.runs import LossRun, as_loss, group_one, grouped


def require_dimension(group: LossRun, dim: int, first_round: int) -> None:
    if isinstance(group, LossArrays) and group.rows.shape[1] != dim:
        got = group.rows.shape[1]
        raise FtrlError(f"round {first_round}: the loss has dimension {got}, the learner {dim}")


def chunk_size(numbers_per_round: int) -> int:
    """Enough rounds to hide Python's cost, and few enough to stay in the processor's cache."""
    return max(8, min(4096, 2**18 // numbers_per_round))


def chunks(stream: Any, dim: int) -> Iterator[LossRun]:
    """Cut an array, batch or list into groups. An empty stream gives one empty group."""
    if not len(stream):
        yield Linear.rows(np.empty((0, dim)))
    is_array = isinstance(stream, np.ndarray) and stream.dtype != object
    size = chunk_size(dim if is_array or isinstance(stream, LossArrays) else dim * dim // 4 + 1)
    for start in range(0, len(stream), size):
        try:
            if isinstance(stream, LossArrays):
                groups = [stream.part(start, start + size)]
            elif is_array:
                groups = [Linear.rows(stream[start : start + size])]
            else:
                groups = list(grouped(map(as_loss, stream[start : start + size])))  # type: ignore[arg-type]
        except FtrlError:
            if is_array and stream.ndim != 2:
                raise FtrlError(f"gradients must be (rounds, {dim}), got {stream.shape}") from None
            for t in range(start, min(start + size, len(stream))):
                checked_loss(stream[t], dim, t + 1)
            raise
        yield from groups


def checked_loss(item: Any, dim: int, round: int) -> RoundLoss:
    try:
        loss = as_loss(item)
    except FtrlError as error:
        raise FtrlError(f"round {round}: {error}") from None
    require_dimension(group_one(loss), dim, round)
    return loss
