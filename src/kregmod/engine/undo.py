"""From a tree and a recipe to the checked plan that undoes it. Reads files and writes none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kregmod.engine.edits import Change, Stage, deletion
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.inverses import Inverse, inverses, undo_file
from kregmod.engine.plan import Plan, combine
from kregmod.engine.planner import Job, Progress, plan_each, project_for
from kregmod.engine.project import Project
from kregmod.engine.recipe import Recipe
from kregmod.workspace.search import is_wide
from kregmod.workspace.tree import HEADERS, Tree


def make_undo_plan(tree: Tree, recipe: Recipe, *, jobs: int = 1, progress: Progress | None = None) -> Plan:
    """First each selected file goes back. Then what only the migrated files needed is cleared up."""
    project = project_for(tree, recipe)
    steps = inverses(recipe.codemods)
    needles = [needle for step in steps for needle in step.codemod.undo_needles(project)]
    tallies = [tally for step in reversed(steps) for tally in step.codemod.undo_tallies]
    job = _UndoJob(project, steps, needles)
    paths = tree.selected_with(needles)
    plans = plan_each(Job(project, partial(_undo_wanted, job)), paths, jobs, progress)
    return _cleared_up(job, combine(tree, plans, tallies), paths)


class _UndoJob(NamedTuple):
    project: Project
    steps: Sequence[Inverse]
    needles: Sequence[bytes]


def _undo_wanted(job: _UndoJob, project: Project, path: str, data: bytes) -> FilePlan:
    return undo_file(project, job.steps, path, data) if _is_wanted(job, data) else FilePlan(path)


def _is_wanted(job: _UndoJob, data: bytes) -> bool:
    """A needle that a codemod shares with `apply` gets that codemod's closer look."""
    config = job.project.tree.config
    other_needles = set(job.needles)
    for step in job.steps:
        if step.codemod.wants(data, config):
            return True
        other_needles.difference_update(step.codemod.needles(config))
    return is_wide(data) or any(needle in data for needle in other_needles)


def _cleared_up(job: _UndoJob, plan: Plan, selected: Sequence[str]) -> Plan:
    changes = {change.path: change for change in plan.changes}
    findings = set(plan.findings)
    tracebacks = list(plan.tracebacks)
    steps = [Inverse(step.codemod, step.codemod.clear_up) for step in job.steps]
    project = _as_planned(job.project, changes)
    for path in _leftovers(job, plan, selected):
        data = project.read(path)
        if data is None or not _is_wanted(job, data):
            continue
        cleared = undo_file(project, steps, path, data, job.project.read(path))
        findings.update(cleared.findings)
        if cleared.traceback:
            tracebacks.append(f"{path}: {cleared.traceback}")
        for change in cleared.changes:
            changes[change.path] = _after(changes.get(change.path), change)
        if cleared.changes:
            project = _as_planned(job.project, changes)
    ordered = sorted(changes.values(), key=lambda change: (change.stage, change.path))
    return replace(plan, changes=tuple(ordered), findings=tuple(sorted(findings)), tracebacks=tuple(tracebacks))


def _leftovers(job: _UndoJob, plan: Plan, selected: Sequence[str]) -> list[str]:
    """The selected files, and the headers that the changed ones included, selected or not. Sources come first."""
    paths = set(selected)
    for change in plan.changes:
        for header in job.project.includes.reachable(change.path, change.before or b""):
            if _is_wanted(job, job.project.includes.text_of(header)):
                paths.add(header)
    unreadable = {finding.path for finding in plan.findings if finding.severity == "error"}
    editable = filter(job.project.may_edit, paths - unreadable)
    return sorted(editable, key=lambda path: (path.endswith(HEADERS), path))


def _as_planned(project: Project, changes: dict[str, Change]) -> Project:
    texts = {path: change.result for path, change in changes.items()}
    return project.with_texts(texts)


def _after(earlier: Change | None, cleared: Change) -> Change:
    """A header loses what it held only after its users, some of which may be such headers, have stopped using it."""
    if cleared.deletes:
        return deletion(earlier.path, earlier.before or b"") if earlier else cleared
    is_header = cleared.path.endswith(HEADERS)
    if earlier is None:
        return replace(cleared, stage=Stage.CLEARED_HEADER if is_header else Stage.SOURCE)
    counts = Counter(earlier.counts) + Counter(cleared.counts)
    return replace(cleared, counts=dict(counts), stage=Stage.CLEARED_USER if is_header else Stage.SOURCE)
