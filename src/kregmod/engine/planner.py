"""From a tree and a recipe to a checked plan. Reads files and writes none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kregmod.engine.codemod import Recipe, installed_codemods, source_needles
from kregmod.engine.draft import Project
from kregmod.engine.edits import Change, in_writing_order, unified_diff
from kregmod.engine.file_plan import FilePlan, plan_file, plan_script
from kregmod.engine.readers import find_readers, remedy_for
from kregmod.engine.script import Script
from kregmod.kernels.names.surroundings import read_or_report
from kregmod.messages import Finding, Tally
from kregmod.messages.engine import (
    NOT_CHECKED_OUT,
    SCRIPT_NOT_PATCHED,
    SCRIPT_UNCHECKED,
    SCRIPT_UNPATCHABLE,
    SHARED_FILE,
)
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import working

_FILES_WORTH_A_PROCESS = 8
Planner = Callable[[Project, str, bytes], FilePlan]


@dataclass(frozen=True)
class Plan:
    """What `apply` would do. `changes` are in the order in which they are safe to write."""

    tree: Tree
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    tables: int  # all that were read, changed or not
    tallies: tuple[Tally, ...] = ()  # how to word the counts
    tracebacks: tuple[str, ...] = ()  # of internal errors

    def patch(self) -> bytes:
        """The changes as a patch for `git apply`."""
        changes = sorted(self.changes, key=lambda change: change.path)
        return b"".join(unified_diff(self.tree.patch_prefix + change.path, change) for change in changes)


def combine(tree: Tree, plans: Iterable[FilePlan], tallies: Iterable[Tally] = ()) -> Plan:
    changes: dict[str, Change] = {}
    findings: set[Finding] = set()
    plans = sorted(plans, key=lambda plan: plan.path)
    for plan in plans:
        if plan.changes and not tree.is_checked_out(plan.path):
            plan = plan.stopped_by(NOT_CHECKED_OUT.in_file(plan.path, "it is not checked out"))
        findings.update(plan.findings)
        # Several files may ask for the same new file; the first is as good as any.
        if shared := [change.path for change in plan.changes if change.path in changes and change.before is not None]:
            findings.add(SHARED_FILE.in_file(plan.path, f"the plan for another file also changes {shared[0]}"))
            continue
        for change in plan.changes:
            changes.setdefault(change.path, change)
    tables = sum(plan.tables for plan in plans)
    tracebacks = tuple(f"{plan.path}: {plan.traceback}" for plan in plans if plan.traceback)
    return Plan(tree, in_writing_order(changes.values()), tuple(sorted(findings)), tables, tuple(tallies), tracebacks)


def tree_after(plan: Plan) -> Tree:
    return Project(plan.tree).after(plan.changes).tree


def make_plan(tree: Tree, recipe: Recipe, *, jobs: int = 1) -> Plan:
    return plan_project(project_for(tree, recipe), recipe, jobs=jobs)


def plan_project(project: Project, recipe: Recipe, *, jobs: int) -> Plan:
    tree = project.tree
    paths = tree.selected_with(source_needles(recipe.codemods, tree.config))
    scripts = [script for script in project.scripts if tree.is_selected(script.path)]
    plans = plan_each(project, partial(plan_file, codemods=recipe.codemods), paths, jobs, scripts)
    patches = {script.path: plans.pop(0) for script in scripts}
    for script in project.scripts:
        plans = _with_script(plans, script, patches.get(script.path), tree)
    if any(plan.tables for plan in plans):
        plans += [FilePlan("", (), tuple(codemod.review(project))) for codemod in recipe.codemods]
    # Those of a codemod that was left out count too, as zero.
    counted = [item for item in installed_codemods() if recipe.name in item.recipes or item in recipe.codemods]
    return combine(tree, plans, [tally for codemod in counted for tally in codemod.tallies])


def project_for(tree: Tree, recipe: Recipe) -> Project:
    tree.config = tree.config.with_parameters(recipe.parameters, f"recipe '{recipe.name}'")
    return Project(tree, list(find_readers(tree, recipe.codemods)), with_tests=recipe.with_tests)


def plan_each(
    project: Project, planner: Planner, paths: Sequence[str], jobs: int, scripts: Sequence[Script] = ()
) -> list[FilePlan]:
    """Those of the scripts come first."""
    tasks = [partial(plan_script, script, project.tree.config) for script in scripts]
    tasks += [partial(_plan_path, project, planner, path) for path in sorted(paths, key=project.tree.size)[::-1]]
    with working("planning", tasks, min(jobs - 1, len(paths) // _FILES_WORTH_A_PROCESS)) as results:
        return list(results)


def _plan_path(project: Project, planner: Planner, path: str) -> FilePlan:
    data = read_or_report(project.tree, path)
    return FilePlan(path, (), (data,)) if isinstance(data, Finding) else planner(project, path, data)


def _with_script(plans: list[FilePlan], script: Script, patched: FilePlan | None, tree: Tree) -> list[FilePlan]:
    """Adds the plan for a script: one that was selected, or that reads a table that was."""
    read = [plan for plan in plans if plan.tables and script.reads(plan.path)]
    held = [plan.path for plan in read if script.path in plan.held_by]
    if not patched and not read:
        return plans
    patched = patched or plan_script(script, tree.config)
    doubts = [finding for finding in patched.findings if finding.code == SCRIPT_UNPATCHABLE.code]
    if doubts and not held:  # a script that is not understood is a refusal only while it holds a file back
        notes = [SCRIPT_UNCHECKED.at(item.path, (item.line, item.column), item.cause) for item in doubts[:1] if read]
        patched = replace(patched, findings=(*(item for item in patched.findings if item not in doubts), *notes))
    revised = {}
    for plan in read:
        if patched.failed and plan.changes:
            cause = f"{script.path} may read this file as text, and patching it failed"
            revised[plan.path] = plan.stopped_by(SCRIPT_NOT_PATCHED.in_file(plan.path, cause))
        elif plan.path in held and script.on_disk:
            findings, index = list(plan.findings), plan.held_by.index(script.path)
            findings[index] = findings[index]._replace(remedy=remedy_for(script, held))
            revised[plan.path] = replace(plan, findings=tuple(findings))
    return [*(revised.get(plan.path, plan) for plan in plans), patched]
