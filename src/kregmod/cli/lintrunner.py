"""lintrunner: the adapter for ONNX Runtime's linter driver."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from kregmod import api
from kregmod.cli.common import config_option, say
from kregmod.messages.errors import KregmodError
from kregmod.report.machine import lintrunner_line, with_pending


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("@"):
            yield from filter(None, map(os.fsdecode, Path(argument[1:]).read_bytes().splitlines()))
        else:
            yield argument


@click.command()
@click.argument("arguments", nargs=-1, metavar="[@FILE | PATH]...")
@click.option("--code", default="KREGMOD", show_default=True, help="The linter's code in .lintrunner.toml.")
@config_option
def lintrunner(arguments: tuple[str, ...], code: str, config: Path | None) -> None:
    """Report what `check` would, as lintrunner's JSON lines. Always exits with 0.

    It offers no fix for `lintrunner -a`, which keeps only one linter's fix to a file and could
    migrate a provider without its script. The messages say to run `kregmod apply`.
    """
    try:
        if not (paths := list(_paths(arguments))):
            return
        plan = api.plan(*paths, config=config)
    except (KregmodError, OSError) as error:
        say([lintrunner_line(None, None, "error", str(error), code)])
        return
    for finding in with_pending(plan):
        # lintrunner fails on a message of any severity, and on a path that does not exist.
        if finding.severity != "note":
            file, text = plan.tree.root / finding.path, f"{finding.cause}. {finding.remedy}"
            if file.exists():
                say([lintrunner_line(str(file), finding.line, finding.code, text, code)])
            else:
                say([lintrunner_line(None, None, finding.code, f"{finding.path}: {text}", code)])
