"""Refusing the times that a model can neither learn nor forecast."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.forecasting.settings import Timing
from ftrl.forecasting.timeline import Timeline
from ftrl.io.batches import Origin
from ftrl.model.core import Core


def check_times(
    timeline: Timeline | None,
    own: Core,
    timing: Timing,
    labelled: bool,
    origin: Origin,
    times: Array,
    local: Array,
) -> bool:
    """Mark the rows that are past or, with no label, beyond the horizon. Say if any is past."""
    if timeline is None:
        return False
    engine, column = timeline.engine, own.schema.named("time")[0]
    spell, latest, missing = engine.clock.spell, engine.latest_local, np.isnan(times)
    remedy = (
        "Leave out such rows (--on-error skip does), or train anew on all the rows"
        if labelled
        else "For forecasts of the past, use train --predictions"
    )
    origin.refuse(
        times < engine.latest,
        lambda row: (
            f"{spell(local[row])} is before {spell(latest)}, the last time learned. {remedy}"
        ),
        column,
    )
    if not labelled:
        origin.refuse(
            ~missing & ~engine.reaches(*np.where(missing, latest, [times, local])),
            lambda row: (
                f"{spell(local[row])} is beyond the horizon, which is {timing.horizon} "
                f"after the last label, of {spell(latest)}. Learn newer rows with --resume, "
                "or train with a longer --horizon"
            ),
            column,
        )
    return bool((times < engine.latest).any())
