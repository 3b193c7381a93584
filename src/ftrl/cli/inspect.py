"""``ftrl inspect``."""

from typing import Any

import click

from ftrl.cli import about, options
from ftrl.cli.console import Right, note, plain, print_json, print_paragraph
from ftrl.reporting import wording
from ftrl.reporting.numbers import cell, counted, digits_for, figure


@click.command()
@click.argument("model")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    metavar="N",
    help="How many columns, weights and crosses to list.",
)
@click.option("--column", metavar="COLUMN", help="Show only this column's effect, value by value.")
@click.option("--details", is_flag=True, help="Add the settings, views, crosses and weights.")
@options.on_error_option
@options.reading_options
@options.json_option
def inspect(
    model: str,
    files: tuple[str, ...],
    top: int,
    column: str | None,
    details: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Show how good a model is, and which columns matter.

    The columns' effects are measured on a sample of the training rows, or of the FILEs.
    """
    import ftrl
    from ftrl.model.inspecting.effects import recorded

    loaded, data, given = ftrl.load(model), list(files) or None, options.given(rest)
    if column is not None:
        effect = loaded.effect(column, data, **given)
        print_json(vars(effect)) if as_json else _print_effect(loaded, effect)
        return
    found = loaded.describe(top)
    if data or given:
        effects = loaded.effects(data, **given)
    else:
        effects = [] if loaded.timing else recorded(loaded.core)
    if as_json:
        print_json(found | {"effects": list(map(vars, effects))})
    elif loaded.timing:
        settings, roles = found.pop("settings"), found.pop("roles")
        facts = [(name.replace("_", " "), figure(value)) for name, value in found.items()]
        print_paragraph("A forecasting model", facts)
        about.print_quality(loaded)
        print_paragraph("Settings", [(name, figure(value)) for name, value in settings.items()])
        print_paragraph("How the columns are read", about.role_lines(roles))
    else:
        _print_model(loaded, found, effects, top, details)


def _print_model(
    model: Any, found: dict[str, Any], effects: list[Any], top: int, details: bool
) -> None:
    label = "".join(f" of {name!r}" for name in model.core.schema.named("label"))
    size = f"{counted(found['rows'], 'row')}, with {counted(found['features'], 'feature')}"
    click.echo(plain(f"A model{label} from {size} ({found['nonzero']:,} not zero).") + "\n")
    if not model.core.started:
        return
    about.print_quality(model, run=" in its latest run" * (len(model.core.history) > 1))
    has_effects = bool(effects)
    about.print_effects(model, effects, top)
    about.print_choices(model)
    print_paragraph("How the columns are read", about.role_lines(model.roles))
    if details:
        lists = {"classes": found["classes"], "files": found["files"]}
        settings = ((name, v) for name, v in (found["settings"] | lists).items() if v != [])
        print_paragraph("Settings", [(name, _text(value)) for name, value in settings])
        columns, hidden = _with_best_crosses(found["columns"], top)
        more = f" ({hidden:,} crosses that help less are left out; see --top)" * bool(hidden)
        print_paragraph(f"Views and crosses{more}", _column_rows(columns))
    if details or not (has_effects and model.settings.learner.spreads_columns):
        many, parts = found["loss"] == "softmax", wording.added_parts(model.core)
        print_paragraph(
            "The largest weights" + f", apart from its {parts}" * bool(parts),
            [["feature", *(found["classes"] if many else ["weight"])]]
            + [[w["name"], *(w["weight"] if many else [w["weight"]])] for w in found["weights"]],
        )
    if not effects:
        note("To see which columns matter, name a file of rows after the model.")
    elif not details:
        note("For more: --column COLUMN, or --details.")


def _print_effect(model: Any, effect: Any) -> None:
    loss = model.core.labels.loss.name
    points = list(zip(effect.values, effect.rows, effect.effects, strict=True))
    points += [("(missing)", None, effect.missing)] * (effect.missing is not None)
    many, spread = loss == "softmax", effect.is_numeric and effect.values[-1] - effect.values[0]
    rows = [
        [
            cell(value, digits_for(value, spread)) if isinstance(value, float) else value,
            count and Right(f"{count / effect.measured:.1%}"),
            *(Right(wording.change(loss, each)) for each in (sizes if many else [sizes])),
        ]
        for value, count, sizes in points
    ]
    print_paragraph(
        f"{effect.column}: {wording.direction(effect, loss, model.classes)}",
        [["value", "of rows", *(model.classes if many else [wording.effect_unit(loss)])], *rows],
    )
    rest = 1 - sum(effect.rows) / effect.measured
    more = (
        f" The {rest:.1%} with other values are not listed."
        if rest > 0 and not effect.is_numeric
        else ""
    )
    note(f"Measured on a sample of {counted(effect.measured, 'row')}.{more}")


def _text(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list | tuple) else str(value)


def _with_best_crosses(columns: list[dict[str, Any]], top: int) -> tuple[list[dict[str, Any]], int]:
    """Keep the ``top`` most helpful crosses, best first. Also return how many were left out."""
    crosses = [
        c | {"views": [view]} for c in columns if c["role"] == "cross" for view in c["views"]
    ]
    crosses.sort(key=lambda cross: -cross["views"][0].get("help", 0.0))
    return [c for c in columns if c["role"] != "cross"] + crosses[:top], len(crosses[top:])


def _column_rows(columns: list[dict[str, Any]]) -> list[list[Any]]:
    views = [view for column in columns for view in column["views"]]
    figures = list(views[0]) if views else []
    if len(figures) <= 2:  # the learner keeps nothing for each view
        return [["column", "role", "features"]] + [
            [c["name"], c["role"], c["features"]] for c in columns
        ]
    return [["column", "role", *figures]] + [
        [column["name"], column["role"], *view.values()]
        for column in columns
        for view in column["views"] or [{}]
    ]
