"""`ftrl.diff`: was it the data or the settings?

Write x_ij for the prediction of a model trained on the data of model i with the settings of model
j. The Shapley split of ``x_11 - x_00`` gives each cause the mean of its effects under the two
values of the other.
"""

import contextlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.errors import FtrlError
from ftrl.explaining.comparison import Comparison, rereadable
from ftrl.explaining.explanation import class_number
from ftrl.explaining.options import OptionSet, changed, options_of, retrained, retuned, steps
from ftrl.explaining.replay import Replay
from ftrl.explaining.results import ColumnChange, Diff, SettingChange
from ftrl.explaining.training_data import (
    TrainingData,
    identity,
    is_assembled,
    trained,
    training_data_of,
)
from ftrl.io.opening import parts_of
from ftrl.io.output import refuse_overwriting, table_output
from ftrl.io.threads import thread_count
from ftrl.io.writer import Column, Writer, after_ids
from ftrl.learners.abilities import Solves
from ftrl.maths.formulas import shapley
from ftrl.model.core import Core
from ftrl.model.data import Path
from ftrl.model.feeding.feed import Fed
from ftrl.model.history import paths_in
from ftrl.model.model import Model
from ftrl.model.scoring import class_column
from ftrl.model.training.observers import Progress
from ftrl.options import names_of, refuse_idle

PARTS = ("old", "new", "data", "settings", "interaction")
FREE_ROWS = 500_000  # so many rows are learned again, unasked, to tell the settings apart


