"""From a tree and a recipe to a checked plan. Reads files and writes none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kregmod.engine.codemod import Codemod, source_needles
from kregmod.engine.file_plan import FilePlan, plan_file, plan_script
from kregmod.engine.plan import Plan, combine
from kregmod.engine.project import Project
from kregmod.engine.recipe import Recipe, installed_codemods
from kregmod.engine.scripts.finding import find_readers, remedy_for
from kregmod.engine.scripts.script import Script
from kregmod.kernels.sources import read_or_report
from kregmod.messages import Finding, Tally
from kregmod.messages.engine import SCRIPT_NOT_PATCHED, SCRIPT_UNCHECKED, SCRIPT_UNPATCHABLE
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Context, Workers

Progress = Callable[[int, int, str], None]  # done, total, and what was last done

_FILES_WORTH_A_PROCESS = 8


class _Job(NamedTuple):
    """What every worker needs."""

    project: Project
    codemods: Sequence[Codemod]


def make_plan(tree: Tree, recipe: Recipe, *, jobs: int = 1, progress: Progress | None = None) -> Plan:
    tree.config = tree.config.with_parameters(recipe.parameters, f"recipe '{recipe.name}'")
    project = Project(tree, list(find_readers(tree, recipe.codemods)), with_tests=recipe.with_tests)
    paths = tree.selected_with(source_needles(recipe.codemods, tree.config))
    selected = [number for number, script in enumerate(project.scripts) if tree.is_selected(script.path)]
    with Workers(_Job(project, recipe.codemods), min(jobs - 1, len(paths) // _FILES_WORTH_A_PROCESS)) as workers:
        patching = {number: workers.submit(_patch_numbered_script, number) for number in selected}
        plans = plan_each(workers, _plan_path, sorted(paths, key=tree.size, reverse=True), progress)
        patches = {number: patched() for number, patched in patching.items()}
    return combine(tree, _with_scripts(project, plans, patches), _tallies(recipe))


def _tallies(recipe: Recipe) -> list[Tally]:
    """Those of a codemod that was left out count too, as zero."""
    tallies: list[Tally] = []
    for codemod in installed_codemods():
        if recipe.name in codemod.recipes or codemod in recipe.codemods:
            tallies += codemod.tallies
    return tallies


def plan_each(
    workers: Workers[Context], plan: Callable[[Context, str], FilePlan], paths: Sequence[str], progress: Progress | None
) -> list[FilePlan]:
    plans = []
    for pending in [workers.submit(plan, path) for path in paths]:
        plans.append(pending())
        if progress:
            progress(len(plans), len(paths), plans[-1].path)
    return plans


def _plan_path(job: _Job, path: str) -> FilePlan:
    data = read_or_report(job.project.tree, path)
    if isinstance(data, Finding):
        return FilePlan(path, (), (data,))
    return plan_file(job.project, job.codemods, path, data)


def _patch_numbered_script(job: _Job, number: int) -> FilePlan:
    return _patch_script(job.project.scripts[number], job.project.tree)


def _patch_script(script: Script, tree: Tree) -> FilePlan:
    if not script.patchable:
        return FilePlan(script.path)
    if script.report.patches:
        return plan_script(script, tree.config)
    return FilePlan(script.path, (), script.report.findings)


def _with_scripts(project: Project, plans: list[FilePlan], patches: dict[int, FilePlan]) -> list[FilePlan]:
    """A script that was not selected is patched too if it reads a table that was."""
    patches = dict(patches)
    for number, script in enumerate(project.scripts):
        if number not in patches and _reads_a_table(script, plans):
            patches[number] = _patch_script(script, project.tree)
    for number, patched in patches.items():
        plans = _with_script(plans, project.scripts[number], _as_it_matters(plans, project.scripts[number], patched))
    for script in project.scripts:
        plans = _with_remedy(plans, script)
    return plans


def _as_it_matters(plans: Sequence[FilePlan], script: Script, patched: FilePlan) -> FilePlan:
    """A script that is not understood is a refusal only while it holds a file back."""
    if any(script.path in plan.held_by for plan in plans):
        return patched
    doubts = [finding for finding in patched.findings if finding.code == SCRIPT_UNPATCHABLE.code]
    findings = [finding for finding in patched.findings if finding not in doubts]
    if doubts and _reads_a_table(script, plans):
        findings.append(SCRIPT_UNCHECKED.at(doubts[0].path, (doubts[0].line, doubts[0].column), doubts[0].cause))
    return replace(patched, findings=tuple(findings))


def _with_remedy(plans: list[FilePlan], script: Script) -> list[FilePlan]:
    held = [plan.path for plan in plans if script.path in plan.held_by]
    if not held or not script.on_disk:
        return plans
    remedy = remedy_for(script, held)
    advised = []
    for plan in plans:
        findings = list(plan.findings)
        if script.path in plan.held_by:
            index = plan.held_by.index(script.path)
            findings[index] = findings[index]._replace(remedy=remedy)
        advised.append(replace(plan, findings=tuple(findings)))
    return advised


def _reads_a_table(script: Script, plans: Sequence[FilePlan]) -> bool:
    return any(plan.tables and script.reads(plan.path) for plan in plans)


def _with_script(plans: list[FilePlan], script: Script, patched: FilePlan) -> list[FilePlan]:
    """If patching a script failed, the files that it reads stay as they are."""
    if not patched.failed:
        return [*plans, patched]
    cause = f"{script.path} may read this file as text, and patching it failed"
    kept = [patched]
    for plan in plans:
        if plan.tables and plan.changes and script.reads(plan.path):
            kept.append(plan.stopped_by(SCRIPT_NOT_PATCHED.at(plan.path, (1, 1), cause)))
        else:
            kept.append(plan)
    return kept
