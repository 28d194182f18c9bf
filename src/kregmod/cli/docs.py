"""docs."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.cli.common import config_option, format_option, jobs_option
from kregmod.cli.migrate import show_plan
from kregmod.kernels.registry import read_registry
from kregmod.messages import exit_status
from kregmod.page.run import plan_page
from kregmod.workspace.opening import open_tree
from kregmod.workspace.writing import write_changes


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, path_type=Path))
@config_option
@click.option("--diff", "as_patch", is_flag=True, help="Print a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the page is stale.")
@click.option("-v", "--verbose", is_flag=True, help="List every row that stays as it is.")
@jobs_option
@format_option("json")
def docs(folder: Path, config: Path | None, as_patch: bool, check: bool, verbose: bool, jobs: int, style: str) -> None:
    """Bring docs/OperatorKernels.md up to date from the source, without a build."""
    tree = open_tree([folder], config)
    plan = plan_page(read_registry(tree, jobs))
    writes = not (as_patch or check)
    if writes:
        write_changes(tree.root, plan.changes)
    show_plan(plan, style, as_patch=as_patch, written=writes, verbose=verbose)
    sys.exit(max(exit_status(plan.findings), int(check and bool(plan.changes))))
