"""What commands print: JSON or text on standard output, progress and notes on standard error."""

import contextlib
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import click

from ftrl.reporting import wording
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


class Right(str):
    """Text that is aligned as a number is."""


def print_table(rows: Iterable[Sequence[object]], err: bool = False, indent: str = "") -> None:
    """Print aligned columns; numbers to the right."""
    cells = [[(plain(_cell(value)), _is_right(value)) for value in row] for row in rows]
    columns = range(max(map(len, cells), default=0))
    widths = [max(len(row[i][0]) for row in cells if i < len(row)) for i in columns]
    numeric = [any(row[i][1] for row in cells if i < len(row)) for i in columns]
    for row in cells:
        padded = (
            text.rjust(widths[i]) if numeric[i] else text.ljust(widths[i])
            for i, (text, _) in enumerate(row)
        )
        click.echo((indent + "  ".join(padded)).rstrip(), err=err)


def _cell(value: object) -> str:
    return "" if value is None else figure(value)


def _is_right(value: object) -> bool:
    return isinstance(value, Right) or not isinstance(value, str)


def print_paragraph(heading: str, rows: Sequence[Sequence[object]], err: bool = False) -> None:
    """Print a table under a heading, unless it has no rows."""
    if rows:
        click.echo(plain(heading), err=err)
        print_table(rows, err, "  ")
        click.echo(err=err)


def figure_lines(figures: Iterable[wording.Figure]) -> list[tuple[str, str]]:
    return [(name, value + f" ({beside})" * bool(beside)) for name, value, beside in figures]


def left_out(summary: Any) -> str:
    """Return the counts of the rows that were not scored, to follow that of those that were."""
    counts = [(summary.skipped, "skipped"), (summary.unlabelled, "without a label")]
    others = ", ".join(f"{count:,} {what}" for count, what in counts if count)
    return f" (and {others})" * bool(others)


def print_notes(summary: Any) -> None:
    for text in summary.notes:
        note(text)
    if summary.loss is not None and not summary.beats_constant:
        note("On these rows, the model does no better than a constant chosen afterwards.")


def print_summary(summary: Any, as_json: bool, err: bool = False, **more: Any) -> None:
    """Print a `Summary`. With ``err``, standard output is taken, so it goes to standard error."""
    if as_json:
        found = summary.as_dict().items()
        print_json({name: v for name, v in found if name not in ("curve", "plots")} | more, err)
    else:
        lines = [("rows", f"{summary.rows:,}{left_out(summary)}")]
        lines += [("workers", f"{summary.workers:,}")] if summary.workers else []
        lines += [*figure_lines(wording.quality(summary)), *more.get("lines", [])]
        print_table([*lines, ("time", f"{summary.seconds:.2f} s")], err)
    print_notes(summary)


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
            text = f"{rows:,} rows" + ("" if loss is None else f", loss {figure(loss)}")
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
