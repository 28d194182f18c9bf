"""Plans one file: runs the codemods against one model of it, then reads the result afresh and compares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.text import MAX_FILE_BYTES, Unreadable, show
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft, Outcome, Project
from kregmod.engine.edits import Change, Overlap, Stage, line_edits
from kregmod.engine.script import Script
from kregmod.kernels.model import Table
from kregmod.kernels.names.lookup import LOCAL, Homes, Lookup
from kregmod.kernels.names.surroundings import finding_of
from kregmod.kernels.source import Source, file_is_skipped
from kregmod.messages import Finding
from kregmod.messages.engine import CHECK_FAILED, READING, SCRIPT_NOT_PATCHED
from kregmod.workspace.search import is_wide
from kregmod.workspace.settings import Config

OpenTables = Mapping[str, Collection[Table]]  # the tables that each codemod may change, by its name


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
        return next((change for change in self.changes if change.path == self.path), None)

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
        return unreadable(problem, path, data)
    except Exception as error:
        return _internal_error(path, error)


def unreadable(problem: Unreadable, path: str, data: bytes) -> FilePlan:
    return FilePlan(path, (), () if file_is_skipped(data) else (finding_of(problem, path, data),))


def _plan_source(project: Project, codemods: Sequence[Codemod], path: str, data: bytes) -> FilePlan:
    interested = [codemod for codemod in codemods if codemod.wants(data, project.tree.config)]
    is_searchable = not is_wide(data) and len(data) <= MAX_FILE_BYTES
    if is_searchable and not interested:
        return FilePlan(path)
    draft = Draft(project, path, project.sources.read(path, data))
    for problem in draft.source.unread:
        if not draft.source.is_skipped(problem.offset):
            draft.report(READING[problem.code], problem.offset, problem.cause)
    plan = finish(draft, interested)
    return unless_held(draft, plan) if plan.tables and plan.own_change else plan


def finish(draft: Draft, codemods: Sequence[Codemod], open_tables: OpenTables | None = None) -> FilePlan:
    """Runs the codemods on a draft, and checks the result."""
    tables = len(draft.outcomes)
    try:
        for codemod in codemods:
            if open_tables is not None:
                draft.offered = open_tables[codemod.name]
            codemod.plan(draft)
        plan = FilePlan(draft.path, draft.changes(), tuple(draft.findings), tables)
        obstacle = _hidden_scope(draft, plan.changes) or _failed_check(draft, plan.own_change, codemods)
    except Overlap as overlap:
        return _failed(draft.path, f"two edits overlap at line {draft.text.line(overlap.offset)}", tables)
    except Unreadable:
        raise
    except Exception as error:
        return _internal_error(draft.path, error, tables)
    return plan.stopped_by(obstacle) if obstacle else plan


def _failed_check(draft: Draft, change: Change | None, codemods: Sequence[Codemod]) -> Finding | None:
    declares = any(outcome.added or outcome.removed for outcome in draft.outcomes.values())
    if (change is None or change.deletes) and not declares:
        return None
    fault = difference(draft, change.after if change else draft.text.data, codemods)
    return CHECK_FAILED.in_file(draft.path, fault) if fault else None


def _hidden_scope(draft: Draft, changes: Sequence[Change]) -> Finding | None:
    """The refusal, if a change touches code whose scope the file does not show."""
    drafts = {draft.path: draft, **draft.companions}
    for change in changes:
        if change.before is None or change.deletes:
            continue
        offsets = [offset for edit in change.edits for offset in (edit.start, edit.end)]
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
    """Patches a script if it needs and allows that, and inspects the result again."""
    path, data, codemod, report = script[:4]
    if not script.patchable or not report.patches:
        return FilePlan(path, (), report.findings if script.patchable else ())
    try:
        after = codemod.patch(data, config)
        again = codemod.inspect(path, after, config)
        is_worse = again.findings and not codemod.inspect(path, data, config).findings
    except Exception as error:
        return _internal_error(path, error)
    if again.patches or is_worse:
        return _failed(path, "the patched script still needs patching")
    counts = {tally.key: report.patches for tally in codemod.tallies[:1]}
    return FilePlan(path, (Change(path, data, line_edits(data, after), counts, Stage.SCRIPT),), report.findings)


def _internal_error(path: str, error: Exception, tables: int = 0) -> FilePlan:
    from traceback import format_exc

    return _failed(path, f"kregmod or a codemod failed with {error!r}", tables, format_exc())


def _failed(path: str, cause: str, tables: int = 0, traceback: str = "") -> FilePlan:
    return FilePlan(path, (), (CHECK_FAILED.in_file(path, cause),), tables, traceback)


class _Frame(NamedTuple):
    """What a table means for the program apart from its entries, whatever its name and place."""

    guards: Guards
    bound: bytes
    template: Homes  # where the entry template is found
    users: tuple[tuple[bytes | None, Guards], ...]


class _Row(NamedTuple):
    """What an entry means, whatever its keyword and macros."""

    key: bytes | str  # the class, or the kind of an entry that names none
    homes: Homes
    spelling: bytes
    guards: Guards


def difference(draft: Draft, after: bytes, codemods: Sequence[Codemod]) -> str | None:
    """How `after` differs in meaning from the draft's source, if it does."""
    old = draft.source
    try:
        new = Source(after, old.config, old.headers)
        if (len(new.tables), len(new.unread)) != (len(old.tables), len(old.unread)):
            return "the output has another number of tables"
        lookup = Lookup(new)
        if table := _changed_table(draft, new, lookup):
            line = old.text.line(table.start)
            return f"`{show(table.name)}` (line {line}) would change its entries, namespaces, guards or users"
        if _references(old, draft.lookup) - _references(new, lookup):
            return "code outside the tables would name another kernel class"
        for codemod in codemods:
            if fault := codemod.check(draft, new):
                return fault
    except Unreadable as problem:
        return f"the output cannot be read back: {problem.cause}"
    return None


