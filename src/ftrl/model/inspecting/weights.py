"""A model's weights by name, and the table of them from which another program can score rows."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.features import views
from ftrl.io.output import table_output
from ftrl.learners.base import NO_FLOOR
from ftrl.model.core import Core
from ftrl.model.data import Path

_AT_ONCE = 100_000
_RULES = "low", "high", "if_missing", "scale", "low_code", "high_code"


def _tokens(view: str, numbers: Array) -> Ints:
    """Return the token that a view gives each number."""
    plan = views.plan_of(np.array([[0, *views.VIEWS[view], 0]]), 1, 1, np.zeros(1, np.int64), 1)
    cells = numbers.view(np.int64).reshape(-1, 1)
    tokens, spans = np.zeros((2, len(numbers)), np.int64)
    views.apply_views(cells, 0 * cells, plan, tokens, np.ones(len(numbers)), spans)
    return np.asarray(tokens)


class Weights:
    """The linear part, in the columns' own units. A place is a slot, or past those a cross."""

    def __init__(self, core: Core) -> None:
        self._core, self._parts = core, core.state.score_parts(core.vocabulary.owners)
        self.values = self._parts.raw_weights(self._muted())
        self.values[:1] += core.settings.shift

    def _muted(self) -> Ints:
        """Return the slots that never count in a score."""
        core, vocabulary = self._core, self._core.vocabulary
        found: list[Ints] = [np.flatnonzero(core.retired() if core.schema.changed else [])]
        for number, (_, levels) in self._parts.mutings.items():
            group = vocabulary.groups[number]
            numbers = np.where(levels == views.ALMOST_ZERO, 0.0, levels)[~np.isnan(levels)]
            tokens = _tokens(group.view, numbers)
            found.append(vocabulary.slots_of(group, tokens))
        slots = np.concatenate(found)
        return slots[slots >= 0]

    def alarms(self) -> list[str]:
        """Say what the model predicts that its weights do not."""
        found = ["The weights give only the median of this model's quantiles."]
        found *= bool(self._core.settings.levels)
        if correction := self._parts.correction:
            kinds = ["trees"] * bool(correction.trees) + ["factors"] * bool(correction.products)
            found.append(
                f"The weights leave out this model's {' and '.join(kinds) or 'second look'}, so a "
                "scorer built from them will not give its predictions. For the whole model, export "
                "to a name that ends in .onnx. For a model that has only weights, train with "
                "--passes 1."
            )
        return found

    def nonzero(self, top: int | None = None) -> Ints:
        """Return the places of the weights that are not zero, or of the ``top`` ones in size."""
        sizes = np.abs(self.values).max(axis=1)
        places = np.flatnonzero(sizes)
        if top is None:
            return places
        if 0 < top < len(places):
            places = places[sizes[places] >= np.partition(sizes[places], -top)[-top]]
        return places[np.argsort(-sizes[places], kind="stable")][:top]

    def names(self, places: Ints) -> list[str]:
        return self._core.vocabulary.names_with(places, self._parts.pairs.parents)

    def named(self, top: int | None) -> dict[str, float | list[float]]:
        places = self.nonzero(top)
        values = self.values[places, slice(None) if self._core.labels.loss.many_classes else 0]
        return dict(zip(self.names(places), values.tolist(), strict=True))

    def _rules(self) -> tuple[Ints, Array]:
        """Return the slots whose values need more than their names say, rising, and the rules."""
        ramps, floor = self._parts.ramps, float(self._core.state.floor[0])
        scales = np.where(np.isin(ramps.slots, self._parts.pairs.parents), ramps.slopes, np.nan)
        blocks = [np.c_[ramps.slots, ramps.lows, ramps.highs, ramps.centres, scales, ramps.codes]]
        for cuts, slots in self._parts.binnings.values():
            edges = np.r_[np.nan, cuts[1:], np.nan]
            blocks.append(np.c_[slots, edges[:-1], edges[1:], np.full((len(slots), 4), np.nan)])
        if floor > NO_FLOOR and self._core.settings.intercept:
            blocks.append(np.array([[0, floor, *[np.nan] * 5]]))
        table = np.concatenate(blocks)
        table = table[table[:, 0].argsort()]
        return table[:, 0].astype(np.int64), table[:, 1:]

    def write(self, path: Path) -> int:
        """Write the table, and return how many lines it has."""
        core, (ruled, rules), wanted = (
            self._core,
            self._rules(),
            np.asarray(self.values.any(axis=1)),
        )
        crossed = self._parts.pairs.parents[wanted[len(core.vocabulary) :]]
        wanted[ruled[np.isin(ruled, crossed)]] = True  # a cross needs the rules of its two sides
        places, shown = np.flatnonzero(wanted), np.flatnonzero(~np.isnan(rules).all(axis=0))
        rules, headings = np.vstack([rules, np.full(len(_RULES), np.nan)]), ["weight"]
        if core.labels.loss.many_classes:
            headings = [f"weight({name})" for name in core.labels.classes[: core.state.outputs]]
        with table_output(path) as writer:
            for start in range(0, max(len(places), 1), _AT_ONCE):
                own = places[start : start + _AT_ONCE]
                lines = np.where(np.isin(own, ruled), ruled.searchsorted(own), len(ruled))
                weights = dict(zip(headings, self.values[own].T.copy(), strict=True))
                more = {_RULES[rule]: rules[lines, rule] for rule in shown.tolist()}
                writer.write({"name": self.names(own), **weights, **more})
        return len(places)
