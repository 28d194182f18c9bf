"""From a tree and a recipe to a checked plan. Reads files and writes none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kregmod.engine.codemod import Codemod, Tally, source_needles
from kregmod.engine.file_plan import FilePlan, plan_file, plan_script
from kregmod.engine.plan import Plan, combine
from kregmod.engine.project import Project
from kregmod.engine.recipe import Recipe, installed_codemods
from kregmod.engine.scripts import Script, find_readers
from kregmod.kernels.reading import read_or_report
from kregmod.kernels.source import may_hold_tables
from kregmod.messages import Finding
from kregmod.messages.engine import SCRIPT_NOT_PATCHED
from kregmod.workspace.head_start import Search
from kregmod.workspace.search import selected_sources, sources_with
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers

Progress = Callable[[int, int, str], None]  # done, total, and what was last done
_Pending = Callable[[], FilePlan]

_FILES_WORTH_A_PROCESS = 50


class _Job(NamedTuple):
    """What every worker needs."""

    project: Project
    codemods: Sequence[Codemod]


def make_plan(tree: Tree, search: Search, recipe: Recipe, *, jobs: int = 1, progress: Progress | None = None) -> Plan:
    tree.config = tree.config.with_parameters(recipe.parameters, f"recipe '{recipe.name}'")
    search.finish_listing()
    job = _Job(Project(tree, with_tests=recipe.with_tests), recipe.codemods)
    jobs = min(jobs, 1 + len(selected_sources(tree)) // _FILES_WORTH_A_PROCESS)
    # The planners start later than the patcher, and so inherit the sieve and the headers.
    with Workers(job, min(jobs - 1, 1)) as patcher, Workers(job, jobs - 1) as planners:
        # Inspecting and then patching the scripts is the longest chain of work, so it starts first.
        inspection = patcher.submit(_inspect_scripts, None)
        job.project.sieve = search.finish_sifting()
        paths = sources_with(tree, source_needles(recipe.codemods, tree.config), job.project.sieve)
        paths.sort(key=tree.size, reverse=True)
        if jobs > 1:  # planning must wait for the scripts, so do once here what each planner would repeat
            _read_headers(job.project, paths[:_FILES_WORTH_A_PROCESS])
        scripts = inspection()
        job.project.scripts = scripts
        patching: dict[int, _Pending] = {}
        for number, script in enumerate(scripts):
            if script.patchable and tree.is_selected(script.path):
                patching[number] = _start_script(patcher, script, number)
        plans = _plan_sources(planners, paths, progress)
        for number, script in enumerate(scripts):
            if number not in patching and _reads_a_table(script, plans):
                patching[number] = _start_script(patcher, script, number)
        for number, pending in patching.items():
            plans = _with_script(plans, scripts[number], pending())
    return combine(tree, plans, _tallies(recipe))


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
    for path in paths:
        data = read_or_report(project.tree, path)
        if isinstance(data, bytes) and may_hold_tables(data, project.tree.config):
            project.includes.reachable(path, data)


def _inspect_scripts(job: _Job, _: None) -> Sequence[Script]:
    """The process that does this keeps them, to patch them next."""
    job.project.scripts = list(find_readers(job.project.tree, job.codemods))
    return job.project.scripts


def _start_script(patcher: Workers[_Job], script: Script, number: int) -> _Pending:
    if script.patchable and script.report.patches:
        return patcher.submit(_patch_script, number)
    findings = script.report.findings if script.patchable else ()
    return lambda: FilePlan(script.path, (), findings)


def _patch_script(job: _Job, number: int) -> FilePlan:
    return plan_script(job.project.scripts[number], job.project.tree.config)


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
