"""`ftrl.diff`: was it the data or the settings?

Write x_ij for the prediction of a model trained on the data of model i with the settings of model
j. The Shapley split of ``x_11 - x_00`` gives each cause the mean of its effects under the two
values of the other.
"""

import contextlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ftrl.arrays import Array, Ints
from ftrl.data.output import Column, CsvWriter, csv_output, refuse_overwriting
from ftrl.data.sources import parts_of
from ftrl.data.text import Texts
from ftrl.data.threads import thread_count
from ftrl.errors import FtrlError
from ftrl.explaining.comparison import Reading, reads_alike, rereadable
from ftrl.explaining.explanation import class_number
from ftrl.explaining.lessons import Course, course_of, identity, is_assembled, trained
from ftrl.explaining.recipes import Recipe, changed, recipes_of, retrained, steps, under_strength
from ftrl.explaining.replay import Replay
from ftrl.explaining.results import ColumnChange, Diff, SettingChange
from ftrl.model.model import Model, Path
from ftrl.model.scoring import id_columns
from ftrl.model.training import Progress

PARTS = ("old", "new", "data", "settings", "interaction")
FREE_ROWS = 500_000  # so many rows are learned again, unasked, to tell the settings apart


def shapley(x00: Array, x01: Array, x10: Array, x11: Array) -> tuple[Array, Array, Array]:
    """Return the parts of the data and of the settings, and their interaction."""
    data, settings = ((x10 - x00) + (x11 - x01)) / 2, ((x01 - x00) + (x11 - x10)) / 2
    return data, settings, (x11 - x01) - (x10 - x00)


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
    to the CSV file ``output``. The other options are those of `Model.predict`.
    """
    given = [old, new, *(part for d in (data, old_data, new_data) for part in parts_of(d))]
    old, new = trained(old), trained(new)
    given += [file["path"] for m in (old, new) for run in m.history for file in run["files"]]
    refuse_overwriting([output], given)
    if (old.labels.loss.name == "softmax") != (new.labels.loss.name == "softmax"):
        raise FtrlError("only one of the models has many classes, so they cannot be compared")
    chosen = None if of_class is None else class_number(new, of_class)
    options |= {"threads": thread_count(threads)}
    with (
        old.frozen(),
        new.frozen(),
        rereadable(data) as data,
        csv_output(output) if output else contextlib.nullcontext() as writer,
    ):
        crossing = _Crossing(old, new, (old_data, new_data), Replay(options["threads"], progress))
        method, models = crossing.models()
        ids = () if not writer else (id,) if isinstance(id, str) else tuple(id) if id else None
        result, outputs, corners = _compare(models, data, chosen, writer, ids, options)

        def predictions(model: Model) -> Array:
            return _of_class(model, new, Reading([model], data, **options).whole()[0], outputs)

        result.changes = crossing.changes(corners, predictions, by_setting)
    result.method, result.notes = method, crossing.notes + result.notes
    if old.labels.loss.two_classes and old.classes[:1] != new.classes[:1]:
        result.notes.append("The models may predict different labels. Check their --positive.")
    return result


class _Crossing:
    """Makes the models that have one's data and the other's settings."""

    def __init__(self, old: Model, new: Model, given: tuple[Any, Any], replay: Replay) -> None:
        self._models, self._given, self._replay = (old, new), given, replay
        self._same_data = identity(old) is not None and identity(old) == identity(new)
        self._recipes = recipes_of(old, new, self._same_data)
        self._changed = changed(*self._recipes)
        self._course = cache(self._find_course)
        self.notes: list[str] = []

    def _find_course(self, side: int) -> Course:
        model, name = self._models[side], ("old", "new")[side]
        course = course_of(model, self._given[side], f"--{name}-data", f"the {name} model")
        if is_assembled(model):
            self.notes.append(f"The {name} model's data is taken as given, and learned in one run.")
        else:
            self._replay.verified(model, course)
        return course

    def _trained(self, side: int, recipe: Recipe) -> Model:
        return retrained(recipe, self._models[side], self._course(side), self._replay)

    def models(self) -> tuple[str, list[Model]]:
        """Return how they were found, and the models x_00, x_01, x_10 and x_11."""
        (old, new), recipes = self._models, self._recipes
        if not self._changed:
            return "same settings", [old, old, new, new]
        if self._same_data:
            return "same data", [old, new, old, new]
        if self._changed == ["strength"]:
            return "closed form", [old, under_strength(old, new), under_strength(new, old), new]
        self._course(0), self._course(1)  # before any long run, find out if both can be made
        return "replay", [old, self._trained(0, recipes[1]), self._trained(1, recipes[0]), new]

    def changes(
        self, corners: list[Array], predictions: Callable[[Model], Array], wanted: bool | None
    ) -> list[SettingChange]:
        """Change the settings one after another, on both models' data, and size each step."""
        (old, new), sides = self._recipes, (1,) if self._same_data else (0, 1)
        path = list(steps(old, new))
        cost = (len(path) - 1) * sum(self._models[side].rows for side in sides)
        effects: list[float | None] = [None] * len(path)
        if cost > 0 and not (cost <= FREE_ROWS if wanted is None else wanted):
            self.notes.append("To tell the settings apart, give --by-setting. It takes more runs.")
        else:
            try:
                last = sum(corners[2 * side] for side in sides)
                for number, (_, recipe) in enumerate(path):
                    here = sum(
                        corners[2 * side + 1]
                        if number == len(path) - 1
                        else predictions(self._trained(side, recipe))
                        for side in sides
                    )
                    effects[number], last = _mean_size((here - last) / len(sides)), here
            except FtrlError as error:
                if wanted:
                    raise
                effects = [None] * len(path)
                self.notes.append(f"The settings are not told apart: {error}.")

        def shown(recipe: Recipe, names: list[str]) -> Any:
            return recipe[names[0]] if len(names) == 1 else {name: recipe[name] for name in names}

        return [
            SettingChange(", ".join(names), shown(old, names), shown(new, names), effect)
            for (names, _), effect in zip(path, effects, strict=True)
        ]


