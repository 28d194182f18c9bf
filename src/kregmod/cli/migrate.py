"""The commands of the migration: diff, apply, check and undo."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kregmod.cli.common import combined, format_option, jobs_option, say, tree_options, wants_colour
from kregmod.messages import exit_status
from kregmod.report.text import coloured_patch, printable, summary_lines
from kregmod.workspace.git import GitMissing, work_tree
from kregmod.workspace.progress import progress
from kregmod.workspace.tree import open_tree

if TYPE_CHECKING:
    from kregmod.engine.planner import Plan
_CONFLICT = "conflict-markers"
_SET_UP = "`kregmod git-setup` lets old-style branches rebase without conflicts; each clone needs it once."
_NEXT_STEP = (
    "Next: run `kregmod verify`, build, and commit with `git add -A`. A script that stays patched reads both styles.",
    "So that `check` does not ask for the migration again, list these files under `exclude` in kregmod.toml,"
    " or mark them `// kregmod: skip-file`.",
)


def next_step(plan: Plan) -> str:
    """For someone who has just applied the plan."""
    if work_tree(plan.tree.root) is None:
        return "Next: build the tree. `kregmod verify` needs a git clone, to compare with a commit."
    step = "Next: run `kregmod verify`, build, and commit with `git add -A`, since there may be new files."
    return f"{step}\n{_SET_UP}" if _lacks_the_merge_driver(plan) else step


def with_advice_on_conflicts(plan: Plan) -> Plan:
    """Tells a clone that has stopped in a conflict how to avoid the next one."""
    if not any(finding.code == _CONFLICT for finding in plan.findings) or not _lacks_the_merge_driver(plan):
        return plan
    findings = [
        item._replace(remedy=f"{item.remedy} {_SET_UP}") if item.code == _CONFLICT else item for item in plan.findings
    ]
    return replace(plan, findings=tuple(findings))


def _lacks_the_merge_driver(plan: Plan) -> bool:
    from kregmod.merge.setup import is_installed

    try:
        return work_tree(plan.tree.root) is not None and not is_installed(plan.tree.root)
    except GitMissing:
        return False


def _codemod_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from kregmod.engine.codemod import installed_codemods

    return [codemod.name for codemod in installed_codemods() if codemod.name.startswith(typed)]


def _parameters(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, object]:
    parameters = {}
    for assignment in given:
        key, sign, value = assignment.partition("=")
        if not sign:
            raise click.BadParameter(f"'{assignment}' is not of the form KEY=VALUE")
        parameters[key.strip()] = _as_toml_or_text(value)
    return parameters


def _as_toml_or_text(value: str) -> object:
    import tomllib

    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value


_plan_options = combined(
    click.option("--recipe", default="migrate", show_default=True, metavar="NAME", help="The codemods to run."),
    click.option("--only", multiple=True, metavar="CODEMODS", shell_complete=_codemod_names, help="Run only these."),
    click.option("--skip", multiple=True, metavar="CODEMODS", shell_complete=_codemod_names, help="Do not run these."),
    click.option(
        "--set", "parameters", multiple=True, metavar="KEY=VALUE", callback=_parameters, help="A codemod's setting."
    ),
    tree_options,
    click.option("--with-tests", is_flag=True, help="Also write GoogleTest files for the checks."),
    click.option("-v", "--verbose", is_flag=True, help="List every note, and trace internal errors."),
    jobs_option,
)


def _plan(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    recipe: str,
    jobs: int,
    verbose: bool,
    expects_edits: bool = True,
    **choices: Any,
) -> Plan:
    tree = open_tree(paths, config, exclude)
    with tree.surveying(jobs, whole=False, for_edits=expects_edits):  # meanwhile the engine loads
        from kregmod.engine.codemod import choose_recipe
        from kregmod.engine.planner import plan_project, project_for
        from kregmod.engine.script import READER

        chosen = choose_recipe(tree.config, recipe, **choices)
        project = project_for(tree, chosen)
        providers = (*READER.inputs, *tree.config.scraped_files) if expects_edits else ()
        project.sources.read_headers(filter(tree.is_selected, providers))
    plan = plan_project(project, chosen, jobs=jobs)
    if verbose:
        say(plan.tracebacks, err=True)
    return with_advice_on_conflicts(plan)


def report_plan(plan: Plan, style: str, *, verbose: bool, written: bool = False, **extra: Any) -> None:
    if style == "text":
        say(summary_lines(plan, written=written, verbose=verbose))
        return
    from kregmod.report import machine
    from kregmod.report.catalogue import all_messages

    if style == "json":
        say([machine.to_json(plan.tree.root, **machine.plan_fields(plan, written=written), **extra)])
    elif style == "sarif":
        say([machine.to_sarif(plan.tree, machine.with_pending(plan), all_messages())])
    else:
        say(machine.github_lines(plan.tree, machine.with_pending(plan), verbose=verbose))


def print_patch(plan: Plan, *, verbose: bool) -> None:
    """The patch on standard output, and the summary on standard error."""
    patch = coloured_patch(plan.patch()) if wants_colour(sys.stdout) else plan.patch()
    progress.stop()
    sys.stdout.buffer.write(patch)
    sys.stdout.flush()
    say(summary_lines(plan, written=False, verbose=verbose), err=True)
    if _must_be_applied_elsewhere(plan):
        top = printable(plan.tree.display(""))
        say([f"Run `git apply` in {top}, not here: it silently skips the files outside its folder."], err=True)


def show_plan(plan: Plan, style: str, *, as_patch: bool, written: bool, verbose: bool, **extra: Any) -> None:
    """Reports on a plan, with its patch if that was asked for."""
    if as_patch and style == "text":
        print_patch(plan, verbose=verbose)
    else:
        extra |= {"patch": plan.patch().decode(errors="surrogateescape")} if as_patch else {}
        report_plan(plan, style, verbose=verbose, written=written, **extra)


def _must_be_applied_elsewhere(plan: Plan) -> bool:
    tree = plan.tree
    if any(tree.display(change.path).startswith(os.pardir + os.sep) for change in plan.changes):
        return True
    is_below_root = tree.display("").startswith(os.pardir)
    return bool(plan.changes) and is_below_root and not work_tree(tree.root)


@click.command()
@_plan_options
@click.option("--stat", is_flag=True, help="Print the summary alone.")
@format_option("json")
def diff(stat: bool, style: str, verbose: bool, **options: Any) -> None:
    """Preview the migration as a patch. Writes nothing.

    The patch goes to standard output, for `git apply`; the summary goes to standard error.
    """
    plan = _plan(verbose=verbose, **options)
    show_plan(plan, style, as_patch=not stat, written=False, verbose=verbose)
    sys.exit(exit_status(plan.findings))


@click.command()
@_plan_options
@format_option("json")
def apply(style: str, verbose: bool, **options: Any) -> None:
    """Migrate files or folders in place."""
    from kregmod.workspace.writing import write_changes

    plan = _plan(verbose=verbose, **options)
    write_changes(plan.tree.root, plan.changes)
    report_plan(plan, style, verbose=verbose, written=True)
    if plan.changes and style == "text":
        say([next_step(plan)], err=True)
    sys.exit(exit_status(plan.findings))


@click.command()
@_plan_options
@format_option("json", "sarif", "github")
def check(style: str, verbose: bool, **options: Any) -> None:
    """Say what `apply` would change, and exit with 1 if anything."""
    plan = _plan(verbose=verbose, expects_edits=False, **options)
    report_plan(plan, style, verbose=verbose)
    sys.exit(max(exit_status(plan.findings), int(bool(plan.changes))))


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
    """Restore the old style in files or folders; where git has it, the text from before the migration.

    Generated headers and type policies go too, once nothing needs them and if nobody edited them.
    """
    from kregmod.engine.codemod import choose_recipe
    from kregmod.engine.undo import make_undo_plan
    from kregmod.merge.history import with_history
    from kregmod.workspace.writing import write_changes

    tree = open_tree(paths, config, exclude)
    recipe = choose_recipe(tree.config, only=choices["only"], skip=choices["skip"])
    plan = with_advice_on_conflicts(with_history(make_undo_plan(tree, recipe, jobs=jobs), recipe.codemods))
    if verbose:
        say(plan.tracebacks, err=True)
    if not as_patch:
        write_changes(tree.root, plan.changes)
    show_plan(plan, style, as_patch=as_patch, written=not as_patch, verbose=verbose)
    if plan.changes and style == "text" and not as_patch:
        say(_NEXT_STEP, err=True)
    sys.exit(exit_status(plan.findings))
