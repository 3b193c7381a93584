"""The command line: a thin shell over the Python interface.

Commands import the library inside their bodies, so that ``--help`` never loads the compiler.
"""

import gc
import os
import signal
import sys
import threading
from importlib import import_module
from typing import Any, NoReturn

import click

from ftrl import __version__
from ftrl.cli.console import plain, say_when_compiling
from ftrl.errors import FtrlError, naming_flags
from ftrl.options import flag

_STOPPED = "Stopped. Every file is whole: as it was, unless it had just been written."
_GRACE_SECONDS = 0.7

# Each command, and the module that defines it.
COMMANDS = {
    "train": "train",
    "predict": "predict",
    "evaluate": "evaluate",
    "inspect": "inspect",
    "export": "export",
    "blend": "blend",
    "explain": "explain",
    "diff": "diff",
    "regret": "explain",
    "report": "report",
    "remove": "remove",
    "merge": "merge",
    "serve": "serve",
    "warm": "warm",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"ftrl.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FtrlError as error:
            # A part that checks its own argument starts with its name: "half_life must be ...".
            name, must, rule = str(error).partition(" must ")
            command = self.get_command(ctx, ctx.invoked_subcommand or "")
            if command and any(flag(name) in option.opts for option in command.params):
                raise FtrlError(flag(name) + must + rule) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ftrl")
def commands() -> None:
    """Online learning by Follow-the-Regularized-Leader."""


@naming_flags()
def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        return commands.main(arguments, prog_name="ftrl", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo(_STOPPED, err=True)
        return 130
    except (FtrlError, OSError, MemoryError) as error:
        message = "out of memory. Lower --max-features" if isinstance(error, MemoryError) else error
        click.echo(f"Error: {plain(str(message))}", err=True)
        return 1


def _interrupt(*_: object) -> None:
    """Unwind as usual, but do not wait for a thread that is compiling."""
    threading.Timer(_GRACE_SECONDS, _stop_now).start()
    raise KeyboardInterrupt


def _stop_now() -> None:
    for draft in list(getattr(sys.modules.get("ftrl.io.output"), "DRAFTS", ())):
        draft.unlink(missing_ok=True)
    click.echo(_STOPPED, err=True)
    os._exit(130)


def main() -> NoReturn:
    """The ``ftrl`` program."""
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin at start-up
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # it reuses freed pages best
    gc.set_threshold(200_000)  # loading the compiler makes many objects and no garbage
    say_when_compiling()
    status = run()
    try:
        sys.stdout.flush()
    except OSError:
        status = status or 1
    os._exit(status)  # everything is on disk, and tearing the compiler down takes 0.1 s
