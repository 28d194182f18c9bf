"""The command line. Each command's module loads only when that command runs."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from kregmod.messages import KregmodError
from kregmod.version import __version__
from kregmod.workspace.progress import progress
from kregmod.workspace.workers import wait_for_workers

# For each job, its commands and their modules.
_JOBS = {
    "Migrate": {"diff": "migrate", "apply": "migrate", "verify": "verify", "check": "migrate", "undo": "migrate"},
    "Keep merging": {"git-setup": "merge", "resolve": "merge"},
    "Maintain kernels": {"audit": "audit", "sync": "maintain", "bump": "maintain", "docs": "maintain"},
    "Ask": {"list": "ask", "coverage": "ask", "changes": "ask", "explain": "explain"},
    "Called by git and lintrunner, not by you": {"merge-driver": "merge", "lintrunner": "audit"},
}
_COMMANDS = {name: module for commands in _JOBS.values() for name, module in commands.items()}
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in _JOBS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(job):
                formatter.write_dl([(f"{item.name:12}", item.get_short_help_str(sys.maxsize)) for item in commands])

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, _terminate)  # so that temporary files are removed
        try:
            with progress.shown():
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
    # With PYTHONUNBUFFERED, Python's own stream passes over a short write.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)  # noqa: SIM115
    try:
        # On Windows click would expand the patterns that options such as --exclude take.
        main(prog_name="kregmod", windows_expand_args=False)
    except SystemExit as end:
        with suppress(OSError, KeyboardInterrupt):
            sys.stdout.flush()
            wait_for_workers()
        os._exit(int(end.code or 0))  # Python would free each object first, which takes a twentieth of `check`


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="kregmod")
def main() -> None:
    """Migrate ONNX Runtime's kernel registration tables to checked constexpr tables.

    Start with `kregmod diff`, then `kregmod apply`, then `kregmod verify`.

    Exit codes: 0 done or clean, 1 something was refused, is pending or differs, 2 an error.
    """