def _changed_table(draft: Draft, new: Source, lookup: Lookup) -> Table | None:
    """The first table that has no counterpart in the output."""
    remaining = Counter((_frame(new, lookup, table), _rows(lookup, table)) for table in new.tables)
    for table, outcome in draft.outcomes.items():
        frame, rows = _frame(draft.source, draft.lookup, table), _rows(draft.lookup, table, outcome)
        candidates = [(frame, rows)]
        if outcome.added:
            candidates = [item for item in +remaining if item[0] == frame and _adds_exactly(rows, item[1], outcome)]
        if not candidates or not remaining[candidates[0]]:
            return table
        remaining[candidates[0]] -= 1
    return None


def _frame(source: Source, lookup: Lookup, table: Table) -> _Frame:
    uses = [use for use in source.uses(table).found if not use.asserted]
    users = [(use.function.full_name if use.function else None, source.guards_at(use.start)) for use in uses]
    template = lookup.support_homes(source.template, lookup.levels_of(table))
    return _Frame(table.guards, table.bound, template, tuple(users))


def _rows(lookup: Lookup, table: Table, outcome: Outcome | None = None) -> tuple[_Row, ...]:
    """The table's entries; with an `outcome`, as they should be after the plan."""
    here = frozenset({lookup.context(table)})
    # An entry that nothing declares, or that is local until it is hoisted, belongs to the table's namespace.
    unplaced = [set(), {LOCAL}] if outcome and not outcome.local else [set()]
    removed = set(outcome.removed if outcome else ())
    rows = []
    for entry, homes in lookup.entries(table):
        if not removed or entry not in removed:
            place = here if entry.kernel and homes in unplaced else homes
            rows.append(_Row(entry.kernel.key if entry.kernel else entry.kind, place, entry.spelling, entry.guards))
    return tuple(rows)


def _adds_exactly(old: Sequence[_Row], new: Sequence[_Row], outcome: Outcome) -> bool:
    """Whether `new` has the old rows in their order, and between them the declared entries and no others."""
    found = []
    matched = 0
    for row in new:
        if matched < len(old) and row == old[matched]:
            matched += 1
        elif LOCAL in row.homes:
            return False
        else:
            found.append((row.key, row.guards))
    declared = Counter((kernel.key, guards) for kernel, guards in outcome.added)
    return matched == len(old) and declared == dict(Counter(found))


def _references(source: Source, lookup: Lookup) -> Counter[object]:
    """The references that find a declaration, with where they find it."""
    uses = [(item.kernel, item.guards, lookup.homes_of(item)) for item in source.references if item.role == "use"]
    return Counter(use for use in uses if use[2])
