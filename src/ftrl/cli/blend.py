"""``ftrl blend``."""

import contextlib
from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json, print_table


@click.command()
@click.argument("file")
@click.option("--label", metavar="COLUMN", required=True, help="The outcome being forecast.")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Where to write.  [default: standard output, unless --json]",
)
@click.option(
    "--id",
    metavar="COLUMNS",
    multiple=True,
    help="Copy these columns to the output; they are not forecasts.",
)
@click.option("--ignore", metavar="COLUMNS", multiple=True, help="Leave these columns out.")
@click.option("--convex", is_flag=True, help="Keep weights from going negative.")
@click.option(
    "--ahead", type=int, metavar="ROWS", help="How much later an outcome is known.  [default: 1]"
)
@options.on_error_option
@options.reading_options
@options.json_option
def blend(file: str, label: str, output: str | None, as_json: bool, **rest: Any) -> None:
    """Combine several forecasts of one column into a better one."""
    from ftrl.blending.tables import blend_into
    from ftrl.io.output import refuse_overwriting, table_output

    output = "-" if output is None and not as_json else output
    refuse_overwriting([output], [file])
    with contextlib.nullcontext() if output is None else table_output(output) as writer:
        write: Any = writer.write if writer else lambda columns: None
        card = blend_into(write, file, label, **options.given(rest))
    for text in card.notes:
        note(text)
    if as_json:
        print_json(card.as_dict(), err=output == "-")
    else:
        _print(card, err=output == "-")


def _print(card: Any, err: bool) -> None:
    counts = [(card.unlabelled, "with no outcome yet"), (card.skipped, "skipped")]
    others = "".join(f", {count:,} {what}" for count, what in counts if count)
    click.echo(f"{card.rows:,} rows scored{others}", err=err)
    if card.rows:
        best = f"best forecaster ({card.best_forecaster})"
        errors = [("", "RMSE"), ("blend", card.rmse), ("mean", card.mean_rmse)]
        errors += [(best, card.best_forecaster_rmse), ("best fixed mix", card.best_mix_rmse)]
        print_table(errors, err)
    largest = sorted(card.weights.items(), key=lambda pair: -abs(pair[1]))[:10]
    click.echo(err=err)
    print_table([("", "last weight"), *((name, round(w, 3)) for name, w in largest)], err)
