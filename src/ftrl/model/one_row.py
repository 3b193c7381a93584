"""The kernels of the batch path, run on one row in buffers that are made once."""

import struct
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ftrl.binding import bound
from ftrl.compile import kernel
from ftrl.data.batches import UNGROUPED, Group
from ftrl.data.cells import AS_CATEGORY, AS_MIXED, AS_NUMBER, AS_TEXT, convert_cells
from ftrl.data.combining import empty_arrays
from ftrl.data.crosses import fill_crosses, pair_table
from ftrl.data.indexing import AHEAD, LEARN, LOOK, SIZE, index_rows
from ftrl.data.limits import LARGEST_NUMBER
from ftrl.data.numbers import PLAIN
from ftrl.data.schema import Plan
from ftrl.data.text import PADDING, ends, next_stop, span, trimmed
from ftrl.data.tokens import MISSING, cell_token, word_token
from ftrl.data.views import apply_views
from ftrl.intrinsics import bits_to_float
from ftrl.sparse.learner import Batch

if TYPE_CHECKING:
    from ftrl.model.model import Model

UNUSUAL = -1
TEXT_ROOM = 1 << 16
_MORE_SLOTS = 4096


@partial(kernel, _nrt=False, forceinline=True)  # its many arguments are never copied
def _index_row(
    size: int, written: int, extras: int, cut: Any, features: Any, cross: Any, index: Any
) -> int:
    """Index the row whose cells are in ``text``, between zero bytes. Return the slots now in use.

    The first ``written`` columns come as text, and the rest are already floats in ``cells``.
    The text of ``extras`` more features follows; their groups and values are in place.
    """
    text, spans, fields, modes, cells, faults, steps, has_words = cut
    members, tokens, values, names = features
    starts, skipped, pairs, latest, earlier, crossed = cross
    store, numbers, treatment, (homes, owners, seen, unknown), target = index
    text[size] = 0
    start, block, pending = 0, -64, 0
    for i in range(written + extras):
        if start > size:
            return UNUSUAL
        end, block, pending = next_stop(text, block, pending, (0,))
        spans[0, i], start = span(start, end), end + 1
    convert_cells(text, spans, fields[:written], modes, PLAIN, cells, faults)
    bad = faults[0] >= 0 or (start <= size and size > 0)  # the latter: a value holds a zero byte
    for column in range(written, len(fields)):
        bad |= abs(bits_to_float(cells[0, column])) > LARGEST_NUMBER
    if bad:
        return UNUSUAL
    apply_views(cells, spans, steps, tokens, values, names)
    count = len(steps)
    for i in range(extras):
        at, packed = len(steps) + i, spans[0, written + i]
        start, end = ends(packed)
        if has_words[members[at]]:
            token = word_token(text, start, end)
        else:
            start, end = trimmed(text, start, end)
            token = cell_token(text, start, end, PLAIN)
            if token == MISSING:
                continue
        members[count], tokens[count], values[count] = members[at], token, values[at]
        names[count], count = packed, count + 1
    starts[1] = count
    if len(pairs):
        for group in range(len(latest)):
            latest[group] = -1
        starts[1] = fill_crosses(starts, skipped, pairs, latest, earlier, features, crossed)
        features = crossed
    seen = seen[: len(seen) if extras or has_words[-1] else 0]
    for i in range(len(seen)):
        seen[i] = -1
    work = homes, owners, seen, unknown
    done = index_rows(store, numbers, starts, features, text, treatment, 0, work, target)
    return int(store[5][SIZE]) if done else UNUSUAL


