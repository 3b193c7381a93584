"""``--cross auto``: try many crosses at once, and keep those that help.

Each cross is a group with its own strength, so a useless one is soon silent. Each time the rows
double, the least helpful give way to untried ones, and in a long run the budget narrows.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints, grown
from ftrl._native.compile import Step
from ftrl.errors import FtrlError
from ftrl.io.batches import Group
from ftrl.learners.adaptive import binning, moves, pairs
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.amounts import MODE
from ftrl.learners.adaptive.candidates import Pair, candidates, cost
from ftrl.learners.adaptive.engine import Prior
from ftrl.learners.adaptive.pairs import LANES, STOCK, USES, engine_group
from ftrl.learners.adaptive.state import AdaptiveState, has_intercept, prior_of
from ftrl.learners.base import Batch, Crossed, Loss, Terms, cap_for
from ftrl.learners.pool import joined

FIRST_REVIEW, SECOND_REVIEW = 64, 2048  # rows; after that, a review comes each time they double
WIDE_ROWS, NARROWEST = 16_384, 64  # the budget of crosses in a row halves from LANES to NARROWEST
MOST_FEATURES = 2_000_000
STRENGTH_PER_CROSS = 1.0
_ROOM = 1 << 17  # features that are crossed and learned at a time


def budget(rows: int) -> int:
    """Return how many crossed features a row may have, from a review after so many rows."""
    return max(NARROWEST, min(LANES, LANES * WIDE_ROWS // rows))


def next_review(rows: int) -> int:
    return FIRST_REVIEW if rows < FIRST_REVIEW else max(SECOND_REVIEW, 1 << rows.bit_length())


class CrossingState(AdaptiveState):
    """An adaptive state that makes crosses of its own.

    They depend on what has been learned, and may be dropped again, so they are not in the
    vocabulary. The engine's slots are numbered apart, and ``homes`` has those of the vocabulary.
    """

    def __init__(self, loss: Loss, ahead: float, sparsity: float, tames: bool = True) -> None:
        super().__init__(loss, ahead, sparsity, tames)
        self.homes: Ints = np.zeros(0, np.int64)  # the engine's slot plus 1, or 0
        self.keys: Ints = np.zeros(0, np.int64)  # by the engine's slot: its parents, or 0
        self.owners: Ints = np.zeros(0, np.int64)  # by the engine's slot: its group
        self.counts: Ints = np.zeros((0, 2), np.int64)
        self.lanes: Ints = np.zeros((LANES, 3), np.int64)
        self.tried: list[Pair] = []
        self._groups: Sequence[Group] = []
        self._table: Ints | None = None

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        if new := [prior_of(group) for group in groups[len(self.counts) :]]:
            idle = [] if len(self.counts) else [Prior(1.0)] * LANES
            self.engine.add_groups([new[0], *idle, *new[1:]])
            self.counts = np.pad(self.counts, [(0, len(new)), (0, 0)])
        self._groups, self.homes = groups[: len(self.counts)], grown(self.homes, slots)
        self.scaler.make_room(slots, groups)
        self.engine.make_room(0, outputs)
        self.outputs = len(self.engine.totals)

    def learn(self, batch: Batch) -> Array:
        out = np.empty((batch.rows, self.outputs))
        self._learn_into(batch, out)
        return out

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        return self._learn_into, (batch, out)

    def _learn_into(self, batch: Batch, out: Array) -> None:
        engine, row = self.engine, 0
        learned = engine.rows + np.cumsum(~np.isnan(batch.labels) & (batch.weights > 0))
        while row < batch.rows:
            review = next_review(engine.rows)
            stop = min(int(learned.searchsorted(review)) + 1, batch.rows)
            part = self.scaler.scaled(batch.part(row, stop), engine.shared)
            if not np.isnan(part.labels).all():
                self._house_bins(part)
            while row < stop:
                crossed = self.crossed_rows(part)
                self._renumber_moves(crossed)
                scores = out[row : row + crossed.rows]
                engine.driver.run(*self._arguments(crossed, scores, crossed.longest))
                part, row = part.part(crossed.rows, part.rows), row + crossed.rows
            if engine.rows == review and not engine.shared[at.REPEATS]:
                self._review()

    def _house_bins(self, rows: Batch) -> None:
        """Give every bin a slot in the engine, since evidence may move there before any row."""
        engine, views = self.engine, self.scaler.bins.views[:, : binning.FINER].astype(np.int64)
        for group in np.flatnonzero(views[:, binning.FIRST_SLOT]):
            first, size = views[group, [binning.FIRST_SLOT, binning.SIZE]].tolist()
            if not self.homes[first + size]:
                if not engine.slots and 0 in rows.groups[rows.starts[0] : rows.starts[-1]]:
                    engine.slots = self.homes[0] = 1  # the intercept stays first
                homes = engine.slots + np.arange(size)
                engine.make_room(engine.slots + size, self.outputs)
                self.keys, self.owners = (grown(a, engine.slots) for a in (self.keys, self.owners))
                self.homes[first + 1 : first + size + 1] = homes + 1
                self.keys[homes], self.owners[homes] = 0, engine_group(group)

    def _renumber_moves(self, rows: Batch) -> None:
        """Give the engine's slots to the moves that follow these rows."""
        queued = moves.waiting(self.scaler.moves)
        last = self.engine.rows + np.sum(~np.isnan(rows.labels) & (rows.weights > 0))
        due = queued[: queued[:, moves.AFTER_ROW].searchsorted(last, "right")]
        slots = due[:, moves.SOURCE : moves.TARGET + 1]
        slots[:] = self.homes[slots.astype(np.int64)] - 1

    def crossed_rows(self, batch: Batch) -> Batch:
        """Return the first rows of a scaled batch as the engine sees them: at least one."""
        engine, active = self.engine, np.flatnonzero(self.lanes[:, 0])
        widest = batch.longest + 2 * LANES
        room = max(widest, min(_ROOM, widest * batch.rows))
        self.keys, self.owners = (grown(a, engine.slots + widest) for a in (self.keys, self.owners))
        if self._table is None or len(self._table) < 2 * (engine.slots + widest):
            self._table = np.zeros((2 << (2 * (engine.slots + widest)).bit_length(), 2), np.int64)
            pairs.enter_pairs(self._table, self.keys[: engine.slots])
        store = self.homes, self._table, self.keys, self.owners, self.counts, self.lanes
        scratch = np.zeros((len(self.counts), 2), np.int64), np.empty((2 * LANES, 4), np.int64)
        starts, values = np.zeros(batch.rows + 1, np.int64), np.empty(room)
        slots, groups = np.empty((2, room), np.uint32)
        most = cap_for(MOST_FEATURES, self.outputs)
        quota = most // max(len(active), 1), most - self.crossed_count
        rows, size = pairs.cross_rows(
            tuple(batch),
            store,
            engine.slots,
            quota,
            active,
            scratch,
            (starts, slots, groups, values),
        )
        engine.make_room(size, self.outputs)
        used = slice(starts[rows])
        return Batch(
            starts[: rows + 1], slots[used], groups[used], values[used], *batch.part(0, rows)[4:]
        )

    def _review(self) -> None:
        """Choose the crosses for the next stretch of rows."""
        rows, helps = self.engine.rows, self.engine.figures()["help"]
        binned = np.flatnonzero(self.scaler.bins.views[:, binning.SIZE])
        self.counts[binned, pairs.DISTINCT] = self.scaler.bins.views[binned, binning.USED]
        real = self.scaler.by_group[:, MODE] > 0
        own = helps[engine_group(np.arange(len(self.counts)))]
        tried, allowed = set(self.tried), budget(rows)
        ranked = candidates(self._groups, self.counts, real, own, rows)
        untried = [p for p in ranked if p not in tried and cost(p, self.counts, rows) <= allowed]
        wanted = sum(cost(pair, self.counts, rows) for pair in untried)
        left, dropped = float(allowed), []
        for lane in sorted(np.flatnonzero(self.lanes[:, 0]), key=lambda lane: -helps[lane + 1]):
            price = cost(tuple(self.lanes[lane, :2]), self.counts, rows)
            # The untried may take half of the budget, and a quarter from crosses that help.
            reserved = min(wanted, allowed / (4 if helps[lane + 1] > 0 else 2))
            if left - price >= reserved:
                left -= price
            else:
                dropped.append(lane)
        self._drop(np.array(dropped, np.int64))
        chosen = []
        for pair in untried:
            if (price := cost(pair, self.counts, rows)) <= left:
                left -= price
                chosen.append(pair)
        if chosen:
            lanes = np.flatnonzero(self.lanes[:, 0] == 0)[: len(chosen)]
            self.lanes[lanes, :2], self.tried = chosen, self.tried + chosen
            strength = max(40.0, STRENGTH_PER_CROSS * (allowed - left))
            priors = [Prior(strength * (3 if real[list(pair)].any() else 1)) for pair in chosen]
            self.engine.restart_groups(lanes + 1, priors)

    def _drop(self, lanes: Ints) -> None:
        """Free some lanes and their slots."""
        if not len(lanes):
            return
        engine = self.engine
        keys, owners = self.keys[: engine.slots], self.owners[: engine.slots]
        self._hand_back(lanes, keys, owners)
        kept = ~np.isin(owners, lanes + 1)
        engine.driver.edited(kept)
        self.homes = np.concatenate([[0], np.cumsum(kept)])[self.homes]
        engine.features, engine.slots = engine.features[: engine.slots][kept], int(kept.sum())
        self.keys, self.owners, self._table = keys[kept], owners[kept], None
        self.lanes[lanes] = 0

    def _hand_back(self, lanes: Ints, keys: Ints, owners: Ints) -> None:
        """Give the parents of these crosses what each alone can say of their weights."""
        engine = self.engine
        weights, precisions = engine.decisions(owners), engine.precisions(owners)
        evidence, change = engine.features[: engine.slots, :, at.H], np.zeros_like(weights)
        one_hot = (self.scaler.by_group[:, MODE] == 0) & (self.counts[:, USES] <= engine.rows)
        order = np.argsort(owners, kind="stable")
        for lane, first in zip(lanes, owners[order].searchsorted(lanes + 1), strict=True):
            slots = order[first : first + self.lanes[lane, STOCK]]
            rest = weights[slots]
            for parent, partner in zip(
                pairs.parents(keys[slots]), self.lanes[lane, 1::-1], strict=True
            ):
                if one_hot[partner]:
                    homes, places = np.unique(self.homes[parent] - 1, return_inverse=True)
                    sums, totals = np.zeros((2, len(homes), self.outputs))
                    np.add.at(sums, places, rest * evidence[slots])
                    np.add.at(totals, places, evidence[slots])
                    means = sums / (np.maximum(totals, evidence[homes]) + 1e-9)
                    change[homes] += means
                    rest = rest - means[places]
        features = engine.features[: engine.slots]
        features[..., at.Z] -= change * precisions
        if not engine.live:
            features[..., at.STALE_Z] -= change * (
                precisions - evidence + features[..., at.STALE_H]
            )

    def _all_weights(self) -> Array:
        owners = self.owners[: self.engine.slots]
        return self.engine.weights(owners, has_intercept(owners))

    def weights(self, owners: Ints) -> Array:
        padded = np.concatenate([np.zeros((1, self.outputs)), self._all_weights()])
        return self.in_raw_units(padded[self.homes[: len(owners)]], owners)

    def terms(self, owners: Ints) -> Terms:
        return super().terms(self.owners[: self.engine.slots])

    def term_rows(self, batch: Batch) -> Batch:
        batch, parts = super().term_rows(batch), []
        while batch.rows:
            parts.append(self.crossed_rows(batch))
            batch = batch.part(parts[-1].rows, batch.rows)
        return joined(parts) if parts else batch

    def term_parents(self, terms: Ints) -> Ints:
        slots = np.zeros(self.engine.slots + 1, np.int64)
        slots[self.homes] = np.arange(len(self.homes))
        parents = np.stack(pairs.parents(self.keys[terms]), axis=1)
        return np.where(parents[:, :1] < 0, super().term_parents(slots[terms + 1]), parents)

    def term_groups(self, groups: Sequence[Group]) -> Sequence[Group]:
        lanes = [groups[a]._replace(crossed=groups[b]) for a, b, _ in self.lanes.tolist()]
        return [groups[0], *lanes, *groups[1:]]

    @property
    def crossed_count(self) -> int:
        return int(self.lanes[:, STOCK].sum())

    def crossed(self) -> Crossed:
        slots, lanes = (
            np.flatnonzero(self.keys[: self.engine.slots]),
            np.flatnonzero(self.lanes[:, 0]),
        )
        figures = {name: values[lanes + 1] for name, values in self.engine.figures().items()}
        return Crossed(
            np.stack(pairs.parents(self.keys[slots]), axis=1),
            self._all_weights()[slots],
            self.lanes[lanes, :2],
            {"features": self.lanes[lanes, STOCK], **figures},
        )

    def describe_groups(self, groups: Sequence[Group]) -> dict[str, Array]:
        own = engine_group(np.arange(len(self.counts)))
        return {name: values[own] for name, values in self.engine.figures().items()}

    def merge(self, other: Any, slots: Ints, groups: Ints) -> None:
        raise FtrlError(
            "each model chose its own crosses, so they cannot be merged. Name the crosses"
        )

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        size = self.engine.slots
        return (
            self.engine.saved(size)
            | self.scaler.saved(slots)
            | {
                "homes": self.homes[:slots],
                "keys": self.keys[:size],
                "owners": self.owners[:size].astype(np.int32),
                "counts": self.counts,
                "lanes": self.lanes,
                "tried": np.array(self.tried, np.int64).reshape(-1, 2),
            }
        )

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        def whole(name: str, shape: tuple[int, ...], below: float) -> Ints:
            array = np.require(arrays[name], np.int64, ["C", "W"])
            if array.shape != shape or not ((array >= 0) & (array < below)).all():
                raise ValueError(f"its array {name!r} is wrong")
            return array

        size, groups = len(arrays["keys"]), min(groups, len(arrays["amounts"]))
        self.engine.restore(arrays, size, groups + LANES)
        self.scaler.restore(arrays, slots, groups)
        self.outputs = len(self.engine.totals)
        self.homes = whole("homes", (slots,), size + 1)
        self.keys, self.owners = (
            whole("keys", (size,), np.inf),
            whole("owners", (size,), groups + LANES),
        )
        self.counts, self.lanes = (
            whole("counts", (groups, 2), np.inf),
            whole("lanes", (LANES, 3), np.inf),
        )
        self.tried = [(a, b) for a, b in whole("tried", (len(arrays["tried"]), 2), groups).tolist()]
        if (
            self.lanes[:, :2].max() >= groups
            or np.max(pairs.parents(self.keys), initial=-1) >= slots
        ):
            raise ValueError("a cross has no parents")
