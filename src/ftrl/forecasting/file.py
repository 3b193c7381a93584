"""What a forecasting model's file holds."""

from dataclasses import asdict
from typing import Any, BinaryIO

from ftrl import __version__
from ftrl.forecasting.backtest import Trace
from ftrl.forecasting.reading import schema_of, zone_in
from ftrl.forecasting.timeline import Timeline
from ftrl.io.cells.converting import Notation
from ftrl.model.core import Core
from ftrl.model.file import archive
from ftrl.model.history import count
from ftrl.model.metrics import Summary


def store(
    file: BinaryIO,
    own: Core,
    options: dict[str, Any],
    traces: list[Trace],
    timeline: Timeline | None,
) -> None:
    """Write a model, whose columns and figures are in its ``own`` core."""
    saved: dict[str, Any] = {
        "roles": own.schema.roles,
        "notation": list(own.schema.notation[:2]),
        "zone": zone_in(own.schema),
        "summary": own.summary and {**own.summary.as_dict(), "seconds": 0.0, "notes": []},
        "traces": [asdict(trace) for trace in traces],
    }
    description = {"version": __version__, "settings": options, "rows": own.rows}
    archive.write(file, description | {"forecasts": saved}, timeline.saved() if timeline else {})


def restore_parts(own: Core, description: dict[str, Any]) -> list[Trace]:
    """Give a new core the columns and figures of a file, and return the file's traces."""
    saved = description["forecasts"]
    own.rows = count(description["rows"])
    own.summary = saved["summary"] and Summary(**saved["summary"])
    numbers, dates = map(count, saved["notation"])
    own.schema = schema_of(saved["roles"], Notation(numbers, dates), str(saved["zone"]))
    return [Trace(**trace) for trace in saved["traces"]]
