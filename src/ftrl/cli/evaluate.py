"""``ftrl evaluate``."""

from typing import TYPE_CHECKING, Any

import click

from ftrl.cli import options
from ftrl.cli.console import Right, print_summary, print_table, progress_bar
from ftrl.reporting import wording
from ftrl.reporting.numbers import figure, signed

if TYPE_CHECKING:
    from ftrl.model.evaluating.evaluation import Evaluation


@click.command()
@click.argument("model")
@options.files_argument
@click.option("--by", metavar="COLUMN", help="Also give figures for each of its values, or days.")
@click.option("--against", metavar="OLD", help="Another model, to compare the loss with.")
@click.option(
    "--interval", type=float, metavar="LEVEL", help="Whose coverage is measured.  [default: 0.9]"
)
@options.on_error_option
@options.threads_option
@options.reading_options
@options.json_option
def evaluate(model: str, files: tuple[str, ...], as_json: bool, **rest: Any) -> None:
    """Score a model on labelled files, without learning them."""
    import ftrl

    with progress_bar() as progress:
        found = ftrl.load(model).evaluate(list(files), progress=progress, **options.given(rest))
    if as_json:
        print_summary(found, as_json)
        return
    print_summary(found, as_json, lines=_lines(found, rest["against"]))
    if found.segments:
        click.echo()
        print_table(_segment_table(found.segments, rest["by"]))


def _lines(found: "Evaluation", other: str | None) -> list[tuple[str, str]]:
    lines = []
    if found.lift:
        lifts = (f"{lift:.3g} in the top {share}" for share, lift in found.lift.items())
        lines += [
            ("average precision", figure(found.average_precision)),
            ("lift", ", ".join(lifts)),
        ]
    if against := found.against:
        error = against.standard_error
        verdict = "better" if against.difference < 0 else "worse"
        if error is None or abs(against.difference) <= 2 * error:
            verdict = "no clear difference"
        name, margin = found.loss_name, _percent(error, against.loss, "")
        own = "squared error" if name == "squared" else wording.loss_title(name)
        spread = f" (standard error {margin})" if margin else ""
        change = _percent(against.difference, against.loss) or signed(against.difference, 3)
        lines.append(
            (
                f"{wording.loss_title(name)} of {other}",
                figure(wording.loss_figure(name, against.loss)),
            )
        )
        lines.append(("difference", f"{change} in {own}{spread}: {verdict}"))
    return lines


def _percent(part: float | None, whole: float, sign: str = "+") -> Right | None:
    return Right(f"{part / whole:{sign}.2%}") if part is not None and whole else None


def _segment_table(segments: dict[str, "Evaluation"], column: str) -> list[list[object]]:
    def figures(each: "Evaluation") -> dict[str, object]:
        name, other = each.loss_name, each.against
        return {
            "rows": each.rows,
            wording.loss_title(name): wording.loss_figure(name, each.loss),
            "a constant": wording.loss_figure(name, each.baseline_loss),
            "MAE": each.mae,
            "naive MAE": each.naive_mae,
            "AUC": each.auc,
            "avg. precision": each.average_precision,
            "RMSE": each.rmse,
            "accuracy": each.accuracy if each.mean_label is None else None,
            "predicted": each.mean_prediction,
            "observed": each.mean_label,
            "coverage": each.coverage,
            "difference": other and _percent(other.difference, other.loss),
            "std. error": other and _percent(other.standard_error, other.loss, ""),
        }

    rows = {name: figures(each) for name, each in segments.items()}
    first = next(iter(rows.values()))
    shown = [key for key in first if any(row[key] is not None for row in rows.values())]
    return [[column, *shown], *([name, *map(row.get, shown)] for name, row in rows.items())]
