"""Formats with one row to a line."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl.io.base import HEAD_ROWS
from ftrl.io.cells.text import LINE_FEED, RETURN, count_bytes, padded
from ftrl.io.files.streams import TextStream


class Lines(NamedTuple):
    """Whole lines in the first ``size`` bytes of a padded buffer."""

    text: Bytes
    size: int
    first: int  # the number of the first line
    most: int  # there are no more lines than this


def first_lines(stream: TextStream) -> Lines:
    """Return the first lines of a stream, without using them up."""
    lines = stream.head.splitlines(keepends=True)
    whole = lines if stream.ended or stream.head.endswith(b"\n") else lines[:-1]
    text = b"".join(line.rstrip(b"\r\n") + b"\n" for line in whole[:HEAD_ROWS])
    return Lines(padded(text), len(text), 1, len(whole) + 1)


def read_lines(stream: TextStream, most: int = 1 << 18) -> Iterator[Lines]:
    """Yield every line of a stream, in batches of at most ``most``."""
    line, old_mac = 1, b"\r" in stream.head and b"\n" not in stream.head
    for block in stream.blocks():
        text = block.text
        if old_mac:
            text[text == RETURN] = LINE_FEED
        end = block.size
        while not block.final and end and text[end - 1] != LINE_FEED:
            start = max(end - 4096, 0)
            end = start + text[start:end].tobytes().rfind(b"\n") + 1
        block.consumed = end
        block.require_utf8(0, stream.name, line)
        count = count_bytes(text, end, (LINE_FEED,))
        cuts: Any = (
            [] if count <= most else (np.flatnonzero(text[:end] == LINE_FEED) + 1)[most - 1 :: most]
        )
        for i, (start, stop) in enumerate(pairwise([0, *cuts, end])):
            if stop > start:
                yield Lines(text[start:], int(stop - start), line + i * most, min(count, most) + 1)
        line += count
