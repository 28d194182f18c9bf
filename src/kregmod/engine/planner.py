"""From a tree to a checked plan. Reads files and writes none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kregmod.cpp.limits import MAX_FILE_BYTES, Unreadable
from kregmod.engine.change import Change, Stage
from kregmod.engine.check import difference
from kregmod.engine.codemod import Codemod, select_codemods, source_needles
from kregmod.engine.draft import Draft, Session
from kregmod.engine.edits import Overlap
from kregmod.engine.patch import line_edits, unified_diff
from kregmod.engine.scripts import Script, find_scripts
from kregmod.kernels.includes import Includes
from kregmod.kernels.reading import finding_of, read_or_report
from kregmod.kernels.source import file_is_skipped, may_hold_tables
from kregmod.messages import Finding
from kregmod.messages.engine import CHECK_FAILED, READING, SCRIPT_NOT_PATCHED, SHARED_FILE
from kregmod.workspace.search import Search, selected_sources
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import Workers

Progress = Callable[[int, int, str], None]  # done, total, and what was last done

_FILES_WORTH_A_PROCESS = 50


@dataclass(frozen=True)
class Plan:
    """What `apply` would do. `changes` are in the order in which they are safe to write."""

    tree: Tree
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    tables: int  # all that were read, changed or not
    tracebacks: tuple[str, ...] = ()  # of internal errors

    def patch(self) -> bytes:
        """The changes as a patch for `git apply`."""
        ordered = sorted(self.changes, key=lambda change: change.path)
        return b"".join(unified_diff(self.tree.patch_prefix + change.path, change) for change in ordered)


@dataclass(frozen=True)
class FilePlan:
    path: str
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()
    tables: int = 0
    traceback: str = ""


def make_plan(
    tree: Tree,
    search: Search,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    *,
    with_tests: bool = False,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Plan:
    codemods = select_codemods(only, skip, tree.config)
    search.finish_listing()
    scripts = list(find_scripts(tree, codemods))
    session = Session(tree, Includes(tree), codemods, scripts, with_tests)
    jobs = min(jobs, 1 + len(selected_sources(tree)) // _FILES_WORTH_A_PROCESS)
    with Workers(session, int(jobs > 1)) as patcher, Workers(session, jobs - 1) as planners:
        # Patching imports LibCST, the longest single job, so it starts first.
        patching = {
            number: _start_script(patcher, script, number)
            for number, script in enumerate(scripts)
            if _wanted(tree, script)
        }
        paths = sorted(search.candidates(source_needles(codemods, tree.config)), key=lambda path: -tree.size(path))
        if jobs > 1 and any(script.report.patches for script in scripts):
            # Another core is busy anyway, so do once here what each planner would repeat.
            _read_headers(session, paths[:_FILES_WORTH_A_PROCESS])
        plans = []
        for result in [planners.submit(_plan_path, path) for path in paths]:
            plans.append(result())
            if progress:
                progress(len(plans), len(paths), plans[-1].path)
        for number, script in enumerate(scripts):
            if number not in patching and any(plan.tables and script.reads(plan.path) for plan in plans):
                patching[number] = _start_script(patcher, script, number)
        for number, result in patching.items():
            patched = result()
            if any(finding.code == CHECK_FAILED.code for finding in patched.findings):
                plans = [_without_its_script(plan, scripts[number]) for plan in plans]
            plans.append(patched)
    return _combine(tree, plans)


def _without_its_script(plan: FilePlan, script: Script) -> FilePlan:
    if not (plan.tables and plan.changes and script.reads(plan.path)):
        return plan
    cause = f"{script.path} may read this file as text, and patching it failed"
    return FilePlan(plan.path, (), (SCRIPT_NOT_PATCHED.at(plan.path, (1, 1), cause),), plan.tables)


def _failure(path: str, error: Exception, tables: int = 0) -> FilePlan:
    import traceback

    finding = CHECK_FAILED.at(path, (1, 1), f"kregmod or a codemod failed with {error!r}")
    return FilePlan(path, (), (finding,), tables, "".join(traceback.format_exception(error)))


def _start_script(patcher: Workers[Session], script: Script, number: int) -> Callable[[], FilePlan]:
    if script.patchable and script.report.patches:
        return patcher.submit(_patch_script, number)
    return lambda: FilePlan(script.path, (), script.report.findings if script.patchable else ())


def _read_headers(session: Session, paths: Sequence[str]) -> None:
    for path in paths:
        if isinstance(data := read_or_report(session.tree, path), bytes) and may_hold_tables(data, session.tree.config):
            session.includes.reachable(path, data)


def _wanted(tree: Tree, script: Script) -> bool:
    return script.patchable and tree.is_selected(script.path)


def _patch_script(session: Session, number: int) -> FilePlan:
    config, script = session.tree.config, session.scripts[number]
    try:
        after = script.codemod.patch(script.data, config)
        again = script.codemod.inspect(script.path, after, config)
        if again.patches or (again.findings and not script.report.findings):
            raise ValueError("the patched script still needs patching")
    except Exception as error:
        return _failure(script.path, error)
    counts = {"matchers_patched": script.report.patches}
    change = Change(script.path, script.data, line_edits(script.data, after), counts, Stage.SCRIPT)
    return FilePlan(script.path, (change,), script.report.findings)


def _plan_path(session: Session, path: str) -> FilePlan:
    data = read_or_report(session.tree, path)
    return FilePlan(path, (), (data,)) if isinstance(data, Finding) else plan_file(session, path, data)


def plan_file(session: Session, path: str, data: bytes) -> FilePlan:
    """Runs every codemod against one model of the file, then reads the result afresh and compares."""
    config = session.tree.config
    codemods = [codemod for codemod in session.codemods if codemod.wants(data, config)]
    if not codemods and b"\0" not in data[:8] and len(data) <= MAX_FILE_BYTES:
        return FilePlan(path)
    try:
        draft = Draft(session, path, session.includes.source(path, data))
        for problem in draft.source.unread:
            if not draft.source.is_skipped(problem.offset):
                draft.report(READING[problem.code], problem.offset, problem.cause)
        return _unless_held_back(draft, finish(draft, codemods))
    except Unreadable as problem:
        return FilePlan(path, (), () if file_is_skipped(data) else (finding_of(problem, path, data),))
    except Exception as error:
        return _failure(path, error)


def _unless_held_back(draft: Draft, plan: FilePlan) -> FilePlan:
    """A file with tables stays as it is while a script that is not understood may read it."""
    changes_the_file = any(change.path == draft.path for change in plan.changes)
    if not (plan.tables and changes_the_file):
        return plan
    for script in draft.session.scripts:
        if script.doubt and script.reads(draft.path):
            position = draft.text.position(draft.source.tables[0].start)
            cause = f"{script.path} may read this file as text, and {script.doubt}"
            return FilePlan(draft.path, (), (SCRIPT_NOT_PATCHED.at(draft.path, position, cause),), plan.tables)
    return plan


def finish(draft: Draft, codemods: Sequence[Codemod]) -> FilePlan:
    path, source = draft.path, draft.source
    try:
        for codemod in codemods:
            draft.run(codemod)
        changes = draft.changes()
        if refusal := _hidden_scope(draft, changes):
            return FilePlan(path, (), (refusal,), len(source.tables))
        fault = None
        if own := next((change for change in changes if change.path == path), None):
            fault = difference(draft, own.after, codemods)
    except Overlap as overlap:
        fault = f"two edits overlap at line {source.text.position(overlap.offset)[0]}"
    except Unreadable:
        raise
    except Exception as error:
        return _failure(path, error, len(source.tables))
    if fault:
        return FilePlan(path, (), (CHECK_FAILED.at(path, (1, 1), fault),), len(source.tables))
    return FilePlan(path, changes, tuple(draft.findings), len(source.tables))


def _hidden_scope(draft: Draft, changes: Sequence[Change]) -> Finding | None:
    """The refusal, if a change touches code whose scope the file does not show."""
    drafts = {draft.path: draft, **draft.companions}
    for change in changes:
        if change.before is None:
            continue
        edited = drafts[change.path]
        offsets = [offset for edit in change.edits for offset in (edit.start, edit.end)]
        if problem := edited.surroundings.obstacle(offsets):
            return finding_of(problem, edited.path, change.before)
    return None


def _combine(tree: Tree, plans: list[FilePlan]) -> Plan:
    changes: dict[str, Change] = {}
    findings = [finding for plan in plans for finding in plan.findings]
    for plan in sorted(plans, key=lambda plan: plan.path):
        # Several files may ask for the same new file; the first is as good as any.
        if shared := [item.path for item in plan.changes if item.path in changes and item.before is not None]:
            findings.append(SHARED_FILE.at(plan.path, (1, 1), f"the plan for another file also changes {shared[0]}"))
            continue
        for change in plan.changes:
            changes.setdefault(change.path, change)
    ordered = sorted(changes.values(), key=lambda change: (change.stage, change.path))
    tracebacks = tuple(f"{plan.path}: {plan.traceback}" for plan in plans if plan.traceback)
    return Plan(tree, tuple(ordered), tuple(sorted(set(findings))), sum(plan.tables for plan in plans), tracebacks)
