"""``ftrl merge``."""

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_json


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@options.model_output_option
@options.json_option
def merge(models: tuple[str, ...], output: str, as_json: bool) -> None:
    """Add up models that were trained apart, matching features by name.

    Ridge models merge exactly. For the other learners the result is an approximation.
    """
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], [])
    model = ftrl.merge(models)
    model.save(output)
    exact, features = model.settings.learner.exact, len(model.core.vocabulary)
    how = "exactly" if exact else "approximately, so check it with ftrl evaluate"
    note(f"Merged {len(models)} models ({model.rows:,} rows, {features:,} features) {how}.")
    if as_json:
        print_json(
            {"models": len(models), "rows": model.rows, "features": features, "exact": exact}
        )
