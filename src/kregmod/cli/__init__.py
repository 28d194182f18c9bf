"""The command line. Each command's module loads only when that command runs."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from importlib import import_module
from typing import Any, NoReturn

import click

from kregmod.messages import KregmodError
from kregmod.version import __version__

_COMMANDS = {
    "diff": "migrate",
    "apply": "migrate",
    "check": "migrate",
    "undo": "migrate",
    "verify": "verify",
    "audit": "inspect",
    "list": "inspect",
    "coverage": "inspect",
    "sync": "maintain",
    "docs": "maintain",
    "bump": "maintain",
    "changes": "inspect",
    "explain": "explain",
    "git-setup": "merge",
    "resolve": "merge",
    "merge-driver": "merge",
    "lintrunner": "inspect",
}
_COLLECT_AFTER = 500_000
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def _terminate(*_: object) -> NoReturn:
    raise KeyboardInterrupt


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"kregmod.cli.{_COMMANDS[cmd_name]}")
        return next(item for item in vars(module).values() if isinstance(item, click.Command) and item.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, _terminate)  # so that temporary files are removed
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
            ctx.exit(_PIPE_CLOSED)
        except (KregmodError, OSError) as error:
            click.echo(f"kregmod: error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("kregmod: interrupted; no file is half written, and running it again finishes the job", err=True)
            ctx.exit(_INTERRUPTED)


def run() -> None:
    """The program's entry point."""
    # A run makes many small objects and few cycles; at the default rate, collecting takes a fifth of its time.
    gc.set_threshold(_COLLECT_AFTER)
    try:
        # On Windows click would expand the patterns that options such as --exclude take.
        main(prog_name="kregmod", windows_expand_args=False)
    finally:
        gc.freeze()  # spares the collection at exit


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="kregmod")
def main() -> None:
    """Migrate ONNX Runtime's kernel registration tables to checked constexpr tables.

    Start with `kregmod diff`, then `kregmod apply`, then `kregmod verify`.

    Exit codes: 0 done or clean, 1 something was refused, is pending or differs, 2 an error.
    """
