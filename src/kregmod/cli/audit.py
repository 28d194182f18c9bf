"""The command audit, and the adapter for lintrunner."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import kregmod
from kregmod.audit.observation import Observation
from kregmod.audit.run import NOTHING_AUDITED, audit_tree
from kregmod.cli.common import config_option, format_option, jobs_option, say, tree_options
from kregmod.messages import KregmodError, count, exit_status
from kregmod.report.machine import github_lines, lintrunner_line, to_json, to_sarif, with_pending
from kregmod.report.text import finding_lines, printable, tally
from kregmod.workspace.tree import open_tree
from kregmod.workspace.workers import available_cores

_MOST_JOBS = 4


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
    ignore: Sequence[str], base: str | None, opset: int | None, verbose: bool, jobs: int, style: str, **selection: Any
) -> None:
    """Check the tables against the kernels' definitions and ONNX's opsets. Changes nothing.

    Exits with 1 on a warning or worse.
    """
    tree = open_tree(**selection)
    findings, members, registrations, definitions = audit_tree(tree, ignore, base, opset, jobs, selection["config"])
    if style == "json":
        objects = [item._asdict() | {"places": list(map(_place, members.get(item, ())))} for item in findings]
        say([to_json(tree.root, registrations=registrations, definitions=definitions, base=base, findings=objects)])
    elif style == "sarif":
        from kregmod.report.catalogue import all_messages  # it loads every command

        say([to_sarif(tree, findings, all_messages())])
    elif style == "github":
        say(github_lines(tree, findings, verbose=verbose))
    else:
        audited = f"{count(registrations, 'registration')} and {count(definitions, 'definition')} audited"
        since = "" if base is None else f" since {printable(base)}"
        say([*finding_lines(tree, findings), ""] if findings else [])
        say([f"{audited}: {tally(findings) or 'no findings'}{since}."])
    sys.exit(exit_status(findings) or int(any(finding.severity == "warning" for finding in findings)))


def _place(item: Observation) -> dict[str, Any]:
    return {"line": item.position[0], "subject": item.subject, "detail": item.detail}


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("@"):
            yield from map(os.fsdecode, filter(None, Path(argument[1:]).read_bytes().splitlines()))
        else:
            yield argument


@click.command()
@click.argument("arguments", nargs=-1, metavar="[@FILE | PATH]...")
@click.option("--code", default="KREGMOD", show_default=True, help="The linter's code in .lintrunner.toml.")
@click.option("--audit", is_flag=True, help="Report what `audit` would instead.")
@click.option("--base", metavar="REV", help="Audit, and report what is new since this revision, in any file.")
@config_option
def lintrunner(arguments: Sequence[str], code: str, audit: bool, base: str | None, config: Path | None) -> None:
    """Report what `check` would, as lintrunner's JSON lines. Always exits with 0.

    It offers no fix for `lintrunner -a`, which keeps only one linter's fix to a file and could
    migrate a provider without its script. The messages say to run `kregmod apply`.
    """
    try:
        paths = list(_paths(arguments))
        if not paths:
            return
        if audit or base:
            tree, jobs = open_tree(paths, config), min(available_cores(), _MOST_JOBS)
            if base:  # lintrunner names no deleted file, and a change to one file breaks the entries of another
                tree = open_tree([tree.root], config)
            # Most changes are to files without kernels.
            findings = audit_tree(tree, [] if base else [NOTHING_AUDITED.code], base, jobs=jobs).findings
        else:
            plan = kregmod.plan(*paths, config=config)
            tree, findings = plan.tree, with_pending(plan)
    except (KregmodError, OSError) as error:
        say([lintrunner_line(code, "error", str(error))])
        return
    # lintrunner fails on a message of any severity, and on a path that does not exist.
    for finding in findings:
        if finding.severity == "note":
            continue
        file, text = tree.root / finding.path, f"{finding.cause}. {finding.remedy}"
        if file.is_file():
            say([lintrunner_line(code, finding.code, text, str(file), finding.line)])
        else:
            say([lintrunner_line(code, finding.code, f"{finding.path}: {text}")])
