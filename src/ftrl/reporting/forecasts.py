"""The report on a forecasting model."""

import numpy as np

from ftrl.forecasting.backtest import Trace
from ftrl.forecasting.clock import Horizon
from ftrl.forecasting.forecaster import Forecaster
from ftrl.model.metrics import Summary
from ftrl.reporting.charts import chart
from ftrl.reporting.markup import Html, figure, table
from ftrl.reporting.page import Page, section


def page(model: Forecaster, held_out: tuple[Summary, list[Trace]] | None) -> Page:
    """Show the backtest of the latest run, or else that of some later rows."""
    summary, traces = held_out or (model.summary or Summary(), model.traces)
    found, horizon = model.describe(), str(model.timing.horizon)
    interval = f"{100 * (summary.level or 0):g}% interval"
    inside = None if summary.coverage is None else f"{summary.coverage:.1%}"
    tiles = [
        ("MAE", summary.mae, f"{summary.naive}: {figure(summary.naive_mae)}"),
        ("RMSE", summary.rmse, ""),
        ("Coverage", inside, f"of the {interval}"),
        ("Rows", summary.rows, "held out" if held_out else "in the latest run"),
        ("Series", found["series"], f"a step is {found['step']}"),
    ]
    sections: list[Html | None] = [_trace(t, interval, Horizon.of(horizon).dated) for t in traces]
    reading = "Those that are not the label, time or series are taken as known ahead."
    sections.append(section("Columns", reading, table(["Column", "Role"], found["roles"].items())))
    lead = f"Each forecast uses only the labels of {horizon} before, or earlier."
    return Page("Forecasts", lead, tiles, sections, summary.notes)


def _trace(trace: Trace, interval: str, dated: bool) -> Html:
    times = np.array(trace.times).astype("datetime64[s]" if dated else float)
    lines = {"forecast": (times, trace.predictions), "outcome": (times, trace.labels)}
    drawing = chart(lines, "time", "label", band=(interval, times, trace.lower, trace.upper))
    y = np.array(trace.labels)
    error, inside = np.abs(y - trace.predictions).mean(), (trace.lower <= y) & (y <= trace.upper)
    reading = (
        f"Its last {len(y):,} rows. The forecasts were off by {figure(float(error))} on average, "
        f"and {inside.mean():.0%} of the outcomes lay inside the band."
    )
    return section(trace.name[:60] or "The series", reading, drawing)
