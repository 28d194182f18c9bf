"""bump."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.cli.common import config_option, format_option, jobs_option, say
from kregmod.cli.migrate import carry_out
from kregmod.kernels.registry import read_registry
from kregmod.kernels.signature import short_provider
from kregmod.messages import exit_status
from kregmod.workspace.opening import open_tree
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

    Without OPERATORS, it moves all that are behind and whose revision changes nothing but the allowed types.
    """
    if reviewed and not operators:
        raise click.UsageError("--reviewed needs the names of the operators that you have reviewed")
    result = plan_bump(read_registry(open_tree((), config), jobs), BumpRequest(operators, providers, opset, reviewed))
    moved = [
        {"provider": move.provider, "operator": move.operator, "revisions": [item.version for item in move.revisions]}
        for move in result.moves
    ]
    if style == "text":
        lines = []
        for move in result.moves:
            versions = ", ".join(str(revision.version) for revision in move.revisions)
            lines.append(f"{short_provider(move.provider)} {move.operator} gains opset {versions}")
        say(lines or [f"No operator moves, up to opset {result.opset}."], err=as_patch)
    carry_out(
        result.plan, style, as_patch=as_patch, writes=not as_patch, verbose=verbose, opset=result.opset, moved=moved
    )
    sys.exit(exit_status(result.plan.findings))
