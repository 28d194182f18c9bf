"""lintrunner: the adapter for ONNX Runtime's linter driver."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from kregmod import api
from kregmod.cli.common import config_option, say
from kregmod.messages import Finding, KregmodError
from kregmod.report.machine import lintrunner_line, with_pending
from kregmod.workspace.tree import Tree, open_tree
from kregmod.workspace.workers import available_cores

_MOST_JOBS = 4


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if not argument.startswith("@"):
            yield argument
            continue
        for line in Path(argument[1:]).read_bytes().splitlines():
            if line:
                yield os.fsdecode(line)


@click.command()
@click.argument("arguments", nargs=-1, metavar="[@FILE | PATH]...")
@click.option("--code", default="KREGMOD", show_default=True, help="The linter's code in .lintrunner.toml.")
@click.option("--audit", is_flag=True, help="Report what `audit` would instead.")
@click.option("--base", metavar="REV", help="Audit, and report what is new since this revision, in any file.")
@config_option
def lintrunner(arguments: tuple[str, ...], code: str, audit: bool, base: str | None, config: Path | None) -> None:
    """Report what `check` would, as lintrunner's JSON lines. Always exits with 0.

    It offers no fix for `lintrunner -a`, which keeps only one linter's fix to a file and could
    migrate a provider without its script. The messages say to run `kregmod apply`.
    """
    try:
        paths = list(_paths(arguments))
        if not paths:
            return
        tree, findings = _audit(paths, config, base) if audit or base else _check(paths, config)
    except (KregmodError, OSError) as error:
        say([lintrunner_line(None, None, "error", str(error), code)])
        return
    for finding in findings:
        # lintrunner fails on a message of any severity, and on a path that does not exist.
        if finding.severity == "note":
            continue
        file = tree.root / finding.path
        text = f"{finding.cause}. {finding.remedy}"
        if file.is_file():
            say([lintrunner_line(str(file), finding.line, finding.code, text, code)])
        else:
            say([lintrunner_line(None, None, finding.code, f"{finding.path}: {text}", code)])


def _check(paths: list[str], config: Path | None) -> tuple[Tree, list[Finding]]:
    plan = api.plan(*paths, config=config)
    return plan.tree, with_pending(plan)


def _audit(paths: list[str], config: Path | None, base: str | None) -> tuple[Tree, list[Finding]]:
    from kregmod.audit.run import NOTHING_AUDITED, audit_tree

    jobs = min(available_cores(), _MOST_JOBS)
    tree = open_tree(paths, config)
    if base:  # lintrunner names no deleted file, and a change to one file breaks the entries of another
        tree = open_tree([tree.root], config)
        return tree, audit_tree(tree, base=base, jobs=jobs).findings
    # Most changes are to files without kernels.
    return tree, audit_tree(tree, [NOTHING_AUDITED.code], jobs=jobs).findings
