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
from kregmod.kernels.source import may_hold_tables
from kregmod.kernels.sources import read_or_report
from kregmod.messages import Finding, Tally
from kregmod.messages.engine import SCRIPT_NOT_PATCHED, SCRIPT_UNCHECKED, SCRIPT_UNPATCHABLE
from kregmod.workspace.head_start import HeadStart
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers

Progress = Callable[[int, int, str], None]  # done, total, and what was last done

_FILES_WORTH_A_PROCESS = 50


class _Job(NamedTuple):
    """What every worker needs."""

    project: Project
    codemods: Sequence[Codemod]


def make_plan(
    tree: Tree, search: HeadStart, recipe: Recipe, *, jobs: int = 1, progress: Progress | None = None
) -> Plan:
    tree.config = tree.config.with_parameters(recipe.parameters, f"recipe '{recipe.name}'")
    search.finish_listing()
    project = Project(tree, with_tests=recipe.with_tests)
    job = _Job(project, recipe.codemods)
    jobs = min(jobs, 1 + len(tree.targeted_cpp_files) // _FILES_WORTH_A_PROCESS)
    # The planners start later than the patcher, and so inherit what was searched and the headers.
    with Workers(job, min(jobs - 1, 1)) as patcher, Workers(job, jobs - 1) as planners:
        # Planning must wait for the inspection of the scripts, so that starts first.
        inspection = patcher.submit(_inspect_scripts, None)
        patching = patcher.submit(_patch_selected_scripts, None)
        search.finish_search()
        paths = tree.selected_with(source_needles(recipe.codemods, tree.config))
        paths.sort(key=tree.size, reverse=True)
        if jobs > 1:
            _read_headers(project, paths[:_FILES_WORTH_A_PROCESS])
        project.scripts = inspection()
        plans = _plan_sources(planners, paths, progress)
        patches = patching()
    return combine(tree, _with_scripts(project, plans, patches), _tallies(recipe))


def _tallies(recipe: Recipe) -> list[Tally]:
    """Those of a codemod that was left out count too, as zero."""
    tallies: list[Tally] = []
    for codemod in installed_codemods():
        if recipe.name in codemod.recipes or codemod in recipe.codemods:
            tallies += codemod.tallies
    return tallies


def _plan_sources(planners: Workers[_Job], paths: Sequence[str], progress: Progress | None) -> list[FilePlan]:
    started = [planners.submit(_plan_path, path) for path in paths]
    plans = []
    for pending in started:
        plan = pending()
        plans.append(plan)
        if progress:
            progress(len(plans), len(paths), plan.path)
    return plans


def _plan_path(job: _Job, path: str) -> FilePlan:
    data = read_or_report(job.project.tree, path)
    if isinstance(data, Finding):
        return FilePlan(path, (), (data,))
    return plan_file(job.project, job.codemods, path, data)


def _read_headers(project: Project, paths: Sequence[str]) -> None:
    """Does once, while the scripts are inspected, what each planner would repeat."""
    for path in paths:
        data = read_or_report(project.tree, path)
        if isinstance(data, bytes) and may_hold_tables(data, project.tree.config):
            project.includes.reachable(path, data)


def _inspect_scripts(job: _Job, _: None) -> Sequence[Script]:
    """The process that does this keeps them, to patch them next."""
    job.project.scripts = list(find_readers(job.project.tree, job.codemods))
    return job.project.scripts


def _patch_selected_scripts(job: _Job, _: None) -> dict[int, FilePlan]:
    """By the script's place in the project's list."""
    tree = job.project.tree
    patches = {}
    for number, script in enumerate(job.project.scripts):
        if tree.is_selected(script.path):
            patches[number] = _patch_script(script, tree)
    return patches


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
