"""Plans a `sync`: compares the definitions, decides on the entries, and rewrites each file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from kregmod.audit.observation import grouped
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.planner import Plan, combine
from kregmod.kernels.definitions.model import Unknown
from kregmod.kernels.index import Index
from kregmod.kernels.model import title
from kregmod.kernels.registry import Registry
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, KregmodError, Tally
from kregmod.messages.engine import READING
from kregmod.page import PAGE_STALE, plan_page
from kregmod.sync.changes import KernelChange, SinceBase, class_of, old_kernels, recent_changes
from kregmod.sync.decisions import Decisions
from kregmod.sync.gate import OF_DEFINITIONS, as_objection, mentions, new_warnings, registry_after
from kregmod.sync.rewrite import plan_files
from kregmod.sync.steps import BASE_UNSEEN, NOT_SYNCED, STILL_NAMED, UNSEEN, Request, Step, without
from kregmod.workspace.git import find_commit, is_known, work_tree
from kregmod.workspace.tree import CPP_FILES, Tree
from kregmod.workspace.workers import available_cores

TALLIES = (
    Tally("entries_added", "entry", "entries", "added"),
    Tally("entries_replaced", "entry", "entries", "replaced"),
    Tally("entries_removed", "entry", "entries", "removed"),
)


class Sync(NamedTuple):
    plan: Plan
    steps: list[Step]  # those that the plan carries out
    base: str | None  # the commit
    changed_files: int  # C++ files that differ from it
    changed_kernels: int
    requested_definitions: int | None  # how many --operator, --provider or --all selected


def plan_sync(tree: Tree, request: Request) -> Sync:
    index = Index(tree)
    registry = Registry(index)
    commit = _base_commit(tree, request)
    since = SinceBase(index, index.as_of(tree.at(commit)) if commit else index)
    if since.has_other_kernels or request.covers_old_kernels:
        with index.reading_ahead(available_cores()):
            pass
    recent = [change for change in recent_changes(index, since) if request.selects(change.definition.signature)]
    old, requested = [], None
    if request.covers_old_kernels:
        known = {item.signature for item in index.definitions.all + since.before}
        known.update(item.signature for item in index.registrations)
        request.reject_unknown_names(known, "definition or entry that could be read")
        settled = {class_of(change.definition) for change in recent if not (change.before and change.after)}
        old = [change for change in old_kernels(registry, request) if request.selects(change.definition.signature)]
        old = [change for change in old if class_of(change.definition) not in settled]
        requested = sum(request.selects(definition.signature) for definition in index.definitions.all)
    decisions = Decisions(registry, since, request, _not_opted_out(index, recent + old))
    findings = [*decisions.findings, *_unread(index, since, recent, is_whole=request.covers_old_kernels)]
    steps = decisions.steps
    for kernel, place in mentions(index, decisions.gone):
        if not any((item.path, item.code) == (place.path, place.code) for item in findings):
            findings.append(STILL_NAMED.at(place.path, place.position, f"{title(kernel)} is gone, but {place.cause}"))
        steps = [step for step in steps if step.signature.operator != kernel.operator]
    plan, steps = _through_the_gate(registry, steps, findings, has_other_kernels=since.has_other_kernels)
    return Sync(plan, steps, commit, sum(path.endswith(CPP_FILES) for path in since.changed), len(recent), requested)


def _through_the_gate(
    before: Registry, steps: list[Step], findings: list[Finding], *, has_other_kernels: bool
) -> tuple[Plan, list[Step]]:
    """An operator of which `audit` would warn stays as it is, and the others are planned again."""
    while True:
        plan, steps = plan_steps(before.index, steps, findings)
        if not steps and not has_other_kernels:
            return plan, steps
        after = registry_after(before.index, plan) if steps else before
        warnings = new_warnings(before, after) if steps else []
        objections = [item for item in warnings if item.message not in OF_DEFINITIONS]
        if not objections:
            notes = [*grouped(warnings), *_page_notes(after)]
            return replace(plan, findings=tuple(sorted({*plan.findings, *notes}))), steps
        findings = [NOT_SYNCED.at(item.path, item.position, as_objection(item)) for item in objections]
        findings += plan.findings
        subjects = {item.subject for item in objections}
        blamed = {step.operator for step in steps if step.signature.operator in subjects}
        steps = without(steps, blamed) if blamed else []


def plan_steps(index: Index, steps: list[Step], findings: Iterable[Finding]) -> tuple[Plan, list[Step]]:
    """Also gives the steps that could be taken."""
    plans, steps = plan_files(index, steps)
    others = FilePlan("", (), tuple(findings), len(index.places) - sum(plan.tables for plan in plans))
    return combine(index.tree, [*plans, others], TALLIES), steps


def _page_notes(after: Registry) -> list[Finding]:
    try:
        page = plan_page(after)
    except KregmodError:  # there is none, or `docs` says what is wrong with it
        return []
    return [PAGE_STALE.at(item.path, (1, 1), "it does not have these kernels as they are now") for item in page.changes]


def _base_commit(tree: Tree, request: Request) -> str | None:
    """None if there is none, and the request needs none."""
    needs_none = request.base is None and request.covers_old_kernels
    if needs_none and (work_tree(tree.root) is None or not is_known(tree.root, "HEAD")):
        return None
    return find_commit(tree.root, request.base or "HEAD")


def _not_opted_out(index: Index, changes: list[KernelChange]) -> list[KernelChange]:
    @cache
    def is_opted_out(path: str) -> bool:
        data = index.includes.text_of(path)
        return index.tree.is_excluded(path) or (file_is_skipped(data) and b"skip-file" in data)

    return [change for change in changes if not is_opted_out(change.definition.path)]


def _unread(index: Index, since: SinceBase, recent: list[KernelChange], *, is_whole: bool) -> Iterator[Finding]:
    """What was not understood and bears on the request, once for each file and reason."""
    providers = {change.definition.signature.provider for change in recent}
    concerned = {path for provider in providers for path in index.unread_for(provider)}
    for item in index.unknown_so_far:
        if (is_whole or item.path in concerned) and not item.is_skipped and not index.tree.is_excluded(item.path):
            yield READING[item.code].at(item.path, item.position, item.cause)
    gaps = [*(index.definitions.gaps if is_whole else ()), *since.unknown_after]
    for path in index.tree.files_with(since.of_other_kinds, [b"KERNEL_EX("]):
        gaps.append(Unknown(path, (1, 1), "not-cpp", "it seems to define kernels, and is not read as C++"))
    findings: dict[tuple[str, str], Finding] = {}
    for gap in gaps:
        message = READING.get(gap.code, UNSEEN)
        findings.setdefault((gap.path, gap.code), message.at(gap.path, gap.position, gap.explanation))
    for gap in since.unknown_before:
        findings.setdefault((gap.path, gap.code), BASE_UNSEEN.at(gap.path, (1, 1), f"in the base, {gap.explanation}"))
    for finding in findings.values():
        if not index.tree.is_excluded(finding.path) and not file_is_skipped(index.includes.text_of(finding.path)):
            yield finding
