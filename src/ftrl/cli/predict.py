"""``ftrl predict``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_notes, print_summary, progress_bar
from ftrl.reporting.numbers import counted


@click.command()
@click.argument("model")
@options.files_argument
@click.option(
    "-o", "--output", metavar="OUT", default="-", help="Where to write.  [default: standard output]"
)
@click.option(
    "--id",
    metavar="COLUMNS",
    multiple=True,
    help="Copy these columns to the output.  [default: the model's ids]",
)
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
    """Predict for each row of some files.

    The output has the id columns and then the prediction. It is CSV, unless OUT's extension names
    another format.
    """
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
    if as_json:
        print_summary(summary, as_json, err=output == "-")
        return
    if output != "-":
        note(f"Wrote {counted(summary.rows, 'prediction')} to {output} in {summary.seconds:.2f} s.")
    print_notes(summary)