def diff(
    old: Model | Path,
    new: Model | Path,
    data: Any,
    *,
    output: Path | None = None,
    old_data: Any = None,
    new_data: Any = None,
    of_class: Any = None,
    by_setting: bool | None = None,
    id: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Diff:
    """Split the change in each row's prediction between the models' data and their settings.

    Where both changed, each model's data is learned again with the other's settings; ``old_data``
    and ``new_data`` say where it is, if the models do not know. Telling several changed settings
    apart takes more such runs, which large models make only with ``by_setting``. The rows also go
    to the file ``output``. The other options are those of `Model.predict`.
    """
    given = [old, new, *(part for d in (data, old_data, new_data) for part in parts_of(d))]
    before, after = trained(old), trained(new)
    given += paths_in([*before.history, *after.history])
    refuse_overwriting([output], given)
    if not output:
        refuse_idle("unless the rows are written, with -o", id=id)
    if before.labels.loss.many_classes != after.labels.loss.many_classes:
        raise FtrlError("only one of the models has many classes, so they cannot be compared")
    chosen = None if of_class is None else class_number(after, of_class)
    options |= {"threads": thread_count(threads)}
    with (
        before.frozen(),
        after.frozen(),
        rereadable(data) as data,
        table_output(output) if output else contextlib.nullcontext() as writer,
    ):
        crossing = _Crossing(
            before, after, (old_data, new_data), Replay(options["threads"], progress)
        )
        method, models = crossing.models()
        comparison = Comparison(after, data, chosen, options)
        ids = names_of(id or after.schema.named("id")) if writer else ()
        corners = comparison.read(models, ids, partial(_write, writer, after) if writer else None)
        if writer and writer.names is None:
            writer.write({name: [] for name in (*ids, *PARTS)})
        result = Diff(*_parts(corners), method=method)
        result.changes = crossing.changes(corners, comparison.predictions, by_setting)
        if len(result.data):
            result.columns = _by_column(models, comparison, ~np.isnan(result.data))
    if after.labels.loss.many_classes:
        result.classes = np.array(after.classes, object)[comparison.outputs]
    result.notes = crossing.notes + comparison.notes
    if before.labels.loss.two_classes and before.classes[:1] != after.classes[:1]:
        result.notes.append("The models may predict different labels. Check their --positive.")
    return result


class _Crossing:
    """Makes the two models that mix old and new: one's data with the other's settings."""

    def __init__(self, old: Core, new: Core, given: tuple[Any, Any], replay: Replay) -> None:
        self._models, self._given, self._replay = (old, new), given, replay
        self._same_data = identity(old) is not None and identity(old) == identity(new)
        self._options = options_of(old, new, self._same_data)
        self._changed = changed(*self._options)
        self._data = cache(self._find_data)
        self.notes: list[str] = []

    def _find_data(self, side: int) -> TrainingData:
        model, name = self._models[side], ("old", "new")[side]
        data = training_data_of(model, self._given[side], f"--{name}-data", f"the {name} model")
        if is_assembled(model):
            self.notes.append(f"The {name} model's data is taken as given, and learned in one run.")
        else:
            self._replay.verified(model, data)
        return data

    def _trained(self, side: int, chosen: OptionSet) -> Core:
        return retrained(chosen, self._models[side], self._data(side), self._replay)

    def models(self) -> tuple[str, list[Core]]:
        """Return how they were found, and the models x_00, x_01, x_10 and x_11."""
        (old, new), both = self._models, self._options
        if not self._changed:
            return "same settings", [old, old, new, new]
        if self._same_data:
            return "same data", [old, new, old, new]
        before, after = old.settings.learner, new.settings.learner
        if (
            isinstance(before, Solves)
            and isinstance(after, Solves)
            and set(self._changed) <= set(after.free_options)
        ):
            return "closed form", [old, retuned(old, after), retuned(new, before), new]
        jobs = [  # each side is found now, so that a missing one stops the work before it starts
            partial(retrained, both[1 - side], model, self._data(side))
            for side, model in enumerate(self._models)
        ]
        return "replay", [old, *self._replay.both(*jobs), new]

    def changes(
        self, corners: list[Array], predictions: Callable[[Core], Array], wanted: bool | None
    ) -> list[SettingChange]:
        """Change the settings one after another, on both models' data, and size each step."""
        (old, new), sides = self._options, (1,) if self._same_data else (0, 1)
        path = list(steps(old, new))
        cost = (len(path) - 1) * sum(self._models[side].rows for side in sides)
        effects: list[float | None] = [None] * len(path)
        if cost > 0 and not (cost <= FREE_ROWS if wanted is None else wanted):
            self.notes.append("To tell the settings apart, give --by-setting. It takes more runs.")
        else:
            try:
                last = sum(corners[2 * side] for side in sides)
                for number, (_, chosen) in enumerate(path):
                    here = sum(
                        corners[2 * side + 1]
                        if number == len(path) - 1
                        else predictions(self._trained(side, chosen))
                        for side in sides
                    )
                    effects[number], last = _mean_size((here - last) / len(sides)), here
            except FtrlError as error:
                if wanted:
                    raise
                effects = [None] * len(path)
                self.notes.append(f"The settings are not told apart: {error}.")

        def shown(chosen: OptionSet, names: list[str]) -> Any:
            return chosen[names[0]] if len(names) == 1 else {name: chosen[name] for name in names}

        return [
            SettingChange(", ".join(names), shown(old, names), shown(new, names), effect)
            for (names, _), effect in zip(path, effects, strict=True)
        ]


def _mean_size(values: Any) -> float:
    known = np.abs(values[~np.isnan(values)])
    return float(known.mean()) if len(known) else 0.0


def _write(writer: Writer, new: Core, fed: Fed, outputs: Ints, corners: list[Array]) -> None:
    columns: dict[str, Column] = {}
    parts = _parts(corners)
    if new.labels.loss.many_classes:
        columns["class"] = class_column(new.classes, outputs, np.isnan(parts[0]))
    columns |= zip(PARTS, parts, strict=True)
    writer.write(after_ids(fed.ids, columns))


def _parts(corners: list[Array]) -> tuple[Array, Array, Array, Array, Array]:
    """Return `PARTS`. A row that any model skipped has none."""
    data, settings, interaction = shapley(*corners)
    old, new = (np.where(np.isnan(data), np.nan, corners[corner]) for corner in (0, 3))
    return old, new, data, settings, interaction


def _by_column(models: list[Core], comparison: Comparison, scored: Flags) -> list[ColumnChange]:
    """Split the change in each column's part of the score, as the prediction's was split."""
    parts = {model: comparison.column_parts(model) for model in dict.fromkeys(models)}
    scored, changes = scored[comparison.sampled], []
    absent = np.zeros(1, np.int64), np.zeros(1)
    for name in sorted({name for found in parts.values() for name in found}):
        corners: Any = (
            np.bincount(rows, values, len(scored))[scored]
            for rows, values in (parts[model].get(name, absent) for model in models)
        )
        changes.append(ColumnChange(name, *map(_mean_size, shapley(*corners)[:2])))
    return sorted(changes, key=lambda change: -change.data - change.settings)
