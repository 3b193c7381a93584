"""``ftrl report``."""

import os
from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json

_ONLY_WITH = {"old_data": "old", "new_data": "old", "ignore": "label", "convex": "label"}


@click.command()
@click.argument("subject", metavar="MODEL")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    default="report.html",
    show_default=True,
    help="Where to write.",
)
@click.option("--title", help="The page's heading.  [default: the file's name]")
@click.option("--old", metavar="MODEL", help="Diff: the model to compare with, on the FILEs.")
@click.option("--old-data", metavar="FILE", multiple=True, help="Diff: its training data.")
@click.option("--new-data", metavar="FILE", multiple=True, help="Diff: MODEL's training data.")
@click.option("--label", metavar="COLUMN", help="Blend: the outcome being forecast.")
@click.option("--ignore", metavar="COLUMNS", multiple=True, help="Blend: not a forecaster.")
@click.option("--convex", is_flag=True, default=None, help="Blend: no negative weights.")
@options.on_error_option
@options.reading_options
@options.json_option
def report(
    subject: str, files: tuple[str, ...], output: str, title: str | None, as_json: bool, **rest: Any
) -> None:
    """Write an HTML page on a model, a diff or a blend.

    \b
    ftrl report MODEL                  how it learned, and what
    ftrl report MODEL FILE...          the same, scored on held-out files
    ftrl report NEW FILE... --old OLD  why the predictions changed
    ftrl report FILE --label COLUMN    the blend of a file's forecasts
    """
    given = options.given(rest)
    for name, needed in _ONLY_WITH.items():
        if name in given and needed not in given:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --{needed}")
    old, label = given.pop("old", None), given.pop("label", None)
    if (old and not files) or (label and (files or old)):
        raise click.UsageError(
            "a diff takes NEW FILE... --old OLD, and a blend FILE --label COLUMN"
        )
    import ftrl.reporting.charts  # before any work, as its extra may be missing
    from ftrl.io.output import refuse_overwriting

    training = [*given.get("old_data", ()), *given.get("new_data", ())]
    refuse_overwriting([output], [subject, old, *files, *training])
    name = os.path.basename(subject)
    if old:
        found = ftrl.diff(old, subject, list(files), **given)
        ftrl.report(found, output, title=title or f"{os.path.basename(old)} → {name}")
    elif label:
        ftrl.report(ftrl.blend(subject, label, **given), output, title=title or name)
    else:
        ftrl.report(subject, output, data=list(files) or None, title=title, **given)
    if as_json:
        print_json({"report": output}, err=output == "-")
    elif output != "-":
        note(f"Wrote {output}.")
