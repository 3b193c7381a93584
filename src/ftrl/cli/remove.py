"""``ftrl remove``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json


@click.command()
@click.argument("model")
@options.files_argument
@options.model_output_option
@options.on_error_option
@options.threads_option
@options.reading_options
@options.json_option
def remove(model: str, files: tuple[str, ...], output: str, as_json: bool, **rest: Any) -> None:
    """Take rows out of a ridge model, as if it had never learned them.

    The files hold those rows as they were learned, with their labels and weights.
    """
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], files)
    loaded = ftrl.load(model)
    removed = loaded.remove(list(files), **options.given(rest))
    loaded.save(output)
    note(f"Removed {removed:,} rows; {loaded.rows:,} remain.")
    if as_json:
        print_json({"removed": removed, "rows": loaded.rows})
