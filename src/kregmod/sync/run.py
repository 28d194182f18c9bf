"""Plans a `sync`: compares the definitions, decides on the entries, and rewrites each file."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kregmod.audit.observation import grouped
from kregmod.engine.draft import Project
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.planner import Plan, combine, tree_after
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, title
from kregmod.kernels.registry import Registry, read_registry
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, KregmodError, Tally
from kregmod.messages.engine import READING
from kregmod.page import PAGE_STALE, plan_page
from kregmod.sync.additions import Additions, BuildGuards, TableChoice
from kregmod.sync.changes import (
    HiddenDefinitions,
    KernelChange,
    KernelClass,
    OldKernels,
    SinceBase,
    changes_between,
    in_other_kinds_of_file,
    recent_changes,
)
from kregmod.sync.decisions import Decisions, Omissions
from kregmod.sync.gate import OF_DEFINITIONS, as_objection, mentions, new_warnings
from kregmod.sync.rewrite import plan_files
from kregmod.sync.steps import BASE_UNSEEN, NOT_SYNCED, STILL_NAMED, UNSEEN, Request, Step
from kregmod.workspace.git import find_commit, is_known, work_tree
from kregmod.workspace.tree import Tree
from kregmod.workspace.workers import available_cores

TALLIES = (
    Tally("entries_added", "entry", "entries", "added"),
    Tally("entries_replaced", "entry", "entries", "replaced"),
    Tally("entries_removed", "entry", "entries", "removed"),
)


@dataclass(frozen=True)
class Sync:
    plan: Plan
    steps: list[Step]  # those that the plan carries out
    base: str | None  # the commit
    builders_changed: bool
    changed_files: int  # C++ files that differ from it
    changed_kernels: int
    requested_definitions: int | None  # how many --operator, --provider or --all selected
    gone: list[Signature]  # the kernels that the base defined, and the tree does not


def plan_sync(tree: Tree, request: Request) -> Sync:
    """An operator to which the gate objects stays as it is, and the others are planned again."""
    index = Index(tree)
    commit = _base_commit(tree, request)
    base = index.as_of(tree.at(commit)) if commit else None
    sync = follow_definitions(index, base, request)
    findings, held = [], set()
    for kernel, place in mentions(index, sync.gone):
        if not any((item.path, item.code) == (place.path, place.code) for item in sync.plan.findings):
            findings.append(STILL_NAMED.at(place.path, place.position, f"{title(kernel)} is gone, but {place.cause}"))
        held.add(kernel.operator)
    while True:
        sync = follow_definitions(index, base, replace(request, held=frozenset(held))) if held else sync
        if not (sync.steps or sync.builders_changed):
            break
        after = read_registry(tree_after(sync.plan), available_cores())
        warnings = new_warnings(Registry(after.index.reusing(tree)), after) if sync.steps else []
        objections = [item for item in warnings if item.message not in OF_DEFINITIONS]
        if not objections:
            findings += [*grouped(warnings), *_page_notes(after)]
            break
        for item in objections:
            findings.append(NOT_SYNCED.at(item.path, item.position, as_objection(item)))
        operators = {step.signature.operator for step in sync.steps}
        held |= operators.intersection(item.subject for item in objections) or operators
    return replace(sync, base=commit, plan=replace(sync.plan, findings=tuple(sorted({*sync.plan.findings, *findings}))))


def _page_notes(after: Registry) -> list[Finding]:
    try:
        page = plan_page(after)
    except KregmodError:  # there is none, or `docs` says what is wrong with it
        return []
    return [PAGE_STALE.at(item.path, (1, 1), "it does not have these kernels as they are now") for item in page.changes]


def follow_definitions(index: Index, base: Index | None, request: Request) -> Sync:
    tree = index.tree
    comparison = SinceBase(index, base) if base else None
    changed = changes_between(comparison.before, comparison.after) if comparison else []
    old_kernels = OldKernels(request, index) if request.covers_old_kernels else None
    old: list[KernelChange] = []
    if old_kernels:
        old_kernels.reject_unknown_names(comparison.before if comparison else [])
        old += old_kernels.changes()

    hidden = HiddenDefinitions(index, comparison, _operators_that_may_lose([*changed, *old]))
    recent = []
    if comparison and changed:
        providers = {change.definition.signature.provider for change in changed}
        for change in recent_changes(comparison, hidden.in_unchanged_files(providers), index):
            if request.selects(change.definition.signature):
                recent.append(change)

    choice = TableChoice(index, request.tables)
    additions = Additions(index, choice, BuildGuards(index, recent))
    decisions = Decisions(request, index, hidden, additions, Omissions(index, comparison))
    decisions.decide(_merged(recent, old, tree, index.definitions))
    plans, steps = plan_files(Project(tree, sources=index.sources), index, decisions.steps)

    findings = [*decisions.findings, *gap_findings(index, comparison, request)]
    if old_kernels:
        findings += old_kernels.findings
    tables_edited = sum(plan.tables for plan in plans)
    plans.append(FilePlan("", (), tuple(findings), len(index.places) - tables_edited))
    return Sync(
        plan=combine(tree, plans, TALLIES),
        steps=steps,
        base=None,
        builders_changed=bool(comparison and _builders(comparison.before) != _builders(comparison.after)),
        changed_files=comparison.changed_cpp_files if comparison else 0,
        changed_kernels=len(recent),
        requested_definitions=len(old_kernels.selected) if old_kernels else None,
        gone=decisions.gone,
    )


def _base_commit(tree: Tree, request: Request) -> str | None:
    """None if there is none, and the request needs none."""
    if request.base is None and request.covers_old_kernels and not _has_commit(tree):
        return None
    return find_commit(tree.root, request.base or "HEAD")


def _has_commit(tree: Tree) -> bool:
    return work_tree(tree.root) is not None and is_known(tree.root, "HEAD")


def _builders(definitions: Iterable[Definition]) -> set[object]:
    return {(definition.identifier, definition.builders) for definition in definitions}


def _operators_that_may_lose(changes: list[KernelChange]) -> set[str]:
    operators = set()
    for change in changes:
        if change.before:
            operators.add(change.definition.signature.operator)
    return operators


def _merged(
    recent: list[KernelChange], old: list[KernelChange], tree: Tree, definitions: Definitions
) -> list[KernelChange]:
    """Each kernel once, and none from a file that is opted out."""
    settled = set()
    for change in recent:
        if not (change.before and change.after):
            settled.add(KernelClass(change.definition.identifier, change.definition.namespace))
    changes = list(recent)
    for change in old:
        if KernelClass(change.definition.identifier, change.definition.namespace) not in settled:
            changes.append(change)
    is_opted_out: dict[str, bool] = {}
    wanted = []
    for change in changes:
        path = change.definition.path
        if path not in is_opted_out:
            is_opted_out[path] = tree.is_excluded(path) or _skips_whole_file(definitions.text_of(path))
        if not is_opted_out[path]:
            wanted.append(change)
    return wanted


def _skips_whole_file(data: bytes) -> bool:
    return file_is_skipped(data) and b"skip-file" in data


def gap_findings(index: Index, comparison: SinceBase | None, request: Request) -> list[Finding]:
    """One for each file and kind of gap."""
    present = list(index.definitions.gaps) if request.covers_old_kernels else []
    former: list[Unknown] = []
    if comparison:
        present += comparison.unknown_after
        present += in_other_kinds_of_file(index, comparison.changed)
        former += comparison.unknown_before
    findings: dict[tuple[str, str], Finding] = {}
    for gap in present:
        message = READING.get(gap.code, UNSEEN)
        findings.setdefault((gap.path, gap.code), message.at(gap.path, gap.position, gap.explanation))
    for gap in former:
        finding = BASE_UNSEEN.at(gap.path, (1, 1), f"in the base, {gap.explanation}")
        findings.setdefault((gap.path, gap.code), finding)
    reported = []
    for item in index.unknown_so_far:
        if not item.is_skipped and not index.tree.is_excluded(item.path):
            reported.append(READING[item.code].at(item.path, item.position, item.cause))
    for finding in findings.values():
        if not index.tree.is_excluded(finding.path) and not file_is_skipped(index.includes.text_of(finding.path)):
            reported.append(finding)
    return reported
