"""Plans a `bump`: divides the definitions, lets `sync` and `docs` follow, and reads the result afresh."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import NamedTuple

from kregmod.bump.behind import (
    NEEDS_REVIEW,
    NOT_BUMPED,
    REVIEWED,
    STAYS,
    OperatorMove,
    moves_behind,
    target_opset,
)
from kregmod.bump.dependence import Dependence
from kregmod.bump.dividing import DefinitionFile
from kregmod.bump.left import Task, still_to_do
from kregmod.cpp.text import WORD, show
from kregmod.engine.draft import Project
from kregmod.engine.edits import Change, Stage, in_writing_order, line_edits
from kregmod.engine.planner import Plan
from kregmod.kernels.definitions.model import ROCM, generated_from
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, family_of, last_opset, short_provider, title
from kregmod.kernels.opsets import forbidden_type, revision_at, revisions
from kregmod.kernels.registry import RegisteredKernel, Registry, Support
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, Tally
from kregmod.page import TALLIES as PAGE_TALLIES
from kregmod.page import plan_page
from kregmod.sync.changes import KernelChange, SinceBase, recent_changes
from kregmod.sync.decisions import Decisions
from kregmod.sync.gate import as_objection, included_entries, mentions, new_warnings, registry_after
from kregmod.sync.run import TALLIES as SYNC_TALLIES
from kregmod.sync.run import plan_steps
from kregmod.sync.steps import Request, is_named, unmatched
from kregmod.workspace.grouping import by_key

TALLIES = (Tally("ranges_divided", "operator", "operators", "moved"), *SYNC_TALLIES, *PAGE_TALLIES)
_Kernels = Counter[tuple[Signature, object]]


@dataclass(frozen=True)
class BumpRequest(Request):
    """Without operators, it asks for all that are behind."""

    opset: int | None = None
    is_reviewed: bool = False


class Bump(NamedTuple):
    plan: Plan
    opset: int
    moves: list[OperatorMove]
    tasks: list[Task]


def plan_bump(registry: Registry, request: BumpRequest) -> Bump:
    index, support = registry.index, Support(registry)
    opset, findings = target_opset(registry, support, request.opset)
    kernels = [item for item in registry.kernels if not item.is_in_test and request.has_provider(item.provider)]
    unread = list(_unread(index, request))
    if not unread:  # or a name may be in there
        signatures = {item.signature._replace(provider=item.provider) for item in kernels}
        request.reject_unknown_names(signatures, "selected kernel")
    behind = [
        move
        for provider in sorted({item.provider for item in kernels})
        for move in moves_behind(support, provider, opset)
        if request.has_operator(move.operator)
    ]

    for kernel, place in mentions(index, {kernel for move in behind for kernel in move.kernels}):
        for move in behind:
            if kernel in move.kernels:
                move.refuse(f"{title(kernel)} {place.cause}", place)
    dependence = Dependence(index)
    for move in behind:
        _refuse_if_out_of_reach(registry, move)
        move.review = None if move.refusal else _review(move, dependence, request)
    result = None
    while not result:  # no operator is ever half moved
        moves = [move for move in behind if move.revisions and not move.refusal]
        result = _attempt(registry, moves)
    plan, after = result
    findings += filter(None, (move.refusal or move.review for move in behind))
    findings = sorted({*findings, *unread, *_staying(kernels, request, behind, opset), *plan.findings})
    return Bump(replace(plan, findings=tuple(findings)), opset, moves, still_to_do(after, moves, findings))


def _staying(
    kernels: list[RegisteredKernel], request: BumpRequest, behind: list[OperatorMove], opset: int
) -> Iterator[Finding]:
    """For each name or pattern that matches no operator which is behind."""
    patterns = unmatched(request.operators, [move.operator for move in behind])
    in_order = sorted(kernels, key=lambda item: last_opset(item.signature))
    for (_, operator), last in {(item.provider, item.signature.operator): item for item in in_order}.items():
        if is_named(operator, patterns):
            own = last.signature.opsets
            cause = f"up to opset {opset}, the tree has no revision of `ai.onnx` that follows its range {own}"
            if (newest := revision_at(revisions("kOnnxDomain", operator), opset)) and newest.is_deprecated:
                cause = f"ONNX deprecates it at opset {newest.version}"
            yield STAYS.at(last.path, last.position, f"{operator}: {cause}")


def _review(move: OperatorMove, dependence: Dependence, request: BumpRequest) -> Finding | None:
    """Shows every revision that `--reviewed` passes. Without it, the move keeps only those that need no review."""
    changes = {
        revision: dict(revision.changes) if earlier.is_onnx else {"replaces ONNX Runtime's own schema": ()}
        for earlier, revision in pairwise(revisions("kOnnxDomain", move.operator))
        if revision in move.revisions
    }
    summary = "; ".join(f"revision {item.version} {', '.join(changes[item]) or 'only adds types'}" for item in changes)
    finding = (
        move.finding(REVIEWED if request.is_reviewed else NEEDS_REVIEW, summary) if any(changes.values()) else None
    )
    if not request.is_reviewed:
        move.revisions = list(takewhile(lambda item: not changes[item], changes))
        if found := dependence.of(move):
            finding, move.revisions = found._replace(cause=f"{found.cause}; {summary}"), []
    if finding is None:
        return None
    remedy = [finding.remedy]
    for revision, diffs in changes.items():
        remedy += [
            "\n  ".join([f"{move.operator} {revision.version} {name}:", *diff]) for name, diff in diffs.items() if diff
        ]
    return finding._replace(severity=finding.severity if request.operators else "note", remedy="\n".join(remedy))


def _refuse_if_out_of_reach(registry: Registry, move: OperatorMove) -> None:
    index = registry.index
    for item in index.calls.unread:
        if item.may_register(move.provider, move.operator):
            move.refuse("this code was not read, and may register more of its kernels", item)
    if (origin := generated_from(move.provider)) and not registry.generated.isdisjoint(move.definitions):
        name = short_provider(origin)
        finding = move.finding(NOT_BUMPED, f"the build generates its definition from that of {name}")
        move.refusal = finding._replace(remedy=f"Run `kregmod bump --provider {name}`, which moves both.")
    if not all(item.defined_in for item in move.registered):
        outside = index.definitions.outside(move.provider, move.operator)
        move.refuse(f"its definition is {f'in {outside}, ' if outside else ''}not in the tree")
    for path in sorted(move.paths.union(item.path for item in move.registered)):
        if not Project(index.tree).may_edit(path) or b"kregmod: skip-file" in index.includes.text_of(path):
            move.refuse(f"{path} is excluded, skipped or not checked out")


def _unread(index: Index, request: BumpRequest) -> Iterator[Finding]:
    """What was not read may have kernels of the providers that are behind."""
    for place in index.places.values():
        if (cause := included_entries(place)) and any(map(request.has_provider, dict(place.domains))):
            yield NOT_BUMPED.at(place.path, place.position, cause)
    for item in (*index.unknown, *index.definitions.gaps):
        data = index.includes.text_of(item.path)
        words = set(map(show, WORD.findall(data)))
        is_of_provider = any(request.has_provider(word) for word in words if word.endswith("Provider"))
        if is_of_provider and any(map(request.has_operator, words)) and not file_is_skipped(data):
            yield NOT_BUMPED.at(item.path, item.position, f"its kernels were not read: {item.explanation}")
    for call in index.calls.unread:
        is_asked_for = call.operators is None or any(map(request.has_operator, call.operators))
        if is_asked_for and request.has_provider(call.provider):
            finding = NOT_BUMPED.at(call.path, call.position, "the kernels that this code registers were not read")
            yield finding if request.operators else finding._replace(severity="note")


def _attempt(registry: Registry, moves: list[OperatorMove]) -> tuple[Plan, Registry] | None:
    """The plan with its result. If some moves fail, they get their refusals instead."""
    index = registry.index
    plan = Plan(index.tree, (), (), len(index.places), TALLIES)
    if not moves:
        return plan, registry
    versions = {b"%d" % (kernel.since or 0) for move in moves for kernel in move.kernels}
    by_path = by_key((path, move) for move in moves for path in move.paths)
    texts = {path: DefinitionFile(index, path, versions).divided(by_path[path]) for path in sorted(by_path)}
    if any(move.refusal for move in moves):
        return None
    edited = index.reusing(index.tree.with_texts(texts))
    since = SinceBase(edited, index)
    decisions = Decisions(Registry(edited), since, Request(), _to_register(recent_changes(edited, since), moves))
    synced, _ = plan_steps(edited, decisions.steps, decisions.findings)
    after = registry_after(index, synced)
    _refuse_unintended(registry, after, moves, [item.cause for item in synced.findings if item.severity != "note"])
    if any(move.refusal for move in moves):
        return None

    page = plan_page(after, {kernel[:3] for move in moves for kernel in move.kernels})
    changes = {change.path: change for change in synced.changes + page.changes}
    for path, own in by_path.items():
        before, counts = index.includes.read(path), changes[path].counts if path in changes else {}
        edits = line_edits(before, after.index.includes.read(path))
        changes[path] = Change(path, before, edits, {"ranges_divided": len(own), **counts}, Stage.SOURCE)
    notes = [item for item in synced.findings if item.severity == "note"]
    notes += [item._replace(severity="note") for item in page.findings if "all rows" not in item.cause]
    return replace(plan, changes=in_writing_order(changes.values()), findings=tuple(notes)), after


def _to_register(changes: list[KernelChange], moves: list[OperatorMove]) -> list[KernelChange]:
    """Those whose entries follow. A type without an entry gets one from where ONNX first allows it."""
    registered = {family_of(item.signature) for move in moves for item in move.registered}
    registered |= {item._replace(provider=ROCM) for item in registered if item.provider == generated_from(ROCM)}
    gone = [item.signature for change in changes if not change.is_generated for item in change.before]
    forbidden = {family_of(item) for item in gone if item.until is None and forbidden_type(item)}
    return [
        change
        for change in changes
        if (family := family_of(change.signature)) in registered
        or (family in forbidden and not forbidden_type(change.signature))
    ]


def _refuse_unintended(before: Registry, after: Registry, moves: list[OperatorMove], refusals: list[str]) -> None:
    """Earlier opsets must match the same kernels, and each new range have a definition, an entry and the same types.

    `audit` must have no new warning. `refusals` are those of `sync`.
    """
    operators = {move.operator for move in moves}
    wanted, found = _kernels(before, operators, moves), _kernels(after, operators, [])
    surplus = [signature for signature, _ in found - wanted]
    for move in moves:
        families = set(map(family_of, move.kernels))
        move.new_types = [item for item in surplus if move.concerns(item) and family_of(item) not in families]
    wrong = set(surplus).difference(*(move.new_types for move in moves)) | {item for item, _ in wanted - found}
    for signature in wrong:
        causes = [cause for cause in refusals if signature.operator in cause] + refusals
        for move in [move for move in moves if move.concerns(signature)] or moves:
            move.refuse(causes[0] if causes else "the result would not register the kernels that were meant")
    for warning in () if wrong else new_warnings(before, after):
        for move in [move for move in moves if move.operator == warning.subject] or moves:
            move.refuse(as_objection(warning))


def _kernels(registry: Registry, operators: set[str], moves: list[OperatorMove]) -> _Kernels:
    """All that a tree is to register after these moves: whether each is defined, and for `operators` its types.

    A provider that the build generates follows its source.
    """
    moved = {(item.provider, item.as_defined): move for move in moves for item in move.registered}
    found = _Kernels()
    for item in registry.kernels:
        kernel, move = item.as_defined, moved.get((item.provider, item.as_defined))
        if not generated_from(item.provider):
            content = bool(item.defined_in), kernel.operator in operators and registry.kernel_def(item).describe()
            for since, until in move.ranges(kernel) if move else [kernel[3:5]]:
                found[kernel._replace(since=since, until=until), content] += 1
    return found
