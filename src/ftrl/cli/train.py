"""``ftrl train``."""

import os
from collections.abc import Callable
from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, print_summary, progress_bar

_NOT_THE_MAIN_JOB = [
    "learner",
    "alpha",
    "beta",
    "l1",
    "l2",
    "strength",
    "half_life",
    "window",
    "resume",
    "threads",
]


def _columns(name: str, help: str) -> Callable[[options.F], options.F]:
    return click.option(f"--{name}", metavar="COLUMNS", multiple=True, help=help)


@click.command()
@options.files_argument
@click.option(
    "-o", "--output", metavar="MODEL", callback=options.model_file, help="Where to save the model."
)
@click.option("--label", metavar="COLUMN", help="What to predict; 'last' is the last column.")
@click.option("--resume", metavar="MODEL", help="Continue a model, with its settings.")
@click.option("--predictions", metavar="OUT", help="Write the progressive predictions.")
@click.option(
    "--learner", type=click.Choice(["adaptive", "proximal", "ridge"]), help="[default: adaptive]"
)
@click.option(
    "--ahead", type=int, metavar="ROWS", help="Adaptive: how far ahead it is used; 1 is live."
)
@click.option("--sparsity", type=float, help="Adaptive: makes weights zero; try 1.  [default: 0]")
@click.option("--alpha", type=float, help="Proximal: the learning rate.  [default: 0.1]")
@click.option("--beta", type=float, help="Proximal: slows the first steps.  [default: 1]")
@click.option("--l1", type=float, help="Proximal: makes weights zero.  [default: 0]")
@click.option("--l2", type=float, help="Proximal: shrinks weights.  [default: 1]")
@click.option("--strength", type=float, help="Ridge: the L2 penalty.  [default: small, unit-free]")
@click.option("--half-life", type=float, metavar="ROWS", help="Ridge: fade old rows.")
@click.option("--window", type=int, metavar="ROWS", help="Ridge: keep only the latest rows.")
@click.option("--coefficients", metavar="OUT", help="Ridge: write the weights' path.")
@click.option("--every", type=int, metavar="ROWS", help="Between steps of that path.  [default: 1]")
@click.option(
    "--loss",
    type=click.Choice(["logistic", "softmax", "squared", "huber", "quantile", "poisson", "hinge"]),
    help="[default: from the label's values]",
)
@click.option("--quantile", type=float, help="The level of the quantile loss.  [default: 0.5]")
@click.option(
    "--delta", type=float, help="Huber's threshold.  [default: adaptive finds it; else 1]"
)
@click.option("--positive", metavar="LABEL", help="The label whose probability is predicted.")
@click.option("--weight", metavar="COLUMN", help="Each row's weight.")
@_columns("id", "Copied to the predictions, and not learned from.")
@_columns("ignore", "Left out.")
@_columns("categorical", "Each value is a category.")
@_columns("numeric", "Amounts, in any units.")
@_columns("linear", "Numbers used as they are, with one weight.")
@_columns("text", "Split into words.")
@_columns("date", "Dates or times, split into calendar parts.")
@click.option("--cross", metavar="A:B", multiple=True, help="Pair two columns, or: auto.")
@click.option("--intercept/--no-intercept", default=None, help="[default: intercept]")
@click.option(
    "--max-features",
    type=int,
    metavar="N",
    help="Caps memory.  [default: 10000000; fewer past 8 classes]",
)
@click.option("--passes", type=int, metavar="N", help="Times to go through the files.")
@click.option("--shuffle/--no-shuffle", default=None, help="Learn the rows in random order.")
@click.option("--seed", type=int, help="Of the shuffle.  [default: 0]")
@click.option(
    "--checkpoint", type=float, metavar="SECONDS", help="Between checkpoints.  [default: 300]"
)
@options.on_error_option
@options.threads_option
@options.dask_options
@options.reading_options
@options.json_option
def train(files: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Learn from files, scoring each row before learning it.

    A FILE is CSV, TSV, Parquet, JSON Lines, VW or LIBSVM text, perhaps compressed; - is standard
    input. COLUMNS are separated by commas.
    """
    import ftrl
    from ftrl.cli.warmup import compile_on_two_cores

    if all(settings[name] is None for name in _NOT_THE_MAIN_JOB) and all(
        map(os.path.isfile, files)
    ):
        compile_on_two_cores()
    with progress_bar() as progress:
        model = ftrl.train(list(files), progress=progress, **options.given(settings))
    roles = model.schema.shown_roles()
    for role in dict.fromkeys(roles.values()):
        names = [name for name in roles if roles[name] == role]
        more = f" and {len(names) - 40:,} more" if len(names) > 40 else ""
        note(f"{role}: {', '.join(names[:40])}{more}")
    if model.labels.loss.two_classes and model.classes:
        note(f"Predictions are for the label {model.classes[0]!r}; --positive chooses another.")
    print_summary(
        model.summary,
        as_json,
        err="-" in (settings["predictions"], settings["coefficients"]),
        roles=roles,
    )
    if settings["output"] is None:
        note("The model was not saved: give -o MODEL to keep it.")
