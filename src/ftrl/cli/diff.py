"""``ftrl diff``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json, print_paragraph, progress_bar

_COLUMNS_SHOWN = 15


@click.command()
@click.argument("old")
@click.argument("new")
@options.files_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Where to write.  [default: standard output, unless --json]",
)
@click.option("--old-data", metavar="FILE", multiple=True, help="Where OLD's training data is.")
@click.option("--new-data", metavar="FILE", multiple=True, help="Where NEW's training data is.")
@click.option(
    "--class",
    "of_class",
    metavar="LABEL",
    help="The class to compare.  [default: the one NEW predicts]",
)
@click.option(
    "--by-setting/--no-by-setting",
    default=None,
    help="Tell several changed settings apart.  [default: for small models]",
)
@click.option(
    "--id",
    metavar="COLUMNS",
    multiple=True,
    help="Copy these columns to the output.  [default: NEW's ids]",
)
@options.on_error_option
@options.threads_option
@options.reading_options
@options.json_option
def diff(
    old: str, new: str, files: tuple[str, ...], output: str | None, as_json: bool, **rest: Any
) -> None:
    """Say why predictions changed: the data, or the settings.

    Writes the columns old, new, data, settings and interaction, and prints a summary.
    """
    import ftrl

    output = output or (None if as_json else "-")
    with progress_bar() as progress:
        found = ftrl.diff(
            old, new, list(files), output=output, progress=progress, **options.given(rest)
        )
    err = output == "-"
    for text in found.notes:
        note(text)
    if as_json:
        print_json(found.as_dict(), err)
        return
    figures = found.summary().items()
    tables = {
        "How far the predictions moved: in total, by the data, and by the settings": (
            [["", "mean", "mean size", "largest"], *([n, *f.values()] for n, f in figures)]
        ),
        "Which columns moved: the mean size of the change in their part of the score": (
            [["column", "by the data", "by the settings"], *found.columns[:_COLUMNS_SHOWN]]
        ),
        "Which settings differ, and how far each moved the predictions": (
            [["setting", "old", "new", "mean size"]]
            + [[c.name, _text(c.old), _text(c.new), c.effect] for c in found.changes]
        ),
    }
    for heading, table in tables.items():
        print_paragraph(heading, table if len(table) > 1 else [], err)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(map(_text, value.values()))
    if isinstance(value, list):
        return ", then ".join(map(_text, value))
    if value is None or value == ():
        return "-"
    return ", ".join(value) if isinstance(value, tuple) else str(value)
