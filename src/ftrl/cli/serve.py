"""``ftrl serve``."""

from pathlib import Path

import click

from ftrl.cli import options


@click.command()
@click.argument("model")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 for any."
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="Processes.  [default: 1]",
)
@click.option("--learn", is_flag=True, help="Also learn the rows that are sent to /learn.")
@click.option(
    "-o", "--output", metavar="MODEL", callback=options.model_file, help="Where --learn saves."
)
@click.option(
    "--checkpoint",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How often --learn saves.",
)
def serve(
    model: str,
    *,
    host: str,
    port: int,
    workers: int,
    learn: bool,
    output: str | None,
    checkpoint: float,
) -> None:
    """Serve predictions over HTTP, reloading MODEL if it changes.

    /learn needs the bearer token in FTRL_TOKEN. So does everything but health, unless --host is
    a loopback address.
    """
    if learn != (output is not None):
        raise click.UsageError("--learn and -o go together: the model learns, and is saved there")
    if learn and workers > 1:
        raise click.UsageError("--learn needs one process, so leave out --workers")
    from ftrl.serving import server

    saved = None if output is None else Path(output)
    server.serve(server.Options(Path(model), host, port, workers, saved, checkpoint))
