"""audit."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from kregmod.audit.run import Audit, audit_tree
from kregmod.cli.common import format_option, jobs_option, say, tree_options
from kregmod.messages import count, exit_status
from kregmod.report import machine
from kregmod.report.catalogue import all_messages
from kregmod.report.text import finding_lines, printable, tally
from kregmod.workspace.opening import open_tree


@click.command()
@tree_options
@click.option("--ignore", multiple=True, metavar="CODE[:NAME]", help="Suppress a code, or one operator's or file's.")
@click.option("--base", metavar="REV", help="Report only what is new since the branch left this revision.")
@click.option("--staged", is_flag=True, help="Audit what the next commit would have, and not the working tree.")
@click.option("--opset", type=click.IntRange(1), help="Expect kernels up to this ONNX opset, not the tree's newest.")
@click.option("-v", "--verbose", is_flag=True, help="With --format github, annotate the notes too.")
@jobs_option
@format_option("json", "sarif", "github")
def audit(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    ignore: tuple[str, ...],
    base: str | None,
    staged: bool,
    opset: int | None,
    verbose: bool,
    jobs: int,
    style: str,
) -> None:
    """Check the tables against the kernels' definitions and ONNX's opsets. Changes nothing.

    Exits with 1 on a warning or worse.
    """
    tree = open_tree(paths, config, exclude)
    result = audit_tree(tree.staged() if staged else tree, ignore, base, opset, jobs, config)
    findings = result.findings
    if style == "json":
        counts = {"registrations": result.registrations, "definitions": result.definitions}
        say([machine.to_json(tree.root, **counts, base=base, findings=_finding_objects(result))])
    elif style == "sarif":
        say([machine.to_sarif(tree, findings, all_messages())])
    elif style == "github":
        say(machine.github_lines(tree, findings, verbose=verbose))
    else:
        if findings:
            say([*finding_lines(tree, findings), ""])
        say([_summary(result, base)])
    status = exit_status(findings)
    has_warning = any(finding.severity == "warning" for finding in findings)
    if status == 0 and has_warning:
        status = 1
    sys.exit(status)


def _finding_objects(result: Audit) -> list[dict[str, Any]]:
    objects = []
    for finding in result.findings:
        places = []
        for item in result.members.get(finding, ()):
            places.append({"line": item.position[0], "subject": item.subject, "detail": item.detail})
        objects.append(finding._asdict() | {"places": places})
    return objects


def _summary(result: Audit, base: str | None) -> str:
    audited = f"{count(result.registrations, 'registration')} and {count(result.definitions, 'definition')} audited"
    since = "" if base is None else f" since {printable(base)}"
    return f"{audited}: {tally(result.findings) or 'no findings'}{since}."
