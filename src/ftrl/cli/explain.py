"""``ftrl explain`` and ``ftrl regret``."""

import os
from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import (
    Right,
    note,
    plain,
    print_json,
    print_paragraph,
    print_table,
    progress_bar,
)
from ftrl.reporting import wording
from ftrl.reporting.numbers import cell, counted, digits_for, figure, signed

_SHOWN = 20
_training_option = click.option(
    "--training", metavar="FILE", multiple=True, help="Where the training data is, if it moved."
)


@click.command()
@click.argument("model")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--row", type=click.IntRange(1), metavar="N", help="The row to explain, from 1.")
@click.option(
    "--top",
    type=click.IntRange(0),
    metavar="N",
    help="How many training rows to list.  [default: 10]",
)
@click.option(
    "-o", "--output", metavar="OUT", help="Write every training row's influence and loss."
)
@_training_option
@click.option(
    "--class",
    "of_class",
    metavar="LABEL",
    help="The class to explain.  [default: the one predicted]",
)
@click.option(
    "--replay/--no-replay",
    default=None,
    help="Train again, to find the training rows that matter.  [default: replay]",
)
@click.option("--details", is_flag=True, help="With --row: add features, settings and odd labels.")
@options.on_error_option
@options.threads_option
@options.reading_options
@options.json_option
def explain(
    model: str,
    files: tuple[str, ...],
    output: str | None,
    details: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Explain a prediction by column, and by training row.

    Without --row, FILE has labels, and the training rows that raise its loss most are listed.
    Without FILE, the loss is the progressive one. Rows whose labels look wrong are listed too.
    """
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], [model, *files, *rest["training"]])
    with progress_bar() as progress:
        found = ftrl.explain(model, list(files) or None, progress=progress, **options.given(rest))
    if output:
        found.write(output)
    if as_json:
        print_json(found.as_dict(), err=output == "-")
    else:
        _print(found, details, err=output == "-")
    for text in found.notes:
        note(text)


def _print(found: Any, details: bool, err: bool) -> None:
    loss = found.loss_name
    if found.target == "score":
        _print_columns(found, err)
    elif found.loss is not None:
        which = "on these rows" if found.target == "validation loss" else "in training"
        shown = figure(wording.loss_figure(loss, found.loss))
        click.echo(f"The {wording.loss_title(loss)} {which} is {shown}.\n", err=err)
    for_row, how = found.target == "score", "" if found.exact else ", by estimate"
    verb = "move this prediction" if for_row else "raise that loss"
    features = [[name, part] for name, _, part in found.features[:_SHOWN]]
    if rest := found.features[_SHOWN:]:
        features.append([f"{len(rest):,} more", sum(feature.contribution for feature in rest)])
    unit = wording.effect_unit(loss) if for_row else "mean loss"
    influences = [
        (_near(file), row, Right(wording.change(loss, size) if for_row else signed(size, 3)))
        for file, row, size in found.rows
    ]
    suspects = [(_near(file), *rest) for file, *rest in found.suspects]
    tables: list[tuple[bool, str, list[str], list[Any]]] = [
        (details, "By feature", ["feature", "part of the score"], features),
        (
            True,
            f"The training rows that {verb} most{how}",
            ["file", "row", unit],
            influences,
        ),
        (
            details or not for_row,
            "The training rows whose labels look most wrong",
            ["file", "row", "label", "prediction", "loss"],
            suspects,
        ),
        (
            details or not for_row,
            f"The slope of the {'score' if for_row else 'mean loss'} in each setting",
            ["setting", "value", "slope"],
            found.settings,
        ),
    ]
    for wanted, heading, header, rows in tables:
        if wanted and rows:
            print_paragraph(heading, [header, *rows], err)


def _print_columns(found: Any, err: bool) -> None:
    from ftrl.explaining.by_column import NO_TYPICAL_ROW

    loss, shown, rest = found.loss_name, found.columns[:_SHOWN], found.columns[_SHOWN:]
    digits = (
        digits_for(found.prediction, found.prediction - found.typical_prediction)
        if loss == "squared"
        else 4
    )
    own, usual = (figure(p, min(digits, 8)) for p in (found.prediction, found.typical_prediction))
    what = "prediction" if found.of_class is None else f"probability of {found.of_class!r}"
    start = "From the intercept alone" if NO_TYPICAL_ROW in found.notes else "For a typical row"
    click.echo(plain(f"The {what} is {own}. {start} it is {usual}.") + "\n", err=err)
    rows = [
        (name, cell(value, 10)[:40], Right(wording.change(loss, effect)))
        for name, value, effect, _ in shown
    ]
    if rest:
        together = Right(wording.change(loss, sum(part.effect for part in rest)))
        rows.append((counted(len(rest), "other"), "", together))
    header = "column", "value", wording.effect_unit(loss)
    print_paragraph("What makes the difference", [header, *rows], err)


def _near(path: str) -> str:
    """Spell a path from the current folder, if it lies inside it."""
    return path.removeprefix(os.getcwd() + os.sep)


@click.command()
@click.argument("model")
@click.option("--norm", type=float, help="Compare with every model of at most this norm.")
@click.option("--against", metavar="MODEL", help="Or with this one.  [default: the last weights]")
@click.option(
    "--curve", is_flag=True, help="Train again, to give the regret itself, and how it grew."
)
@_training_option
@options.threads_option
@options.json_option
def regret(model: str, as_json: bool, **rest: Any) -> None:
    """Bound how far an FTRL-Proximal run fell behind a fixed model."""
    import ftrl

    with progress_bar() as progress:
        found = ftrl.certificate(model, progress=progress, **options.given(rest))
    if as_json:
        print_json(found.as_dict())
        return
    click.echo(plain(f"Over {found.rows:,} rows, against {found.against}:") + "\n")
    figures = {"regret": found.regret, "linear regret": found.linear_regret, "bound": found.bound}
    known = [(name, value) for name, value in figures.items() if value is not None]
    print_table([["", "total", "mean"], *([n, v, v / (found.weight or 1.0)] for n, v in known)])
    note("Regret is the loss beyond that model's. It is at most the linear regret and the bound.")
    if found.curve:
        click.echo()
        print_table([["rows", "linear regret", "bound"], *found.curve])
