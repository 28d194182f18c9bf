"""bump."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.cli.common import config_option, format_option, jobs_option, open_mended, say
from kregmod.cli.migrate import show_plan
from kregmod.kernels.registry import read_registry
from kregmod.kernels.signature import short_provider, title
from kregmod.messages import exit_status
from kregmod.workspace.journal import write_together
from kregmod_codemods.bump.run import BumpRequest, plan_bump


@click.command()
@click.argument("operators", nargs=-1)
@click.option("--provider", "providers", multiple=True, required=True, metavar="GLOB", help="Such as cuda.")
@click.option("--opset", type=click.IntRange(1), help="Go up to this opset.  [default: that of the tree's ONNX]")
@click.option("--reviewed", is_flag=True, help="The named operators' kernels are ready, whatever ONNX changed.")
@click.option("--diff", "as_patch", is_flag=True, help="Print a patch, and write nothing.")
@click.option("-v", "--verbose", is_flag=True, help="List every note.")
@config_option
@jobs_option
@format_option("json")
def bump(
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    opset: int | None,
    reviewed: bool,
    as_patch: bool,
    verbose: bool,
    config: Path | None,
    jobs: int,
    style: str,
) -> None:
    """Move OPERATORS to a newer opset: their definitions, their entries and the kernel page.

    Without OPERATORS, it moves all that are behind and whose revision only adds types.
    """
    if reviewed and not operators:
        raise click.UsageError("--reviewed needs the names of the operators that you have reviewed")
    tree = open_mended((), config, writes=not as_patch)
    result = plan_bump(read_registry(tree, jobs), BumpRequest(operators, providers, opset, reviewed))
    moved, lines = [], []
    for move in result.moves:
        revisions = [revision.version for revision in move.revisions]
        new_types = [title(kernel) for kernel in move.new_types]
        moved.append(
            {"provider": move.provider, "operator": move.operator, "revisions": revisions, "new_types": new_types}
        )
        line = f"{short_provider(move.provider)} {move.operator} gains opset {', '.join(map(str, revisions))}"
        lines.append(f"{line}, and now registers {', '.join(new_types)}" if new_types else line)
    if not as_patch:  # before anything is said to have moved
        write_together(tree.root, result.plan.changes)
    if style == "text":
        say(lines or [f"No operator moves, up to opset {result.opset}."], err=as_patch)
    show_plan(
        result.plan, style, as_patch=as_patch, written=not as_patch, verbose=verbose, opset=result.opset, moved=moved
    )
    sys.exit(exit_status(result.plan.findings))
