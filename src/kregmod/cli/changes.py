"""changes."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.changes.run import find_changes
from kregmod.cli.common import config_option, format_option, say
from kregmod.report import changed, machine
from kregmod.workspace.tree import open_tree


@click.command()
@click.argument("base")
@click.argument("revision", metavar="[REV]", required=False)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave matching files and folders out.")
@config_option
@format_option("markdown", "json")
def changes(base: str, revision: str | None, exclude: tuple[str, ...], config: Path | None, style: str) -> None:
    """List the kernels added, removed, re-ranged or re-guarded.

    It compares BASE with REV, or with the working tree, whatever their style. If the last revision that you name is
    a merge, it also names the kernels that the merge lost or brought back, and then exits with 1.
    """
    tree = open_tree((), config, exclude)
    found = find_changes(tree, base, revision)
    if style == "json":
        findings = machine.finding_objects(found.findings)
        say([machine.to_json(tree.root, **changed.json_fields(found), findings=findings)])
    elif style == "markdown":
        say(changed.markdown_lines(found))
    else:
        say(changed.text_lines(found, tree))
    sys.exit(found.exit_status)
