"""One row's score, by column."""

import numpy as np

from ftrl.explaining.results import ColumnPart, Explanation
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.inspecting.column_values import ColumnValues
from ftrl.model.inspecting.contributions import INTERCEPT, Contributions
from ftrl.model.inspecting.effects import between_classes, recorded
from ftrl.model.scoring import predictions_of

NO_TYPICAL_ROW = "Effects are measured from the intercept, as no typical row is known."


def add_columns(result: Explanation, core: Core, row: Batch) -> None:
    """Fill in the columns, and the typical row that their effects are measured from.

    That row has each column's mean part. A model with no record of those starts from its intercept.
    """
    split, values = Contributions(core), ColumnValues(core, row)
    parts = split.of(row, np.zeros(1, bool))[0]
    means = {effect.column: effect.typical for effect in recorded(core)}
    effects = parts - [means.get(name, np.zeros(parts.shape[1])) for name in split.names]
    effects[split.names.index(INTERCEPT)] = 0.0
    offset = float(row.offsets[0] - core.settings.shift)
    typical = core.state.score(row)[0] - effects.sum(axis=0) - offset
    k = core.classes.index(result.of_class) if result.of_class is not None else 0
    by_column = zip(
        split.names,
        between_classes(core, effects)[:, k].tolist(),
        between_classes(core, parts)[:, k].tolist(),
        strict=True,
    )
    result.columns = [
        ColumnPart(name, values.shown(name), effect, part)
        for name, effect, part in by_column
        if name != INTERCEPT and (effect or name in core.schema.views)
    ]
    if offset and result.of_class is None:
        result.columns.append(ColumnPart("(offset)", offset, offset, offset))
    result.columns.sort(key=lambda part: -abs(part.effect))
    result.typical_score = float(between_classes(core, typical)[k])
    result.typical_prediction = float(predictions_of(core, typical[None])[0, k])
    if not means and core.started:
        result.notes.append(NO_TYPICAL_ROW)
