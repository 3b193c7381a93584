"""Files of VW or LIBSVM text."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ftrl.io.base import Jobs, SparseSource
from ftrl.io.batches import UNGROUPED, Features, Group, Origin, RawLabels, Rows
from ftrl.io.cells.text import BAR, HASH, Texts, decode
from ftrl.io.files.lines import Lines, first_lines, read_lines
from ftrl.io.files.streams import TextStream
from ftrl.io.files.text_file import TextFile
from ftrl.io.limits import LARGEST_NUMBER, MOST_NAMESPACES
from ftrl.io.vw import parsing as vw

_FAULTS = {
    vw.BAD_HEAD: "{!r} is not a label or a weight. Start the line with a number, or check --format",
    vw.BAD_VALUE: f"the value in {{!r}} is not a finite number of size {LARGEST_NUMBER:g} or less. "
    "Correct it; in a name, replace ':' with another character",
    vw.BAD_PAIR: "{!r} is not index:value. Correct it, or check --format",
    vw.CROWDED: f"{{!r}} is past the limit of {MOST_NAMESPACES:,} namespaces. "
    "Put a space between '|' and a feature",
}


class SparseText(TextFile, SparseSource):
    """A file whose lines list their own features. The tags of VW rows are their ids."""

    def __init__(self, stream: TextStream, parse: Callable[..., int]) -> None:
        super().__init__(stream)
        self._parse, self._mark = parse, BAR if parse is vw.parse_vw else HASH
        self._tagged = True
        self._tagged = bool(self.sample().ids["tag"].spans.any())

    def sample(self) -> Rows:
        return self._rows(first_lines(self.stream))

    def rows(self) -> Jobs[Rows]:
        return (partial(self._rows, lines) for lines in read_lines(self.stream))

    def _rows(self, lines: Lines) -> Rows:
        text, found = lines.text, vw.find_marks(lines.text, lines.size, self._mark)
        room = _room_for(lines, len(found.stops))
        rows = self._parse(text, lines.size, found, room)
        marks, used = room.marks[:rows], slice(room.starts[rows])
        origin = Origin(self.name, "line", marks[:, vw.LINE] + lines.first)
        origin.refuse(
            marks[:, vw.FAULT] != 0,
            lambda row: _FAULTS[marks[row, vw.FAULT]].format(
                decode(text, marks[row, vw.CULPRIT])[:60]
            ),
        )
        namespaces = Texts(text, room.names[1 : room.names[0, vw.TOKEN] + 1, vw.SPAN]).strings()
        features = Features(
            groups=[UNGROUPED, *map(Group, namespaces)],
            starts=room.starts[: rows + 1],
            members=room.members[used],
            tokens=room.tokens[used],
            values=room.values[used],
            spans=room.spans[used],
            text=text,
            repeats=True,
        )
        labels, weights, offsets = room.heads[:rows].T.copy()
        ids = {"tag": Texts(text, marks[:, vw.TAG].copy())} if self._tagged else {}
        return Rows(origin, features, RawLabels(labels), weights, offsets, ids)


def _room_for(lines: Lines, features: int) -> vw.Parsed:
    names = np.empty((MOST_NAMESPACES + 1, 2), np.int64)
    names[0] = 0
    return vw.Parsed(
        starts=np.zeros(lines.most + 1, np.int64),
        members=np.empty(features, np.uint32),
        tokens=np.empty(features, np.int64),
        values=np.empty(features),
        spans=np.empty(features, np.int64),
        heads=np.empty((lines.most, 3)),
        marks=np.empty((lines.most, 4), np.int64),
        places=np.zeros(vw.NAMESPACE_PLACES, np.uint16),
        names=names,
    )
