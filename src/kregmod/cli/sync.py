"""sync."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.cli.common import format_option, open_mended, say, tree_options
from kregmod.cli.migrate import print_patch
from kregmod.messages import exit_status
from kregmod.report import machine, synced
from kregmod.report.text import summary_lines
from kregmod.sync.run import plan_sync
from kregmod.sync.steps import Request
from kregmod.workspace.journal import write_together


@click.command()
@tree_options
@click.option("--base", metavar="REV", help="Carry over what changed since this revision.  [default: HEAD]")
@click.option("--operator", "operators", multiple=True, metavar="GLOB", help="This operator, changed or not.")
@click.option("--provider", "providers", multiple=True, metavar="GLOB", help="This provider, changed or not.")
@click.option("--kernel", "kernels", multiple=True, metavar="NAME", help="Just this one, such as cpu:Add:7-12:float.")
@click.option("--all", "everything", is_flag=True, help="Every kernel, changed or not.")
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Take this one if several fit.")
@click.option("--diff", "as_patch", is_flag=True, help="Print a patch, and write nothing.")
@click.option("-v", "--verbose", is_flag=True, help="List every entry and note, and trace internal errors.")
@format_option("json")
def sync(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    base: str | None,
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    kernels: tuple[str, ...],
    everything: bool,
    tables: tuple[str, ...],
    as_patch: bool,
    verbose: bool,
    style: str,
) -> None:
    """Make the tables follow the kernels' definitions.

    Define, re-range or delete a kernel in its own file, then run this. PATHS select the kernels that are defined
    there, and those whose table is there.
    """
    tree = open_mended(paths, config, exclude, writes=not as_patch)
    result = plan_sync(tree, Request(base, operators, providers, everything, tables, kernels))
    plan = result.plan
    if verbose:
        say(plan.tracebacks, err=True)
    if not as_patch:
        write_together(tree.root, plan.changes)
    if style == "json":
        fields = machine.plan_fields(plan, written=not as_patch) | synced.sync_fields(result)
        if as_patch:
            fields["patch"] = plan.patch().decode(errors="surrogateescape")
        say([machine.to_json(tree.root, **fields)])
    elif not plan.changes:
        say(synced.no_change_lines(result, verbose=verbose), err=as_patch)
    elif as_patch:
        say(synced.step_lines(result, verbose=verbose), err=True)
        print_patch(plan, verbose=verbose)
    else:
        say([*synced.step_lines(result, verbose=verbose), *summary_lines(plan, written=True, verbose=verbose)])
    sys.exit(exit_status(plan.findings))
