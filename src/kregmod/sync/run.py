"""Plans a `sync`: compares the definitions, decides on the entries, and rewrites each file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from kregmod.audit.observation import grouped
from kregmod.engine.draft import Draft, Project
from kregmod.engine.file_plan import FilePlan, finish
from kregmod.engine.planner import Plan, combine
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
from kregmod.sync.rewrite import Rewrite
from kregmod.sync.steps import BASE_UNSEEN, NOT_SYNCED, STILL_NAMED, UNSEEN, ProvidedOperator, Request, Step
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
    needs_base = request.base or not request.covers_old_kernels
    has_base = needs_base or (work_tree(tree.root) and is_known(tree.root, "HEAD"))
    commit = find_commit(tree.root, request.base or "HEAD") if has_base else None
    since = SinceBase(index, index.as_of(tree.at(commit)) if commit else index)
    if since.has_other_kernels or request.covers_old_kernels:
        with index.reading_ahead(available_cores()):
            pass
    recent = [change for change in recent_changes(index, since) if request.selects(change.signature)]
    old, requested = [], None
    if request.covers_old_kernels:
        known = {item.signature for item in index.definitions.all + since.before}
        known.update(item.signature for item in index.registrations)
        request.reject_unknown_names(known, "definition or entry that could be read")
        settled = {class_of(change.definition) for change in recent if not change.is_reguarded}
        old = [
            change
            for change in old_kernels(registry, request)
            if request.selects(change.signature) and class_of(change.definition) not in settled
        ]
        requested = sum(request.selects(definition.signature) for definition in index.definitions.all)

    changes = [change for change in recent + old if not _is_opted_out(index, change.definition.path)]
    decisions = Decisions(registry, since, request, changes)
    findings = [*decisions.findings, *_unread(index, since, recent, request)]
    steps = decisions.steps
    for kernel, place in mentions(index, decisions.gone):
        if not any(item.path == place.path and item.code == place.code for item in findings):
            findings.append(STILL_NAMED.at(place.path, place.position, f"{title(kernel)} is gone, but {place.cause}"))
        steps = [step for step in steps if step.target.signature.operator != kernel.operator]
    plan, steps = _through_the_gate(registry, since, steps, findings)
    return Sync(plan, steps, commit, sum(path.endswith(CPP_FILES) for path in since.changed), len(recent), requested)


def _through_the_gate(
    before: Registry, since: SinceBase, steps: list[Step], findings: list[Finding]
) -> tuple[Plan, list[Step]]:
    """An operator of which `audit` would warn stays as it is, and the others are planned again."""
    plan, steps = plan_steps(before.index, steps, findings)
    after = registry_after(before.index, plan) if steps else before
    warnings = new_warnings(before, after) if steps else []
    findings = list(plan.findings)
    if objections := [item for item in warnings if item.message not in OF_DEFINITIONS]:
        findings += [NOT_SYNCED.at(item.path, item.position, as_objection(item)) for item in objections]
        subjects = {item.subject for item in objections}
        others = [step for step in steps if step.target.signature.operator not in subjects]
        return _through_the_gate(before, since, others if len(others) < len(steps) else [], findings)

    findings += grouped(warnings)
    with suppress(KregmodError):  # there is no page, or `docs` says what is wrong with it
        for page in plan_page(after).changes if steps or since.has_other_kernels else ():
            findings.append(PAGE_STALE.in_file(page.path, "it does not have these kernels as they are now"))
    return replace(plan, findings=tuple(sorted(findings))), steps


def plan_steps(index: Index, steps: list[Step], findings: Iterable[Finding]) -> tuple[Plan, list[Step]]:
    """Drops the operators whose steps cannot be taken until the rest can, so that none is ever half done."""
    project = Project(index.tree, sources=index.sources)
    stopped = [FilePlan("", (), tuple(findings))]
    while True:
        plans, failed = [], set[ProvidedOperator]()
        for path in {part.path for step in steps for part in step.parts}:
            own = [part for step in steps if any(part := step.part_in(path))]
            rewrite = Rewrite(Draft(project, path, index.source(path)), index, own)
            plan = finish(rewrite.draft, [rewrite])
            if rewrite.refused:
                stopped.append(FilePlan(path, (), tuple(rewrite.refused.values())))
                failed.update(rewrite.refused)
            elif plan.changes:
                plans.append(plan)
            else:
                stopped.append(plan)
                failed.update(step.operator for step in own)
        if not failed:
            return replace(combine(index.tree, stopped + plans, TALLIES), tables=len(index.places)), steps
        steps = [step for step in steps if step.operator not in failed]


def _is_opted_out(index: Index, path: str) -> bool:
    data = index.includes.text_of(path)
    return index.tree.is_excluded(path) or (b"skip-file" in data and file_is_skipped(data))


def _unread(index: Index, since: SinceBase, recent: list[KernelChange], request: Request) -> Iterator[Finding]:
    """What was not understood and bears on the request, and of definitions the first in each file."""
    is_whole, is_excluded = request.covers_old_kernels, index.tree.is_excluded
    concerned = set().union(*map(index.unread_for, {change.signature.provider for change in recent}))
    for item in index.unknown_so_far:
        if (is_whole or item.path in concerned) and not item.is_skipped and not is_excluded(item.path):
            yield READING[item.code].at(item.path, item.position, item.cause)

    gaps = index.definitions.gaps + since.unknown_after if is_whole else since.unknown_after
    found = {gap.path: BASE_UNSEEN.in_file(gap.path, f"in the base, {gap.explanation}") for gap in since.unknown_before}
    for path in index.tree.files_with(since.of_other_kinds, [b"KERNEL_EX("]):
        found[path] = UNSEEN.in_file(path, "it seems to define kernels, and is not read as C++")
    for gap in reversed(gaps):
        found[gap.path] = READING.get(gap.code, UNSEEN).at(gap.path, gap.position, gap.explanation)
    for path, finding in found.items():
        if not is_excluded(path) and not file_is_skipped(index.includes.text_of(path)):
            yield finding
