"""``ftrl predict``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_summary, progress_bar


@click.command()
@click.argument("model")
@options.files_argument
@click.option("-o", "--output", metavar="OUT", default="-", help="[default: standard output]")
@click.option("--id", metavar="COLUMNS", multiple=True, help="To copy.  [default: the model's]")
@click.option(
    "--interval",
    type=float,
    metavar="LEVEL",
    help="For an amount: add lower and upper bounds, as for 0.9.",
)
@click.option("--explain", is_flag=True, default=None, help="Add each column's part in the score.")
@options.on_error_option
@options.threads_option
@options.dask_options
@options.reading_options
@options.json_option
def predict(model: str, files: tuple[str, ...], output: str, as_json: bool, **rest: Any) -> None:
    """Write the id columns and a prediction for each row: as CSV, or as OUT's name says."""
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], [model])
    with progress_bar() as progress:
        progress = None if output == "-" else progress
        summary = ftrl.load(model).write_predictions(
            list(files), output, progress=progress, **options.given(rest)
        )
    if summary.skipped:
        summary.notes.append(f"{summary.skipped:,} rows were skipped; their prediction is empty.")
    if as_json or output != "-":
        print_summary(summary, as_json, err=output == "-" or not as_json)
    else:
        for text in summary.notes:
            note(text)
