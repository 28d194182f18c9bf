"""From a tree and a recipe to the checked plan that undoes it. Reads files and writes none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kregmod.cpp.text import Unreadable, position_in
from kregmod.engine.codemod import Codemod, Recipe, ScriptCodemod
from kregmod.engine.draft import Draft, Project
from kregmod.engine.edits import Change, Stage, deletion, in_writing_order, line_edits, offset_before
from kregmod.engine.file_plan import FilePlan, finish, unless_held, unreadable
from kregmod.engine.planner import Plan, combine, plan_each, project_for
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.names.surroundings import finding_of
from kregmod.kernels.source import Source
from kregmod.messages import Finding
from kregmod.messages.engine import NO_INVERSE
from kregmod.workspace.search import Needles, is_wide
from kregmod.workspace.tree import HEADERS, Tree

# `BuildKernelCreateInfo<class`, `constexpr std::array<BuildKernelCreateInfoFn`
_SIGNS_OF_MIGRATION = rb"""
    \b %b \s* < \s* (?: class | struct ) \b
    | \b constexpr \b [^;{}()]* \b %b \b
"""


def make_undo_plan(tree: Tree, recipe: Recipe, *, jobs: int = 1) -> Plan:
    """First each selected file goes back. Then what only the migrated files needed is cleared up."""
    undoing = _Undoing(project_for(tree, recipe), inverses(recipe.codemods))
    tallies = [tally for step in reversed(undoing.steps) for tally in step.codemod.undo_tallies]
    paths = tree.selected_with(undoing.needles)
    plan = combine(tree, plan_each(undoing.project, undoing.plan_file, paths, jobs), tallies)
    return undoing.cleared_up(plan, paths)


class _Undoing:
    def __init__(self, project: Project, steps: Sequence[Inverse]) -> None:
        self.project = project
        self.steps = steps
        self.needles = {needle for step in steps for needle in step.codemod.undo_needles(project)}
        self._own_needles = Needles(
            self.needles.difference(*(step.codemod.needles(project.tree.config) for step in steps))
        )

    def plan_file(self, project: Project, path: str, data: bytes) -> FilePlan:
        return undo_file(project, self.steps, path, data) if self._is_wanted(data) else FilePlan(path)

    def _is_wanted(self, data: bytes) -> bool:
        """A needle that a codemod shares with `apply` gets that codemod's closer look."""
        config = self.project.tree.config
        return (
            is_wide(data)
            or self._own_needles.are_in(data)
            or any(step.codemod.wants(data, config) for step in self.steps)
        )

    def cleared_up(self, plan: Plan, selected: Sequence[str]) -> Plan:
        changes = {change.path: change for change in plan.changes}
        findings, tracebacks = set(plan.findings), plan.tracebacks
        steps = [Inverse(step.codemod, step.codemod.clear_up) for step in self.steps]
        project = self.project.after(plan.changes)
        for path in self._leftovers(plan, selected):
            data = project.read(path)
            if data is not None and self._is_wanted(data):
                cleared = undo_file(project, steps, path, data, self.project.read(path))
                findings.update(cleared.findings)
                tracebacks += (f"{path}: {cleared.traceback}",) if cleared.traceback else ()
                changes |= {change.path: _after(changes.get(change.path), change) for change in cleared.changes}
                project = project.after(cleared.changes) if cleared.changes else project
        ordered = in_writing_order(changes.values())
        return replace(plan, changes=ordered, findings=tuple(sorted(findings)), tracebacks=tracebacks)

    def _leftovers(self, plan: Plan, selected: Sequence[str]) -> list[str]:
        """The selected files, and the headers that the changed ones included, selected or not. Sources come first."""
        includes = self.project.includes
        headers = set().union(*(includes.reachable(change.path, change.before or b"") for change in plan.changes))
        paths = {path for path in headers if self._is_wanted(includes.text_of(path))}.union(selected)
        paths -= {finding.path for finding in plan.findings if finding.severity == "error"}
        return sorted(filter(self.project.may_edit, paths), key=lambda path: (path.endswith(HEADERS), path))


def _after(earlier: Change | None, cleared: Change) -> Change:
    """A header loses what it held only after its users, some of which may be such headers, have stopped using it."""
    if cleared.deletes:
        return deletion(earlier.path, earlier.before or b"") if earlier else cleared
    stage = Stage.CLEARED_USER if earlier else Stage.CLEARED_HEADER
    counts = Counter(earlier.counts if earlier else {}) + Counter(cleared.counts)
    return replace(cleared, counts=dict(counts), stage=stage if cleared.path.endswith(HEADERS) else Stage.SOURCE)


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
        return _undo_source(Draft(project, path, project.sources.read(path, data)), steps, original or data)
    except Unreadable as problem:
        return unreadable(problem, path, data)


def _undo_source(first: Draft, steps: Sequence[Inverse], original: bytes) -> FilePlan:
    """Each step reads what the one before it has written."""
    path, source = first.path, first.source
    counts: Counter[str] = Counter()
    findings: list[Finding] = []
    changes = []
    for step in steps:
        plan = finish(Draft(first.project, path, source), [step])
        if plan.failed:
            return plan
        findings += _in_the_original(plan, source.text.data, original) if plan.findings else ()
        for change in plan.changes:
            if change.path != path or change.deletes:
                changes.append(change)
            else:
                counts.update(change.counts)
                source = Source(change.after, source.config, source.headers)
    empty = FilePlan(path, tables=len(first.source.tables))
    if source is not first.source:
        if empty.tables and (held := unless_held(first, empty)).held_by:
            return held
        changes.append(Change(path, original, line_edits(original, source.text.data), dict(counts), first.stage))
        findings += _missing_inverses(first, steps)
    if first.text.data == original:  # or else the earlier plan has said it
        findings += _unread(first, source)
    return replace(empty, changes=tuple(changes), findings=tuple(findings))


def _in_the_original(plan: FilePlan, data: bytes, original: bytes) -> Iterator[Finding]:
    """The findings of a plan for `data`."""
    edits = line_edits(original, data) if data != original else []
    for finding in plan.findings:
        line_start = sum(len(line) + 1 for line in data.split(b"\n")[: finding.line - 1])
        line, column = position_in(original, offset_before(edits, line_start + finding.column - 1))
        yield finding._replace(line=line, column=column) if edits and finding.path == plan.path else finding


def _missing_inverses(draft: Draft, steps: Sequence[Inverse]) -> Iterator[Finding]:
    for step in steps:
        if type(step.codemod).undo is Codemod.undo and step.codemod.wants(draft.text.data, draft.config):
            yield NO_INVERSE.in_file(draft.path, f"{step.codemod.name} has no inverse, so what it wrote here stays")


def _unread(draft: Draft, result: Source) -> Iterator[Finding]:
    """What cannot be read matters only where some of the new style is left."""
    signs = re.compile(_SIGNS_OF_MIGRATION % (result.template, result.table_type), re.VERBOSE)
    for problem in draft.source.unread:
        if signs.search(result.text.code) and not draft.source.is_skipped(problem.offset):
            yield finding_of(problem, draft.path, draft.text.data)
