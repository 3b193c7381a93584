"""``ftrl explain`` and ``ftrl regret``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, plain, print_json, print_table, progress_bar

_FEATURES_SHOWN = 20
_training_option = click.option(
    "--training", metavar="FILE", multiple=True, help="Where the training data is, if it moved."
)


@click.command()
@click.argument("model")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--row", type=click.IntRange(1), metavar="N", help="The row to explain, from 1.")
@click.option("--top", type=click.IntRange(0), metavar="N", help="Rows to list.  [default: 10]")
@click.option("-o", "--output", metavar="OUT", help="Write every training row's figures.")
@_training_option
@click.option("--class", "of_class", metavar="LABEL", help="[default: the one predicted]")
@click.option("--replay/--no-replay", default=None, help="Without it, only the features.")
@options.on_error_option
@options.threads_option
@options.reading_options
@options.json_option
def explain(
    model: str, files: tuple[str, ...], output: str | None, as_json: bool, **rest: Any
) -> None:
    """Explain a prediction by feature, by setting and by training row.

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
    for text in found.notes:
        note(text)
    if as_json:
        print_json(found.as_dict(), err=output == "-")
    else:
        _print(found, err=output == "-")


def _print(found: Any, err: bool) -> None:
    if found.target == "score":
        about = "" if found.of_class is None else f" of the class {found.of_class!r}"
        click.echo(
            plain(f"prediction {found.prediction:.5g}, score {found.score:.5g}{about}"), err=err
        )
    elif found.loss is not None:
        click.echo(f"{found.target} {found.loss:.5g}", err=err)
    features = [[name, part] for name, _, part in found.features[:_FEATURES_SHOWN]]
    if rest := found.features[_FEATURES_SHOWN:]:
        features.append([f"{len(rest):,} more", sum(feature.contribution for feature in rest)])
    influence = "influence" if found.exact else "estimated influence"
    for header, rows in [
        (["feature", "contribution"], features),
        (["setting", "value", f"slope of the {found.target}"], found.settings),
        (["training file", "row", f"{influence} on the {found.target}"], found.rows),
        (["suspect label in", "row", "label", "prediction", "loss"], found.suspects),
    ]:
        if rows:
            click.echo(err=err)
            print_table([header, *rows], err)


@click.command()
@click.argument("model")
@click.option("--norm", type=float, help="Compare with every model of at most this norm.")
@click.option("--against", metavar="MODEL", help="Or with this one.  [default: the last weights]")
@click.option("--curve", is_flag=True, help="Train again, for the regret itself and its course.")
@_training_option
@options.threads_option
@options.json_option
def regret(model: str, as_json: bool, **rest: Any) -> None:
    """Certify how much more loss an FTRL-Proximal run had than a fixed model."""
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
    if found.curve:
        click.echo()
        print_table([["rows", "linear regret", "bound"], *found.curve])
