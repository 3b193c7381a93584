"""Options that several commands share."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import click

from ftrl.io.formats import FORMATS
from ftrl.options import flag

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _listed(_context: Any, _option: Any, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for names in lists if names for name in names.split(","))


def model_file(_context: Any, _option: Any, path: str | None) -> str | None:
    if path == "-":
        raise click.BadParameter("a model is saved to a file: give its name")
    return path


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
model_output_option = click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    callback=model_file,
    help="Where to save the model.",
)
files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)
threads_option = click.option(
    "--threads", type=int, help="Threads to use; results never depend on it."
)
dask_options: Callable[[Any], Any] = together(
    click.option("--workers", type=int, metavar="N", help="Share the work among Dask workers."),
    click.option(
        "--scheduler", metavar="ADDRESS", help="The Dask cluster to use.  [default: a local one]"
    ),
)
on_error_option = click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"]),
    help="Stop at a bad row, or skip it.  [default: fail]",
)
reading_options: Callable[[Any], Any] = together(
    click.option(
        "--format",
        type=click.Choice(list(FORMATS)),
        help="The files' format, if their extension does not say.",
    ),
    click.option(
        "--separator", metavar="CHAR", help="The character between cells, or the word tab."
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option(
        "--columns",
        metavar="COLUMNS",
        multiple=True,
        callback=_listed,
        help="Names for the columns, in order.",
    ),
    click.option(
        "--encoding", metavar="NAME", help="The text's encoding, such as utf-8 or cp1252."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def declared(holder: type) -> list[Callable[[Any], Any]]:
    """Return a decorator for each of a dataclass's fields that is an `ftrl.options.option`."""
    hints, decorators = get_type_hints(holder), []
    for field in dataclasses.fields(holder):
        if shown := field.metadata.get("help"):
            hint, name = hints[field.name], flag(field.name)
            kind = (get_args(hint) or [hint])[0]
            decorator = click.option(
                f"{name}/--no-{name[2:]}" if kind is bool else name,
                type=click.Choice(shown.choices) if shown.choices else kind,
                multiple=get_origin(hint) is tuple,
                default=None,
                metavar=shown.metavar,
                help=shown.text,
            )
            decorators.append(decorator)
    return decorators