def _mean_size(values: Any) -> float:
    known = np.abs(values[~np.isnan(values)])
    return float(known.mean()) if len(known) else 0.0


def _own_outputs(model: Model, new: Model, outputs: Ints) -> Ints:
    """Translate the new model's class numbers to a model's own; -1 for a class that it lacks."""
    if model.labels.loss.name != "softmax":
        return outputs
    numbers = np.array([int(model.labels.number_of(name, False)) for name in new.classes])
    return np.where(numbers < model.state.outputs, numbers, -1)[outputs]


def _of_class(model: Model, new: Model, predictions: Array, outputs: Ints) -> Array:
    if predictions.shape[1] == 1 and model.labels.loss.name != "softmax":
        return predictions[:, 0]
    own = _own_outputs(model, new, outputs)
    return np.asarray(predictions[np.arange(len(own)), own] * (own >= 0))


def _compare(
    models: list[Model],
    data: Any,
    chosen: int | None,
    writer: CsvWriter | None,
    ids: tuple[str, ...] | None,
    options: dict[str, Any],
) -> tuple[Diff, Ints, list[Array]]:
    """Score the data. Return the split, each row's class, and the four models' predictions."""
    new, teams = models[-1], list[list[Model]]()
    for model in dict.fromkeys(reversed(models)):
        team = next((team for team in teams if reads_alike(team[0], model)), None)
        team.append(model) if team else teams.append([model])
    last, *others = (
        Reading(team, data, ids=() if number else ids, **options)
        for number, team in enumerate(teams)
    )
    early = {
        m: p for reading in others for m, p in zip(reading.models, reading.whole(), strict=True)
    }
    many, done = new.labels.loss.name == "softmax", 0
    kept: list[list[Any]] = [[np.zeros(0, np.int64), *np.zeros((4, 0))]]
    for fed, predictions in last:
        found = {model: whole[done : done + fed.batch.rows] for model, whole in early.items()}
        found |= zip(last.models, predictions, strict=True)
        if any(len(part) != fed.batch.rows for part in found.values()):
            raise FtrlError("the models read the data as different rows. Say how, as with --header")
        outputs = found[new].argmax(axis=1) if chosen is None else np.full(fed.batch.rows, chosen)
        corners = np.array([_of_class(model, new, found[model], outputs) for model in models])
        corners[:, np.isnan(corners).any(axis=0)] = np.nan
        kept.append([outputs, *corners])
        done += fed.batch.rows
        if writer:
            columns: dict[str, Column] = {}
            if many:
                text, spans = Texts.of([*new.classes, ""])
                columns["class"] = Texts(text, spans[np.where(np.isnan(corners[0]), -1, outputs)])
            columns |= zip(PARTS, (corners[0], corners[3], *shapley(*corners)), strict=True)
            if taken := set(columns) & set(fed.ids):
                raise FtrlError(
                    f"an id column is named {taken.pop()!r}, like the output. Rename it"
                )
            writer.write(id_columns(fed) | columns)
    if writer and writer.names is None:
        writer.write({name: [] for name in PARTS})
    outputs, *four = map(np.concatenate, zip(*kept, strict=True))
    result = Diff(four[0], four[3], *shapley(*four), notes=last.scoring.counts.notes)
    result.classes = np.array(new.classes, object)[outputs] if many else None
    if done:
        readings = {model: reading for reading in (last, *others) for model in reading.models}
        result.columns = _by_column(models, readings, outputs, ~np.isnan(result.data))
    return result, outputs, four


def _by_column(
    models: list[Model], readings: dict[Model, Reading], outputs: Ints, scored: np.ndarray
) -> list[ColumnChange]:
    """Split the change in each column's part of the score, as the prediction's was split."""
    parts = {
        model: reading.column_parts(model, _own_outputs(model, models[-1], outputs))
        for model, reading in readings.items()
    }
    scored, changes = readings[models[-1]].sampled(scored), []
    absent = np.zeros(1, np.int64), np.zeros(1)
    for name in sorted({name for found in parts.values() for name in found}):
        corners = (
            np.bincount(rows, values, len(scored))[scored]
            for rows, values in (parts[model].get(name, absent) for model in models)
        )
        changes.append(ColumnChange(name, *map(_mean_size, shapley(*corners)[:2])))
    return sorted(changes, key=lambda change: -change.data - change.settings)
