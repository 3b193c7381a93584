"""``ftrl merge``."""

import warnings

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@options.model_output_option
@options.json_option
def merge(models: tuple[str, ...], output: str, as_json: bool) -> None:
    """Join models that were trained apart.

    Ridge models merge exactly. For the other learners the result is an approximation.
    """
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], [])
    with warnings.catch_warnings(record=True, action="always", category=ftrl.FtrlWarning) as said:
        model = ftrl.merge(models)
    for warning in said:
        note(str(warning.message))
    model.save(output)
    exact, features = model.settings.learner.exact, model.feature_count
    how = "exactly" if exact else "approximately, so check it with ftrl evaluate"
    note(f"Merged {len(models)} models ({model.rows:,} rows, {features:,} features) {how}.")
    if as_json:
        print_json(
            {"models": len(models), "rows": model.rows, "features": features, "exact": exact}
        )
