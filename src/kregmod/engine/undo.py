"""From a tree and a recipe to the checked plan that undoes it. Reads files and writes none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kregmod.cpp.text import Text, Unreadable
from kregmod.engine.codemod import Codemod, Recipe, ScriptCodemod
from kregmod.engine.draft import Draft, Project
from kregmod.engine.edits import Change, Stage, deletion, line_edits, offset_before
from kregmod.engine.file_plan import FilePlan, finish, unless_held
from kregmod.engine.planner import Plan, combine, plan_each, project_for
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.names.surroundings import finding_of
from kregmod.kernels.source import Source, file_is_skipped
from kregmod.messages import Finding
from kregmod.messages.engine import NO_INVERSE, READING
from kregmod.workspace.search import is_wide
from kregmod.workspace.tree import HEADERS, Tree

# `BuildKernelCreateInfo<class`, `constexpr std::array<BuildKernelCreateInfoFn`
_SIGNS_OF_MIGRATION = rb"""
    \b %b \s* < \s* (?: class | struct ) \b
    | \b constexpr \b [^;{}()]* \b %b \b
"""


def make_undo_plan(tree: Tree, recipe: Recipe, *, jobs: int = 1) -> Plan:
    """First each selected file goes back. Then what only the migrated files needed is cleared up."""
    project = project_for(tree, recipe)
    steps = inverses(recipe.codemods)
    needles = [needle for step in steps for needle in step.codemod.undo_needles(project)]
    tallies = [tally for step in reversed(steps) for tally in step.codemod.undo_tallies]
    job = _UndoJob(project, steps, needles)
    paths = tree.selected_with(needles)
    plans = plan_each(project, partial(_undo_wanted, job), paths, jobs)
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


class Inverse(Codemod):
    """One of a codemod's hooks for the way back, in the shape that the safety check runs."""

    def __init__(self, codemod: Codemod, hook: Callable[[Draft], None]) -> None:
        self.codemod = codemod
        self._hook = hook

    def plan(self, draft: Draft) -> None:
        self._hook(draft)

    def check(self, draft: Draft, result: Source) -> str | None:
        if _undeclared(Lookup(result)) - _undeclared(draft.lookup):
            return "an entry would name a class that is not declared"
        return self.codemod.check(draft, result)


def _undeclared(lookup: Lookup) -> Counter[object]:
    return Counter((entry.kernel, entry.guards) for entry in lookup.undeclared())


def inverses(codemods: Sequence[Codemod]) -> list[Inverse]:
    """The last codemod's comes first."""
    return [Inverse(codemod, codemod.undo) for codemod in reversed(codemods) if not isinstance(codemod, ScriptCodemod)]


def undo_file(
    project: Project, steps: Sequence[Inverse], path: str, data: bytes, original: bytes | None = None
) -> FilePlan:
    """If an earlier plan made `data`, the change and the findings refer to the `original`."""
    try:
        return _Undoing(project, path, data, data if original is None else original).run(steps)
    except Unreadable as problem:
        findings = () if file_is_skipped(data) else (finding_of(problem, path, data),)
        return FilePlan(path, (), findings)


class _Undoing:
    def __init__(self, project: Project, path: str, data: bytes, original: bytes) -> None:
        self._project = project
        self._path = path
        self._original = original
        self._first = Draft(project, path, project.sources.read(path, data))
        self._source = self._first.source
        self._counts: Counter[str] = Counter()
        self._findings: list[Finding] = []
        self._other_changes: list[Change] = []

    def run(self, steps: Sequence[Inverse]) -> FilePlan:
        empty = FilePlan(self._path, tables=len(self._source.tables))
        for step in steps:
            plan = finish(Draft(self._project, self._path, self._source), [step])
            if plan.failed:
                return plan
            self._take(plan)
        changes = self._other_changes
        if self._source is not self._first.source:
            if empty.tables and (held := unless_held(self._first, empty)).held_by:
                return held
            changes = [*changes, self._own_change()]
            self._report_missing_inverses(steps)
        self._report_unread()
        return replace(empty, changes=tuple(changes), findings=tuple(self._findings))

    def _take(self, plan: FilePlan) -> None:
        self._findings += self._in_the_original(plan.findings)
        for change in plan.changes:
            if change.path != self._path or change.deletes:
                self._other_changes.append(change)
            else:
                self._counts.update(change.counts)
                self._source = Source(change.after, self._source.config, self._source.headers)

    def _own_change(self) -> Change:
        edits = line_edits(self._original, self._source.text.data)
        stage = Stage.HEADER if self._path.endswith(HEADERS) else Stage.SOURCE
        return Change(self._path, self._original, edits, dict(self._counts), stage)

    def _in_the_original(self, findings: Sequence[Finding]) -> list[Finding]:
        data = self._source.text.data
        if not findings or data == self._original:
            return list(findings)
        original = Text(self._original)
        edits = line_edits(self._original, data)
        lines = data.split(b"\n")
        placed = []
        for finding in findings:
            if finding.path != self._path:
                placed.append(finding)
                continue
            line_start = sum(len(line) + 1 for line in lines[: finding.line - 1])
            line, column = original.position(offset_before(edits, line_start + finding.column - 1))
            placed.append(finding._replace(line=line, column=column))
        return placed

    def _report_missing_inverses(self, steps: Sequence[Inverse]) -> None:
        for step in steps:
            codemod = step.codemod
            if type(codemod).undo is Codemod.undo and codemod.wants(self._original, self._source.config):
                cause = f"{codemod.name} has no inverse, so what it wrote here stays"
                self._findings.append(NO_INVERSE.at(self._path, (1, 1), cause))

    def _report_unread(self) -> None:
        """What cannot be read matters only where some of the new style is left."""
        source = self._first.source
        if source.text.data != self._original:  # the earlier plan has said it
            return
        signs = re.compile(_SIGNS_OF_MIGRATION % (source.template, source.table_type), re.VERBOSE)
        for problem in source.unread if signs.search(self._source.text.code) else ():
            if not source.is_skipped(problem.offset):
                position = source.text.position(problem.offset)
                self._findings.append(READING[problem.code].at(self._path, position, problem.cause))
