"""The commands that maintain kernels: sync, docs and bump."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from kregmod.bump.run import BumpRequest, plan_bump
from kregmod.cli.common import config_option, format_option, jobs_option, open_mended, say, tree_options
from kregmod.cli.migrate import show_plan
from kregmod.kernels.registry import read_registry
from kregmod.messages import exit_status
from kregmod.page import plan_page
from kregmod.report.synced import bump_fields, move_lines, no_change_lines, step_lines, sync_fields, task_lines
from kregmod.sync.run import plan_sync
from kregmod.sync.steps import Request
from kregmod.workspace.tree import open_tree
from kregmod.workspace.writing import write_changes, write_together

_diff_option = click.option("--diff", "as_patch", is_flag=True, help="Print a patch, and write nothing.")


@click.command()
@tree_options
@click.option("--base", metavar="REV", help="Carry over what changed since this revision.  [default: HEAD]")
@click.option("--operator", "operators", multiple=True, metavar="GLOB", help="This operator, changed or not.")
@click.option("--provider", "providers", multiple=True, metavar="GLOB", help="This provider, changed or not.")
@click.option("--kernel", "kernels", multiple=True, metavar="NAME", help="Just this one, such as cpu:Add:7-12:float.")
@click.option("--all", "everything", is_flag=True, help="Every kernel, changed or not.")
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Take this one if several fit.")
@_diff_option
@click.option("-v", "--verbose", is_flag=True, help="List every entry and note, and trace internal errors.")
@format_option("json")
def sync(
    paths: Sequence[Path],
    exclude: Sequence[str],
    config: Path | None,
    as_patch: bool,
    verbose: bool,
    style: str,
    **request: Any,
) -> None:
    """Make the tables follow the kernels' definitions.

    Define, re-range or delete a kernel in its own file, then run this. PATHS select the kernels that are defined
    there, and those whose table is there.
    """
    tree = open_mended(paths, config, exclude, writes=not as_patch)
    result = plan_sync(tree, Request(**request))
    plan = result.plan
    if verbose:
        say(plan.tracebacks, err=True)
    if not as_patch:
        write_together(tree.root, plan.changes)
    if style == "text":
        lines = step_lines if plan.changes else no_change_lines
        say(lines(result, verbose=verbose), err=as_patch)
    if style != "text" or plan.changes:
        show_plan(plan, style, as_patch=as_patch, written=not as_patch, verbose=verbose, **sync_fields(result))
    sys.exit(exit_status(plan.findings))


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, path_type=Path))
@config_option
@_diff_option
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the page is stale.")
@click.option("-v", "--verbose", is_flag=True, help="List every row that stays as it is.")
@jobs_option
@format_option("json")
def docs(folder: Path, config: Path | None, as_patch: bool, check: bool, verbose: bool, jobs: int, style: str) -> None:
    """Bring the kernel page and the JS page up to date, without a build."""
    plan = plan_page(read_registry(open_tree([folder], config), jobs))
    writes = not (as_patch or check)
    if writes:
        write_changes(plan.tree.root, plan.changes)
    show_plan(plan, style, as_patch=as_patch, written=writes, verbose=verbose)
    sys.exit(exit_status(plan.findings) or int(check and bool(plan.changes)))


@click.command()
@click.argument("operators", nargs=-1)
@click.option("--provider", "providers", multiple=True, required=True, metavar="GLOB", help="Such as cuda.")
@click.option("--opset", type=click.IntRange(1), help="Go up to this opset.  [default: that of the tree's ONNX]")
@click.option(
    "--reviewed", "is_reviewed", is_flag=True, help="The named operators' kernels are ready, whatever ONNX changed."
)
@_diff_option
@click.option("-v", "--verbose", is_flag=True, help="List every note.")
@config_option
@jobs_option
@format_option("json")
def bump(as_patch: bool, verbose: bool, config: Path | None, jobs: int, style: str, **options: Any) -> None:
    """Move OPERATORS to a newer opset: their definitions, their entries and the kernel page.

    Without OPERATORS, it moves all that are behind and whose revision only adds types.
    """
    request = BumpRequest(**options)
    if request.is_reviewed and not request.operators:
        raise click.UsageError("--reviewed needs the names of the operators that you have reviewed")
    tree = open_mended((), config, writes=not as_patch)
    result = plan_bump(read_registry(tree, jobs), request)
    if not as_patch:  # before anything is said to have moved
        write_together(tree.root, result.plan.changes)
    if style == "text":
        say(move_lines(result), err=as_patch)
    show_plan(result.plan, style, as_patch=as_patch, written=not as_patch, verbose=verbose, **bump_fields(result))
    if style == "text":
        say(task_lines(result, verbose=verbose), err=as_patch)
    sys.exit(exit_status(result.plan.findings))
