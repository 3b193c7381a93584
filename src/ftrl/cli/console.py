"""What commands print: JSON or text on standard output, progress and notes on standard error."""

import contextlib
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import click

from ftrl.reporting.numbers import figure

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Make users' text safe for a terminal, by spelling out its control characters."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def note(text: str) -> None:
    click.echo(plain(text), err=True)


@cache
def say_when_compiling() -> None:
    """Explain the wait, the first time that a loop is not found in the compile cache."""
    import logging

    def say(_: logging.LogRecord) -> bool:
        logger.disabled = True
        note("Compiling for this machine. That takes a while, but only once (see: ftrl warm).")
        return False

    logger = logging.getLogger("ftrl.compiling")
    logger.setLevel(logging.INFO)
    logger.addFilter(say)


def print_json(value: Any, err: bool = False) -> None:
    import orjson

    click.echo(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), err=err)


def print_table(rows: Iterable[Sequence[object]], err: bool = False) -> None:
    """Print aligned columns; numbers to the right."""
    cells = [[(plain(_cell(value)), not isinstance(value, str)) for value in row] for row in rows]
    columns = range(max(map(len, cells), default=0))
    widths = [max(len(row[i][0]) for row in cells if i < len(row)) for i in columns]
    numeric = [any(row[i][1] for row in cells if i < len(row)) for i in columns]
    for row in cells:
        padded = (
            text.rjust(widths[i]) if numeric[i] else text.ljust(widths[i])
            for i, (text, _) in enumerate(row)
        )
        click.echo("  ".join(padded).rstrip(), err=err)


def _cell(value: object) -> str:
    return "" if value is None else figure(value)


def print_summary(summary: Any, as_json: bool, err: bool = False, **more: Any) -> None:
    """Print a `Summary`. With ``err``, standard output is taken, so it goes to standard error."""
    for text in summary.notes:
        note(text)
    if summary.loss is not None and not summary.beats_constant:
        note("On these rows, the model does no better than a constant chosen afterwards.")
    if as_json:
        figures = {name: value for name, value in summary.as_dict().items() if name != "curve"}
        print_json(figures | more, err)
        return
    counts = [(summary.skipped, "skipped"), (summary.unlabelled, "without a label")]
    others = "".join(f", {count:,} {what}" for count, what in counts if count)
    speed = summary.rows / max(summary.seconds, 1e-9)
    lines = [("rows", f"{summary.rows:,}{others}"), ("features", f"{summary.features:,}")]
    lines += [("workers", f"{summary.workers:,}")] if summary.workers else []
    if summary.loss is not None:
        constant = f"the best constant: {summary.baseline_loss:.5g}"
        lines.append((f"{summary.loss_name} loss", f"{summary.loss:.5g} ({constant})"))
    figures = {"AUC": summary.auc, "RMSE": summary.rmse, "accuracy": summary.accuracy}
    lines += [(name, f"{value:.4g}") for name, value in figures.items() if value is not None]
    if summary.naive:
        naive = f"the best naive forecast, {summary.naive}: {summary.naive_mae:.5g}"
        lines.append(("MAE", f"{summary.mae:.5g} ({naive})"))
    if summary.coverage is not None:
        inside = (
            f"{summary.coverage:.1%} of labels lay inside their {100 * summary.level:g}% interval"
        )
        lines.append(("coverage", inside))
    if summary.mean_label is not None:
        means = f"{summary.mean_prediction:.4g} predicted, {summary.mean_label:.4g} observed"
        lines.append(("calibration", f"{means}, on average"))
    lines += more.get("lines", [])
    print_table([*lines, ("time", f"{summary.seconds:.2f} s, {speed:,.0f} rows/s")], err)


@contextlib.contextmanager
def progress_bar() -> Iterator[Any]:
    """Yield a callback that draws progress, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        bar: Any = None

        def update(source: Any, rows: int, loss: float | None) -> None:
            nonlocal bar
            if time.monotonic() - began < 0.5:  # a short run needs none
                return
            bar = bar or stack.enter_context(_new_bar())
            text = f"{rows:,} rows" + ("" if loss is None else f", loss {loss:.5g}")
            bar.update(0, total=source.size, completed=source.position, description=text)

        yield update


def _new_bar() -> Any:
    from rich import console, progress

    bar = progress.Progress(
        *progress.Progress.get_default_columns(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    bar.add_task("")
    return bar
