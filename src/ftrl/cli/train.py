"""``ftrl train``."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_summary, progress_bar
from ftrl.cli.sections import Sectioned
from ftrl.errors import FtrlWarning
from ftrl.forecasting.settings import Timing
from ftrl.learners.registry import LEARNERS
from ftrl.model.settings import Settings
from ftrl.options import option_names

_LEARNER_OPTIONS = [name for kind in LEARNERS.values() for name in option_names(kind)]
_NOT_THE_MAIN_JOB = ["learner", *_LEARNER_OPTIONS, "resume", "threads", "time"]
_learner_options: Callable[[Any], Any] = options.together(
    click.option("--learner", type=click.Choice(list(LEARNERS)), help="[default: adaptive]"),
    *(decorator for kind in LEARNERS.values() for decorator in options.declared(kind)),
)

# The sections of --help. A learner's options follow, under its name.
_SECTIONS = {
    "Common options": "label output id ignore resume predictions on-error json help",
    "What to predict": "loss positive quantile delta weight offset negative-rate interval",
    "Columns (by default, each one's role is read from its values)": (
        "categorical numeric linear text list date add"
    ),
    "Forecasts": "time horizon series",
    "The model": "learner cross factors intercept max-features",
    "Going through the rows": "passes shuffle seed checkpoint threads workers scheduler",
    "Reading files (by default, all this is detected)": (
        "format separator header columns encoding decimal date-order"
    ),
}
_SECTIONS |= {
    f"With --learner {name}": " ".join(option_names(kind)) for name, kind in LEARNERS.items()
}
_SECTIONS["With --learner ridge"] += " coefficients every"


@click.command(cls=Sectioned, sections=_SECTIONS)
@options.files_argument
@click.option(
    "-o", "--output", metavar="MODEL", callback=options.model_file, help="Where to save the model."
)
@click.option("--resume", metavar="MODEL", help="Continue a model, with its settings.")
@click.option("--add", metavar="COLUMNS", multiple=True, help="With --resume: start using these.")
@click.option("--predictions", metavar="OUT", help="Write the progressive predictions.")
@click.option("--interval", type=float, metavar="LEVEL", help="Add bounds to them, as for 0.9.")
@options.together(*options.declared(Settings), *options.declared(Timing))
@_learner_options
@click.option("--coefficients", metavar="OUT", help="Write the weights' path.")
@click.option("--every", type=int, metavar="ROWS", help="Between steps of that path.  [default: 1]")
@click.option(
    "--checkpoint", type=float, metavar="SECONDS", help="Between checkpoints.  [default: 300]"
)
@options.threads_option
@options.dask_options
@options.reading_options
@options.json_option
def train(files: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Learn from files, scoring each row before learning it.

    A FILE may be compressed; - is standard input. COLUMNS are separated by commas.
    """
    import ftrl
    from ftrl.cli.warmup import compile_on_two_cores

    if all(settings.get(name) is None for name in _NOT_THE_MAIN_JOB) and all(
        map(os.path.isfile, files)
    ):
        compile_on_two_cores()
    # A warning would only repeat one of the summary's notes.
    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=FtrlWarning):
        model = ftrl.train(list(files), progress=progress, **options.given(settings))
    roles = model.roles
    for role in dict.fromkeys(roles.values()):
        names = [name for name in roles if roles[name] == role]
        more = f" and {len(names) - 40:,} more" if len(names) > 40 else ""
        note(f"{role}: {', '.join(names[:40])}{more}")
    if model.classes and model.core.labels.loss.two_classes:
        note(f"Predictions are for the label {model.classes[0]!r}; --positive chooses another.")
    print_summary(
        model.summary,
        as_json,
        err="-" in (settings["predictions"], settings["coefficients"]),
        roles=roles,
    )
    if settings["output"] is None:
        note("The model was not saved: give -o MODEL to keep it.")
