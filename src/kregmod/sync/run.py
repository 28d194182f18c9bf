"""Plans a `sync`: compares the definitions, decides on the entries, and rewrites each file."""

from __future__ import annotations

from dataclasses import dataclass

from kregmod.engine.codemod import Tally
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.plan import Plan, combine
from kregmod.engine.project import Project
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.source import file_is_skipped
from kregmod.sync.additions import Additions
from kregmod.sync.ambient import Ambient
from kregmod.sync.choice import TableChoice
from kregmod.sync.decide import Decisions
from kregmod.sync.drift import Comparison, Drift, KernelClass, drifts_between
from kregmod.sync.files import plan_files
from kregmod.sync.gaps import gap_findings
from kregmod.sync.omissions import Omissions
from kregmod.sync.registry import Registry
from kregmod.sync.request import Request
from kregmod.sync.sight import Sight
from kregmod.sync.steps import Step
from kregmod.sync.survey import OldKernels, recent_drifts
from kregmod.sync.words import WordSearch
from kregmod.workspace.git import work_tree
from kregmod.workspace.revision import changed_since, find_commit, is_known
from kregmod.workspace.snapshot import Blobs, Snapshot
from kregmod.workspace.tree import Tree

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
    changed_files: int  # C++ files that differ from it
    changed_kernels: int
    requested_definitions: int | None  # how many --operator, --provider or --all selected


def plan_sync(tree: Tree, request: Request) -> Sync:
    project = Project(tree)
    index = Definitions(tree.files, tree.read, tree.config)
    comparison = _compare(tree, index, request)
    changed = drifts_between(comparison.before.definitions, comparison.after.definitions) if comparison else []
    table_words = [tree.config.entry_template.encode(), tree.config.table_type.encode()]
    search = WordSearch(tree, index, [*table_words, *map(str.encode, _operators_that_may_lose(changed))])
    registry = Registry(tree, index, project.includes, _real_paths(tree, search.files_with(table_words)))
    old_kernels = OldKernels(request, index, registry) if request.covers_old_kernels else None
    old: list[Drift] = []
    if old_kernels:
        old_kernels.reject_unknown_names(comparison.before.definitions if comparison else [])
        old += old_kernels.drifts()

    sight = Sight(search, project.includes, comparison, _operators_that_may_lose([*changed, *old]))
    recent = []
    if comparison and changed:
        providers = {drift.definition.signature.provider for drift in changed}
        for drift in recent_drifts(comparison, sight.in_unchanged_files(providers), registry):
            if request.selects(drift.definition.signature):
                recent.append(drift)

    choice = TableChoice(registry, index, request.tables)
    additions = Additions(registry, index, project.includes, choice, Ambient(registry, index, recent))
    decisions = Decisions(request, registry, sight, additions, Omissions(registry, comparison))
    decisions.decide(_merged(recent, old, tree, index))
    plans, steps = plan_files(project, index, registry, decisions.steps)

    findings = [*decisions.findings, *registry.findings, *gap_findings(tree, index, comparison, request)]
    if old_kernels:
        findings += old_kernels.findings
    tables_edited = sum(plan.tables for plan in plans)
    plans.append(FilePlan("", (), tuple(findings), len(registry.places) - tables_edited))
    return Sync(
        plan=combine(tree, plans, TALLIES),
        steps=steps,
        base=comparison.base.commit if comparison else None,
        changed_files=comparison.changed_cpp_files if comparison else 0,
        changed_kernels=len(recent),
        requested_definitions=len(old_kernels.selected) if old_kernels else None,
    )


def _compare(tree: Tree, index: Definitions, request: Request) -> Comparison | None:
    """None if there is no commit, and the request needs none."""
    if request.base is None and request.covers_old_kernels and not _has_commit(tree):
        return None
    commit = find_commit(tree.root, request.base or "HEAD")
    changed = changed_since(tree, commit)
    return Comparison(tree, index, Snapshot(tree, commit, Blobs(tree.root), changed), changed)


def _has_commit(tree: Tree) -> bool:
    return work_tree(tree.root) is not None and is_known(tree.root, "HEAD")


def _real_paths(tree: Tree, paths: list[str]) -> list[str]:
    """A file that links lead to counts once."""
    real = {tree.real(path) or path for path in paths}
    return sorted(real)


def _operators_that_may_lose(drifts: list[Drift]) -> set[str]:
    operators = set()
    for drift in drifts:
        if drift.before:
            operators.add(drift.definition.signature.operator)
    return operators


def _merged(recent: list[Drift], old: list[Drift], tree: Tree, index: Definitions) -> list[Drift]:
    """Each kernel once, and none from a file that is opted out."""
    settled = set()
    for drift in recent:
        if not (drift.before and drift.after):
            settled.add(KernelClass(drift.definition.identifier, drift.definition.namespace))
    drifts = list(recent)
    for drift in old:
        if KernelClass(drift.definition.identifier, drift.definition.namespace) not in settled:
            drifts.append(drift)
    is_opted_out: dict[str, bool] = {}
    wanted = []
    for drift in drifts:
        path = drift.definition.path
        if path not in is_opted_out:
            is_opted_out[path] = tree.is_excluded(path) or _skips_whole_file(index.text_of(path))
        if not is_opted_out[path]:
            wanted.append(drift)
    return wanted


def _skips_whole_file(data: bytes) -> bool:
    return file_is_skipped(data) and b"skip-file" in data
