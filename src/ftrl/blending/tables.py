"""Blend the columns of a file, a table or an array."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl.blending.blender import Blender, readings
from ftrl.blending.scorecard import Scorecard, Tally
from ftrl.errors import FtrlError
from ftrl.features.roles.numbers import holds_amounts
from ftrl.features.roles.sample import samples_of
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_NUMBER, AS_TEXT, Wanted
from ftrl.io.opening import is_path, open_source
from ftrl.io.reading import Reading
from ftrl.io.writer import Column, after_ids
from ftrl.model.columns import names_in
from ftrl.options import names_of, skips_bad_rows
from ftrl.plotting import axes

Names = str | Iterable[str]
Sink = Callable[[dict[str, Column]], None]


@dataclass(frozen=True)
class Blend:
    """The result of `blend`, with a row for each row of the data."""

    names: list[str]  # of the forecasters
    predictions: Array  # each made before its outcome was seen
    weights: Array  # (rows, forecasters)
    scorecard: Scorecard

    def plot(self, ax: Any = None, most: int = 8) -> Any:
        """Draw the largest weights over time on Matplotlib axes, and return them."""
        ax = axes(ax)
        largest = np.argsort(-np.abs(self.weights).sum(axis=0))[:most]
        lines = ax.plot(np.arange(1, len(self.weights) + 1), self.weights[:, largest], linewidth=1)
        names = [self.names[i].replace("$", r"\$") for i in largest]  # or it would be typeset
        ax.legend(lines, names, ncols=2)
        ax.set(xlabel="row", ylabel="weight")
        return ax


def blend(
    data: Any,
    label: str | ArrayLike,
    *,
    ignore: Names = (),
    convex: bool = False,
    ahead: int = 1,
    on_error: str = "fail",
    **reading: Any,
) -> Blend:
    """Combine forecasters, predicting each row from the rows before it.

    ``data`` is a path or a table, and ``label`` names the outcome; every other numeric column
    is a forecaster. Or ``data`` is (rows, forecasters) and ``label`` the outcomes themselves.
    Forecasts and outcomes may be missing. A row's outcome is first used ``ahead`` rows later.
    ``reading`` holds options such as ``separator``.

    >>> result = blend([[9, 12], [19, 22], [14, 17], [29, 32]], [10, 20, 15, None])
    >>> result.predictions.round().tolist()
    [10.0, 20.0, 15.0, 30.0]
    """
    if not isinstance(label, str):
        if is_path(data) or ignore or reading:
            raise FtrlError("with outcomes as an array, pass just the forecasts; or name a column")
        return _blend_arrays(data, label, convex, ahead)
    batches: list[dict[str, Any]] = []
    options = {"ignore": ignore, "convex": convex, "ahead": ahead, "on_error": on_error, **reading}
    card = blend_into(batches.append, data, label, **options)
    names = list(card.weights)

    def column(name: str) -> Array:
        return np.concatenate([batch[name] for batch in batches])

    weights = np.column_stack([column(_weight_name(name)) for name in names])
    return Blend(names, column("prediction"), weights, card)


def _blend_arrays(data: Any, label: ArrayLike, convex: bool, ahead: int) -> Blend:
    forecasts, outcomes = readings("forecasts", data, 2), readings("outcomes", label, 1)
    names = [str(name) for name in getattr(data, "columns", range(forecasts.shape[1]))]
    predictions, weights = Blender(len(names), convex=convex, ahead=ahead).learn(
        forecasts, outcomes
    )
    tally = Tally(names)
    tally.add(forecasts, outcomes, predictions, weights)
    return Blend(names, predictions, weights, tally.scorecard())


def _weight_name(forecaster: str) -> str:
    return f"weight_{forecaster}"


def _columns(source: TableSource, names: Names) -> list[str]:
    return [source.columns[source.place(name)] for name in names_in(source, names_of(names))]


def _split_columns(
    source: TableSource, label: str, id: Names, ignore: Names
) -> tuple[list[str], list[str], list[str]]:
    """Return the forecasters, the ids, and the other columns that hold no numbers."""
    ids = _columns(source, id)
    taken = {label, *ids, *_columns(source, ignore)}
    rest = [name for name in source.columns if name not in taken]
    columns = samples_of(source, rest) if rest else []
    # A nameless column is the index that a data frame leaves in a CSV file.
    forecasters = [column.name for column in columns if column.name and holds_amounts(column)]
    if not forecasters:
        raise FtrlError(f"{source.name} has no column of forecasts beside {label!r}")
    return forecasters, ids, [name for name in rest if name not in forecasters]


def blend_into(
    sink: Sink,
    data: Any,
    label: str,
    *,
    id: Names = (),
    ignore: Names = (),
    convex: bool = False,
    ahead: int = 1,
    on_error: str = "fail",
    **reading: Any,
) -> Scorecard:
    """Blend in flat memory, handing ``sink`` each batch of ids, predictions and weights."""
    skip = skips_bad_rows(on_error)
    source = open_source(data, Reading(**reading), known=[label], prompt=True)
    with contextlib.closing(source):
        if not isinstance(source, TableSource):
            raise FtrlError("a label's name needs named columns; with an array, pass the outcomes")
        (label,) = _columns(source, label)
        names, ids, words = _split_columns(source, label, id, ignore)
        outputs = ["prediction", *map(_weight_name, names)]
        ids += [name for name in words if name not in outputs]
        wanted = [Wanted(name, AS_NUMBER) for name in (label, *names)]
        blender, tally = Blender(len(names), convex=convex, ahead=ahead), Tally(names)

        for job in source.tables(wanted + [Wanted(name, AS_TEXT) for name in ids]):
            table = job()
            if not skip:
                table.origin.check()
            numbers = table.cells[:, : len(wanted)].copy().view(np.float64)
            numbers[table.origin.bad] = np.nan
            outcomes, forecasts = numbers[:, 0], numbers[:, 1:]
            predictions, weights = blender.learn(forecasts, outcomes)
            tally.add(forecasts, outcomes, predictions, weights)
            copied = {name: table.texts(len(wanted) + i) for i, name in enumerate(ids)}
            sink(after_ids(copied, dict(zip(outputs, [predictions, *weights.T], strict=True))))

    card = tally.scorecard()
    if not card.weights:
        raise FtrlError(f"{source.name} has no row with a forecast")
    card.notes += source.notes
    if words:
        card.notes.append(f"Not taken as forecasters: {', '.join(map(repr, words))}.")
    card.notes += [
        f"{name!r} is far from every outcome. If it is no forecaster, --id or --ignore it."
        for name, rmse in card.forecaster_rmse.items()
        if rmse > 1000 * np.median(list(card.forecaster_rmse.values()))
    ]
    return card