class OneRow:
    """Room for one row of a model, with up to ``extras`` features besides those of its columns.

    Fill ``text`` (and call ``put_numbers``), call ``look`` or ``add`` as `_index_row` describes,
    set ``label`` and ``weight``, and call ``step``. The score is then in ``scores``.
    """

    def __init__(self, model: "Model", extras: int) -> None:
        self.model, self.extras = model, extras
        plan, vocabulary = Plan(model.schema), model.vocabulary
        groups = list(vocabulary.groups)
        # Categories come first, because only they need to travel as text.
        order = [i for i, column in enumerate(plan.wanted) if column.mode != AS_TEXT]
        order.sort(key=lambda i: plan.wanted[i].mode not in (AS_CATEGORY, AS_MIXED))
        self.columns = [plan.wanted[i] for i in order]
        self.texts = [column.name for column in plan.wanted if column.mode == AS_TEXT]
        self.categories = sum(column.mode in (AS_CATEGORY, AS_MIXED) for column in self.columns)
        self.width = len(plan.steps)
        self.groups = {group: number for number, group in enumerate(groups)}
        needed = [*plan.groups, *(Group(name, "words") for name in self.texts)]
        pairs = pair_table(groups, model.crosses)
        pairs[:, 2] = vocabulary.numbers(model.crosses, False)[pairs[:, 2] - len(groups)]
        has_words = np.array([*(g == UNGROUPED or g.view == "words" for g in groups), False])
        self.usable = set(needed) <= set(groups) and not has_words[pairs[:, :2]].any()
        has_words[-1] = UNGROUPED in plan.groups  # then even a plain row may repeat a shared slot

        self.text = bytearray(TEXT_ROOM + PADDING)
        cells, steps = np.zeros((1, len(order)), np.int64), plan.steps.copy()
        places = np.zeros(len(plan.wanted), np.int64)
        places[order] = np.arange(len(order))
        steps[:, :2] = places[steps[:, :2]]
        pack = struct.Struct(f"{len(order) - self.categories}d").pack_into
        self.put_numbers = partial(pack, cells.view(np.uint8).reshape(-1).data, 8 * self.categories)
        modes = [column.mode for column in self.columns[: self.categories]]
        self._cut = (
            np.frombuffer(self.text, np.uint8),
            np.zeros((1, len(order) + extras), np.int64),
            np.arange(len(order)),
            np.array(modes + [AS_NUMBER] * (len(order) - len(modes)), np.int64),
            *(cells, np.zeros(1, np.int64), steps, has_words),
        )
        self._longest = longest = self.width + extras + len(pairs) + 1
        self._features = self.members, _, self.values, _ = empty_arrays(longest)
        self.members[: self.width], self.values[:] = vocabulary.numbers(plan.groups, False), 1.0
        chains = np.zeros(len(groups) + 1, np.int64), np.zeros(longest, np.int64)
        self._cross = (
            np.zeros(2, np.int64),
            np.zeros(1, bool),
            pairs,
            *chains,
            empty_arrays(longest),
        )
        slots, owners = np.zeros((2, longest), np.uint32)
        self._target = np.zeros(2, np.int64), slots, owners, np.zeros(longest)
        self._batch = Batch(*self._target, np.zeros(1), np.ones(1), np.zeros(1))
        self.label: Any = self._batch.labels.data
        self.weight: Any = self._batch.weights.data
        self.scores = np.zeros((1, model.state.outputs))
        self.make_room()

    def make_room(self) -> None:
        """Let the model grow. Call it again once ``add`` returns more than ``room``."""
        model, vocabulary, longest = self.model, self.model.vocabulary, self._longest
        groups, self.room = len(vocabulary.groups) + 1, len(vocabulary) + _MORE_SLOTS
        store = vocabulary.store(_MORE_SLOTS + 2 * longest)
        seen = np.zeros(1 << (2 * longest).bit_length(), np.int32)
        work = *np.zeros((2, longest + AHEAD), np.uint32), seen, np.zeros(groups, np.int64)

        def indexer(treatment: int) -> Callable[[int, int, int], int]:
            index = store, np.arange(groups), np.full(1, treatment, np.int8), work, self._target
            return bound(_index_row, (self._cut, self._features, self._cross, index), integers=True)

        self.look, self.add = indexer(LOOK), indexer(LEARN)
        model.state.make_room(self.room + longest, vocabulary.groups, model.state.outputs)
        self.step = bound(*model.state.bind(self._batch, self.scores, longest))
