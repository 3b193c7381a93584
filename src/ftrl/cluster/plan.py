"""Which worker reads which rows, and when. It depends on the files and the worker count alone."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from ftrl.io.base import FileSize, Shard

Share = list[Shard]

# One worker starts the model, as all of them would otherwise learn the same things first.
FIRST_SHARE, MOST_FIRST_ROWS = 0.1, 50_000
# One worker ends it too, if there is a second look. That is over so many of the last rows at most,
# and it needs the progressive scores of a tenth of them, or of more if they are few.
SECOND_LOOK_ROWS, LAST_SHARE, FEW_ROWS_SHARE, LEAST_LAST_ROWS = 500_000, 0.11, 0.22, 450
# A round adds this share to the rows so far, or rows / SETTLED_ROWS if that is more: a young
# model needs frequent joins, which are cheap while it is small.
LEAST_GROWTH, SETTLED_ROWS = 0.15, 150_000
LEAST_STRIPE_ROWS, MOST_STRIPES = 200_000, 16
SHUFFLED_REGIONS = 64
SAMPLE_ROWS = 4096
PREDICTED_ROWS = 2_000_000  # in one task
_NEAR = 0.05  # of a stripe; a cut this near to the start of a file or row group moves there


def round_ends(rows: float, learned: int) -> list[float]:
    """Return how many rows are done after each round, for a model that has ``learned`` some.

    >>> [round(end / 1e6, 2) for end in round_ends(1e10, 0)]
    [0.05, 0.07, 0.1, 0.16, 0.32, 1.03, 8.07, 442.64, 10000.0]
    """
    ends = [0.0 if learned else min(FIRST_SHARE * rows, MOST_FIRST_ROWS)]
    while ends[-1] < rows:
        so_far = learned + ends[-1]
        growth = max(LEAST_GROWTH, so_far / SETTLED_ROWS)
        step = max(so_far * growth, 200.0)
        longest = step * max(1.5, min(2 * growth, 20.0))  # the last round stretches, to save a join
        ends.append(ends[-1] + step if ends[-1] + longest < rows else rows)
    return ends[1:] if learned else ends


class Files:
    """Files laid end to end, and measured in (estimated) rows."""

    def __init__(self, paths: Sequence[str], sizes: Sequence[FileSize]) -> None:
        self._paths, self._sizes = paths, sizes
        self._starts = list(accumulate((s.length / s.per_row for s in sizes), initial=0.0))
        self.rows = self._starts[-1]
        inside = (
            start + entry / size.per_row
            for start, size in zip(self._starts, sizes, strict=False)
            for entry in size.entries or ()
        )
        self._entries = sorted({*self._starts, *inside})
        self._longest_block = max(
            ((b - a) / s.per_row for s in sizes for a, b in pairwise(s.entries or ())), default=0.0
        )

    def rounds(
        self,
        workers: int,
        learned: int,
        joined_once: bool,
        shuffle: bool,
        looks_again: bool = False,
    ) -> list[list[Share]]:
        """Return the workers' shares in each round, up to any rows of `second_look`."""
        rows = self._second_look_starts[1] if looks_again else self.rows
        ends = [rows] if joined_once else round_ends(rows, learned)
        rounds = []
        for start, stop in pairwise([0.0, *ends]):
            count = workers if joined_once or learned or start else 1
            shares = (self._scattered if shuffle else self._striped)(start, stop, count)
            rounds.append([share for share in shares if share])
        return [shares for shares in rounds if shares]

    def second_look(self, shuffle: bool) -> tuple[Share, Share]:
        """Return the rows of a second look: those that the rounds held, and the rest."""
        deal = self._scattered if shuffle else self._striped
        first, last = self._second_look_starts
        return next(deal(first, last, 1)), next(deal(last, self.rows, 1))

    @property
    def _second_look_starts(self) -> tuple[float, float]:
        rows = min(self.rows, SECOND_LOOK_ROWS)
        last = max(LAST_SHARE * rows, min(FEW_ROWS_SHARE * rows, LEAST_LAST_ROWS))
        return self.rows - rows, self.rows - last

    def sample(self) -> Share:
        """Return a few thousand rows from all over the files."""
        return next(self._scattered(0.0, min(self.rows, SAMPLE_ROWS), 1))

    def whole(self) -> Share:
        return [Shard(path, ((0, math.inf),)) for path in self._paths]

    def in_order(self, workers: int) -> list[Share]:
        """Return the files as consecutive parts, at least one for each worker."""
        most = max(PREDICTED_ROWS, self._longest_block)
        count = workers * max(math.ceil(self.rows / most / workers), 1)
        parts = (self._share([part]) for part in pairwise(self._cuts(0.0, self.rows, count)))
        return [part for part in parts if part]

    def _striped(self, start: float, stop: float, workers: int) -> Iterator[Share]:
        """Deal stripes of rows to the workers in turn, so that each goes from old rows to new."""
        least = max(LEAST_STRIPE_ROWS, self._longest_block / _NEAR / 2)
        each = int(min(max((stop - start) / workers // least, 1), MOST_STRIPES))
        stripes = list(pairwise(self._cuts(start, stop, each * workers)))
        return (self._share(stripes[worker::workers]) for worker in range(workers))

    def _scattered(self, start: float, stop: float, workers: int) -> Iterator[Share]:
        """Give each worker the same part of every region, so that sorted files mix."""
        edges = _even(0.0, self.rows, SHUFFLED_REGIONS)
        for low, high in pairwise(_even(start / self.rows, stop / self.rows, workers)):
            yield self._share([(_mix(a, b, low), _mix(a, b, high)) for a, b in pairwise(edges)])

    def _cuts(self, start: float, stop: float, parts: int) -> list[float]:
        cuts = _even(start, stop, parts)
        for i, cut in enumerate(cuts[1:-1], 1):
            place = bisect_left(self._entries, cut)
            entry = min(self._entries[max(place - 1, 0) : place + 1], key=lambda e: abs(e - cut))
            if abs(entry - cut) <= _NEAR * (stop - start) / parts:
                cuts[i] = entry
        return cuts

    def _share(self, stretches: list[tuple[float, float]]) -> Share:
        ranges: dict[int, list[tuple[int, float]]] = {}
        for start, stop in stretches:
            first = bisect_right(self._starts, start) - 1
            for file in range(first, bisect_left(self._starts, stop)):
                origin, per_row = self._starts[file], self._sizes[file].per_row
                low = round(max(start - origin, 0.0) * per_row)
                to_the_end = stop >= self._starts[file + 1]
                high = math.inf if to_the_end else round((stop - origin) * per_row)
                if low < high:
                    ranges.setdefault(file, []).append((low, high))
        return [Shard(self._paths[file], tuple(own)) for file, own in ranges.items()]


def _mix(start: float, stop: float, share: float) -> float:
    return stop if share == 1 else start + (stop - start) * share


def _even(start: float, stop: float, parts: int) -> list[float]:
    return [_mix(start, stop, i / parts) for i in range(parts + 1)]
