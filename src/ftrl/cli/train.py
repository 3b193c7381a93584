"""``ftrl train``."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import click

from ftrl.cli import about, options
from ftrl.cli.console import left_out, note, plain, print_notes, print_summary, progress_bar
from ftrl.cli.sections import Sectioned
from ftrl.errors import FtrlWarning
from ftrl.forecasting.settings import Timing
from ftrl.learners.registry import LEARNERS
from ftrl.model.settings import Settings
from ftrl.options import option_names
from ftrl.reporting.numbers import counted

_COLUMNS_SHOWN = 8
_LEARNER_OPTIONS = [name for kind in LEARNERS.values() for name in option_names(kind)]
_NOT_THE_MAIN_JOB = ["learner", *_LEARNER_OPTIONS, "resume", "threads", "time"]
_learner_options: Callable[[Any], Any] = options.together(
    click.option(
        "--learner",
        type=click.Choice(list(LEARNERS)),
        help="How to learn. adaptive tunes itself.  [default: adaptive]",
    ),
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
@click.option("--resume", metavar="MODEL", help="Go on training a saved model, with its settings.")
@click.option("--add", metavar="COLUMNS", multiple=True, help="With --resume: start using these.")
@click.option(
    "--predictions",
    metavar="OUT",
    help="Write the prediction that each row got before it was learned.",
)
@click.option(
    "--interval",
    type=float,
    metavar="LEVEL",
    help="Add lower and upper bounds to --predictions, as in 0.9.",
)
@options.together(*options.declared(Settings), *options.declared(Timing))
@_learner_options
@click.option("--coefficients", metavar="OUT", help="Write the weights as they change.")
@click.option("--every", type=int, metavar="ROWS", help="How often to write them.  [default: 1]")
@click.option(
    "--checkpoint",
    type=float,
    metavar="SECONDS",
    help="How often to save a checkpoint.  [default: 300]",
)
@options.threads_option
@options.dask_options
@options.reading_options
@options.json_option
def train(files: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Train a model, and say how good it is.

    Usually this is enough: ftrl train data.csv --label COLUMN -o model.ftrl

    A FILE may be compressed, or a folder; - is standard input. COLUMNS are separated by commas.
    """
    import ftrl
    from ftrl.cli.warmup import compile_main_job

    if all(settings.get(name) is None for name in _NOT_THE_MAIN_JOB) and all(
        map(os.path.isfile, files)
    ):
        compile_main_job()
    # A warning would only repeat one of the summary's notes.
    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=FtrlWarning):
        model = ftrl.train(list(files), progress=progress, **options.given(settings))
    err = "-" in (settings["predictions"], settings["coefficients"])
    if as_json:
        about.note_roles(model.roles)
        print_summary(model.summary, as_json, err, roles=model.roles)
    else:
        _print(model, model.summary, err)
    if settings["output"] is None:
        note("The model was not saved: give -o MODEL to keep it.")


def _print(model: Any, summary: Any, err: bool) -> None:
    from ftrl.model.inspecting.effects import recorded

    label = "".join(f" {name!r} from" for name, role in model.roles.items() if role == "label")
    rows = counted(summary.rows, "row") + left_out(summary)
    workers = f" on {counted(summary.workers, 'worker')}" if summary.workers else ""
    learned = f"Learned{label} {rows} in {summary.seconds:.2f} s{workers}."
    click.echo(
        plain(f"{learned} The model has {counted(summary.features, 'feature')}.") + "\n", err=err
    )
    if summary.rows:
        about.print_quality(model, err)
        if not model.timing:
            about.print_effects(model, recorded(model.core), _COLUMNS_SHOWN, err)
        about.print_choices(model, err)
        about.note_roles(model.roles)
        click.echo("\n" * bool(summary.notes and model.roles), err=True, nl=False)
    print_notes(summary)
