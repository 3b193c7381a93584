"""``ftrl export``."""

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="OUT", default="-", help="A .onnx, .parquet or .csv file.")
@click.option(
    "--partial",
    is_flag=True,
    help="Write the table of a model with trees or factors, though it holds only the linear part.",
)
@options.json_option
def export(model: str, output: str, partial: bool, as_json: bool) -> None:
    """Write a model as ONNX, or its weights as a table."""
    import ftrl
    from ftrl.io.output import refuse_overwriting
    from ftrl.model.onnx import is_onnx

    refuse_overwriting([output], [model])
    count = ftrl.load(model).export(output, partial=partial)
    if as_json:
        print_json({"weights": count}, err=output == "-")
    elif is_onnx(output):
        note(f"Wrote {output}. On test rows, ONNX Runtime gave the model's predictions.")
    elif output != "-":
        note(f"Wrote {count:,} weights to {output}.")
