"""``ftrl export``."""

import warnings

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="OUT", default="-", help="A .onnx, .parquet or .csv file.")
@options.json_option
def export(model: str, output: str, as_json: bool) -> None:
    """Write a model as ONNX, or its weights as a table."""
    import ftrl
    from ftrl.io.output import refuse_overwriting
    from ftrl.model.onnx import is_onnx

    refuse_overwriting([output], [model])
    with warnings.catch_warnings(record=True, action="always", category=ftrl.FtrlWarning) as said:
        count = ftrl.load(model).export(output)
    notes = [str(warning.message) for warning in said]
    if as_json:
        print_json({"weights": count} | ({"notes": notes} if notes else {}), err=output == "-")
        return
    for text in notes:
        note(text)
    if is_onnx(output):
        note(f"Wrote {output}. On test rows, ONNX Runtime gave the model's predictions.")
    elif output != "-":
        note(f"Wrote {count:,} weights to {output}.")
