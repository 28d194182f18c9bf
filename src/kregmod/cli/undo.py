"""undo."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from kregmod.cli.advice import with_advice_on_conflicts
from kregmod.cli.common import format_option, jobs_option, progress_line, say, tree_options
from kregmod.cli.migrate import print_patch, report_plan
from kregmod.engine.recipe import choose_recipe
from kregmod.engine.undo import make_undo_plan
from kregmod.messages import exit_status
from kregmod.workspace.opening import open_tree
from kregmod.workspace.writing import write_changes

_NEXT_STEP = (
    "Next: run `kregmod verify`, build, and commit with `git add -A`. Patched scripts stay: they read both styles.",
    "So that `check` does not ask for the migration again, list these files under `exclude` in kregmod.toml,"
    " or mark them `// kregmod: skip-file`.",
)


@click.command()
@tree_options
@click.option("--diff", "as_patch", is_flag=True, help="Print a patch, and write nothing.")
@click.option("--only", multiple=True, metavar="CODEMODS", help="Undo only these.")
@click.option("--skip", multiple=True, metavar="CODEMODS", help="Do not undo these.")
@click.option("-v", "--verbose", is_flag=True, help="List every note, and trace internal errors.")
@jobs_option
@format_option("json")
def undo(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    jobs: int,
    style: str,
    *,
    as_patch: bool,
    verbose: bool,
    **choices: tuple[str, ...],
) -> None:
    """Restore the old style in files or folders, from the code as it stands.

    Generated headers and type policies go too, once nothing needs them and if nobody edited them.
    """
    tree = open_tree(paths, config, exclude)
    recipe = choose_recipe(tree.config, only=choices["only"], skip=choices["skip"])
    with progress_line() as progress:
        plan = with_advice_on_conflicts(make_undo_plan(tree, recipe, jobs=jobs, progress=progress))
    if verbose:
        say(plan.tracebacks, err=True)
    if not as_patch:
        write_changes(tree.root, plan.changes)
        report_plan(plan, style, verbose=verbose, written=True)
        if plan.changes and style == "text":
            say(_NEXT_STEP, err=True)
    elif style == "json":
        report_plan(plan, style, verbose=verbose, patch=plan.patch().decode(errors="surrogateescape"))
    else:
        print_patch(plan, verbose=verbose)
    sys.exit(exit_status(plan.findings))
