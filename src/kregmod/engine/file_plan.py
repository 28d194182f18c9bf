"""Plans one file: runs the codemods against one model of it, then reads the result afresh and compares."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.engine.check import difference
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.engine.edits import Change, Overlap, Stage, line_edits
from kregmod.engine.project import Project
from kregmod.engine.scripts.script import Script
from kregmod.kernels.model import Table
from kregmod.kernels.skips import file_is_skipped
from kregmod.kernels.sources import finding_of
from kregmod.messages import Finding
from kregmod.messages.engine import CHECK_FAILED, READING, SCRIPT_NOT_PATCHED
from kregmod.workspace.search import is_wide
from kregmod.workspace.settings import Config

Offers = Mapping[str, Collection[Table]]  # the tables that each codemod may change, by its name


@dataclass(frozen=True)
class FilePlan:
    path: str
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()
    tables: int = 0
    traceback: str = ""  # of an internal error
    held_by: tuple[str, ...] = ()  # the scripts that keep the file as it is

    @property
    def own_change(self) -> Change | None:
        for change in self.changes:
            if change.path == self.path:
                return change
        return None

    @property
    def failed(self) -> bool:
        return any(finding.code == CHECK_FAILED.code for finding in self.findings)

    def stopped_by(self, finding: Finding) -> FilePlan:
        """This plan with no change, and the reason as its only finding."""
        return FilePlan(self.path, (), (finding,), self.tables)


def plan_file(project: Project, path: str, data: bytes, codemods: Sequence[Codemod]) -> FilePlan:
    try:
        return _plan_source(project, codemods, path, data)
    except Unreadable as problem:
        findings = () if file_is_skipped(data) else (finding_of(problem, path, data),)
        return FilePlan(path, (), findings)
    except Exception as error:
        return _internal_error(path, error)


def _plan_source(project: Project, codemods: Sequence[Codemod], path: str, data: bytes) -> FilePlan:
    interested = []
    for codemod in codemods:
        if codemod.wants(data, project.tree.config):
            interested.append(codemod)
    is_searchable = not is_wide(data) and len(data) <= MAX_FILE_BYTES
    if is_searchable and not interested:
        return FilePlan(path)
    draft = Draft(project, path, project.sources.read(path, data))
    for problem in draft.source.unread:
        if not draft.source.is_skipped(problem.offset):
            draft.report(READING[problem.code], problem.offset, problem.cause)
    plan = finish(draft, interested)
    return unless_held(draft, plan) if plan.tables and plan.own_change else plan


def finish(draft: Draft, codemods: Sequence[Codemod], offers: Offers | None = None) -> FilePlan:
    """Runs the codemods on a draft, and checks the result."""
    empty = FilePlan(draft.path, tables=len(draft.outcomes))
    try:
        for codemod in codemods:
            if offers is not None:
                draft.offered = offers[codemod.name]
            codemod.plan(draft)
        plan = FilePlan(draft.path, draft.changes(), tuple(draft.findings), empty.tables)
        obstacle = _hidden_scope(draft, plan.changes) or _failed_check(draft, plan, codemods)
    except Overlap as overlap:
        line = draft.text.position(overlap.offset)[0]
        return empty.stopped_by(CHECK_FAILED.at(draft.path, (1, 1), f"two edits overlap at line {line}"))
    except Unreadable:
        raise
    except Exception as error:
        return _internal_error(draft.path, error, empty.tables)
    return plan.stopped_by(obstacle) if obstacle else plan


def _failed_check(draft: Draft, plan: FilePlan, codemods: Sequence[Codemod]) -> Finding | None:
    change = plan.own_change
    declares = any(outcome.added or outcome.removed for outcome in draft.outcomes.values())
    if (change is None or change.deletes) and not declares:
        return None
    fault = difference(draft, change.after if change else draft.text.data, codemods)
    return CHECK_FAILED.at(draft.path, (1, 1), fault) if fault else None


def _hidden_scope(draft: Draft, changes: Sequence[Change]) -> Finding | None:
    """The refusal, if a change touches code whose scope the file does not show."""
    drafts = {draft.path: draft, **draft.companions}
    for change in changes:
        if change.before is None or change.deletes:
            continue
        offsets: list[int] = []
        for edit in change.edits:
            offsets += (edit.start, edit.end)
        if problem := drafts[change.path].surroundings.obstacle(offsets):
            return finding_of(problem, change.path, change.before)
    return None


def unless_held(draft: Draft, plan: FilePlan) -> FilePlan:
    """A file with tables stays as it is while a script that is not understood may read it."""
    refusals = {}
    for script in draft.project.readers(draft.path):
        if doubt := script.doubt(draft.source):
            position = draft.text.position(draft.source.tables[0].start)
            cause = f"{script.path} may read this file as text, and {doubt}"
            refusals[script.path] = SCRIPT_NOT_PATCHED.at(draft.path, position, cause)
    if not refusals:
        return plan
    return FilePlan(plan.path, (), tuple(refusals.values()), plan.tables, held_by=tuple(refusals))


def plan_script(script: Script, config: Config) -> FilePlan:
    """Patches a script, and inspects the result again."""
    try:
        after = script.codemod.patch(script.data, config)
        before = script.codemod.inspect(script.path, script.data, config)
        again = script.codemod.inspect(script.path, after, config)
    except Exception as error:
        return _internal_error(script.path, error)
    if again.patches or (again.findings and not before.findings):
        fault = CHECK_FAILED.at(script.path, (1, 1), "the patched script still needs patching")
        return FilePlan(script.path, (), (fault,))
    counts = {}
    if script.codemod.tallies:
        counts[script.codemod.tallies[0].key] = script.report.patches
    change = Change(script.path, script.data, line_edits(script.data, after), counts, Stage.SCRIPT)
    return FilePlan(script.path, (change,), script.report.findings)


def _internal_error(path: str, error: Exception, tables: int = 0) -> FilePlan:
    import traceback

    finding = CHECK_FAILED.at(path, (1, 1), f"kregmod or a codemod failed with {error!r}")
    return FilePlan(path, (), (finding,), tables, "".join(traceback.format_exception(error)))
