"""``ftrl inspect`` and ``ftrl export``."""

from typing import Any

import click

from ftrl.cli import options
from ftrl.cli.console import note, plain, print_json, print_table


@click.command()
@click.argument("model")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="Weights, and automatic crosses, to show.",
)
@options.json_option
def inspect(model: str, top: int, as_json: bool) -> None:
    """Show a model's settings, columns and largest weights."""
    import ftrl

    loaded = ftrl.load(model)
    found = loaded.describe(top)
    if as_json:
        print_json(found)
        return
    if loaded.timing:
        settings, roles = found.pop("settings"), found.pop("roles")
        for facts in (found, settings, {"column": "role"} | roles):
            print_table(
                [name.replace("_", " ") if facts is found else name, _text(value)]
                for name, value in facts.items()
            )
            click.echo()
        return
    click.echo(
        f"{found['loss']} loss, {found['rows']:,} rows, {found['features']:,} features "
        f"({found['nonzero']:,} not zero)\n"
    )
    lists = {"classes": found["classes"], "files": found["files"]}
    print_table(
        [name, _text(value)] for name, value in (found["settings"] | lists).items() if value != []
    )
    click.echo()
    columns, hidden = _with_best_crosses(found["columns"], top)
    print_table(_column_rows(columns))
    if hidden:
        click.echo(f"and {hidden:,} crosses that help less; --top or --json shows them")
    click.echo()
    many = found["loss"] == "softmax"
    print_table(
        [["feature", *(map(plain, found["classes"]) if many else ["weight"])]]
        + [[w["name"], *(w["weight"] if many else [w["weight"]])] for w in found["weights"]]
    )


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


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="OUT", default="-", help="A .parquet or .csv file.")
@options.json_option
def export(model: str, output: str, as_json: bool) -> None:
    """Write a model's non-zero weights by name."""
    import ftrl
    from ftrl.io.output import refuse_overwriting

    refuse_overwriting([output], [model])
    count = ftrl.load(model).export(output)
    if as_json:
        print_json({"weights": count}, err=output == "-")
    elif output != "-":
        note(f"Wrote {count:,} weights to {output}.")
