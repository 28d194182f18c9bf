"""Plans a `bump`: divides the definitions, lets `sync` and `docs` follow, and reads the result afresh."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kregmod.engine.edits import Change, Edit, Stage, flatten, line_edits, splice
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.plan import Plan, combine, tree_after
from kregmod.engine.project import Project
from kregmod.kernels.definitions.build import generated_from
from kregmod.kernels.index import Index
from kregmod.kernels.opsets import ONNX, newest_known
from kregmod.kernels.registry import Registry
from kregmod.kernels.signature import Signature, family_of, short_provider
from kregmod.kernels.support import Support
from kregmod.messages import Finding, KregmodError, Tally
from kregmod.page.run import TALLIES as PAGE_TALLIES
from kregmod.page.run import plan_page
from kregmod.sync.run import TALLIES as SYNC_TALLIES
from kregmod.sync.run import follow_definitions
from kregmod.sync.steps import Request, is_named
from kregmod.workspace.tree import Tree
from kregmod_codemods.bump.behind import OperatorMove, cut_at_first_change, moves_behind, target_opset
from kregmod_codemods.bump.calls import divided_call
from kregmod_codemods.bump.definitions import DefinitionFile
from kregmod_codemods.bump.dependence import dependence_on_opset
from kregmod_codemods.bump.messages import NEEDS_REVIEW, NOT_BUMPED, Held

TALLIES = (Tally("ranges_divided", "operator", "operators", "moved"), *SYNC_TALLIES, *PAGE_TALLIES)


class BumpRequest(NamedTuple):
    operators: tuple[str, ...]  # patterns, as are the providers; none for all that are behind
    providers: tuple[str, ...]
    opset: int | None
    is_reviewed: bool


class Bump(NamedTuple):
    plan: Plan
    opset: int
    moves: list[OperatorMove]


def plan_bump(registry: Registry, request: BumpRequest) -> Bump:
    support = Support(registry, request.opset if (request.opset or 0) <= newest_known(ONNX) else None)
    opset, findings = target_opset(registry, support, request.opset)
    moves = []
    for move in _requested(registry, support, request, opset):
        held = None if request.is_reviewed else cut_at_first_change(move)
        if move.revisions and (obstacle := _obstacle(registry, move, request)):
            held, move.revisions = obstacle, []
        findings += [held.finding] if held else []
        moves += [move] if move.revisions else []
    plan, failures = _attempt(registry, moves, request)
    while failures:  # no operator is ever half moved
        findings += failures.values()
        moves = [move for move in moves if move not in failures]
        plan, failures = _attempt(registry, moves, request)
    if not request.operators:
        findings = [item._replace(severity="note") if item.code == NEEDS_REVIEW.code else item for item in findings]
    return Bump(replace(plan, findings=tuple(sorted({*findings, *plan.findings}))), opset, moves)


def _requested(registry: Registry, support: Support, request: BumpRequest, opset: int) -> Iterator[OperatorMove]:
    offers = [offer for offer in registry.offers if not offer.is_in_test]
    providers = set()
    for pattern in request.providers:
        named = {
            item.provider
            for item in offers
            if is_named(item.provider, (pattern,)) or is_named(short_provider(item.provider), (pattern,))
        }
        if not named:
            raise KregmodError(f"no kernel has the provider '{pattern}'")
        providers |= named
    for pattern in request.operators:
        if not any(item.provider in providers and is_named(item.signature.operator, (pattern,)) for item in offers):
            raise KregmodError(f"no kernel of that provider has the operator '{pattern}'")
    for provider in sorted(providers):
        for move in moves_behind(support, provider, opset):
            if not request.operators or is_named(move.operator, request.operators):
                yield move


def _obstacle(registry: Registry, move: OperatorMove, request: BumpRequest) -> Held | None:
    tree, includes = registry.tree, registry.index.includes
    if any(item.operators and item.may_register(move.provider, move.operator) for item in registry.unread):
        return move.held(NOT_BUMPED, "code that was not read may register more of its kernels")
    if not all(offer.origin for offer in move.offers) or not registry.generated.isdisjoint(move.definitions):
        return move.held(NOT_BUMPED, "its definition is not in the tree")
    for path in {item.path for item in move.definitions} | {offer.path for offer in move.offers}:
        if not Project(tree).may_edit(path) or b"kregmod: skip-file" in includes.text_of(path):
            return move.held(NOT_BUMPED, f"{path} is excluded, skipped or not checked out")
    return None if request.is_reviewed else dependence_on_opset(registry.index, move)


def _attempt(
    registry: Registry, moves: Sequence[OperatorMove], request: BumpRequest
) -> tuple[Plan, dict[OperatorMove, Finding]]:
    tree, index = registry.tree, registry.index
    texts, failures = _divided(index, moves, request)
    if failures or not moves:
        return combine(tree, [FilePlan("", tables=len(index.places))], TALLIES), failures
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for move in moves:
        for path in {item.path for item in move.definitions} | {call.path for call in move.calls}:
            counts[path]["ranges_divided"] += 1
    edited = index.reusing(tree.with_texts(texts))
    # A macro may define a type that was never registered, and it is not for `bump` to register it.
    registered = frozenset(family_of(offer.signature)[1:] for move in moves for offer in move.offers)
    synced = follow_definitions(edited, index, Request(types=registered)).plan
    after = Registry(edited.reusing(tree_after(synced)))
    for move in moves:
        if not _is_as_intended(registry, after, move):
            causes = [item.cause for item in synced.findings if item.severity != "note" and move.operator in item.cause]
            cause = causes[0] if causes else "the result would not register the kernels that were meant"
            failures[move] = move.held(NOT_BUMPED, cause).finding
    if not failures and _kernels(registry, moves, are_moved=False) != _kernels(after, moves, are_moved=False):
        raise KregmodError("the plan would change kernels of other operators, so nothing was changed")
    has_page = tree.exists(tree.config.kernel_page) and Project(tree).may_edit(tree.config.kernel_page)
    plans = [synced, plan_page(after)] if has_page and not failures else [synced]
    changes = {path: _change(tree, path, data) for path, data in texts.items()}
    for change in (change for plan in plans for change in plan.changes):
        changes[change.path] = _change(tree, change.path, change.after) if change.path in changes else change
        counts[change.path].update(change.counts)
    files = [FilePlan(path, (replace(change, counts=dict(counts[path])),)) for path, change in changes.items()]
    moved = tuple(f"{move.operator} " for move in moves)
    notes = [
        item
        for plan in plans
        for item in plan.findings
        if item.severity == "note" and any(name in item.cause for name in moved)
    ]
    return combine(tree, [*files, FilePlan("", (), tuple(notes), len(index.places))], TALLIES), failures


def _change(tree: Tree, path: str, data: bytes) -> Change:
    before = tree.read(path) or b""
    return Change(path, before, line_edits(before, data), {}, Stage.SOURCE)


def _divided(
    index: Index, moves: Sequence[OperatorMove], request: BumpRequest
) -> tuple[dict[str, bytes], dict[OperatorMove, Finding]]:
    """The new text of each file with a definition or a registering call."""
    files: dict[str, DefinitionFile] = {}
    calls: dict[str, list[Edit]] = defaultdict(list)
    failures = {}
    for move in moves:
        try:
            for path in sorted({item.path for item in move.definitions}):
                if path not in files:
                    files[path] = DefinitionFile(index, path, moves)
                files[path].divide(move, is_reviewed=request.is_reviewed)
            for call in move.calls:
                calls[call.path] += divided_call(index, call, move)
        except Held as held:
            failures[move] = held.finding
    texts = {}
    for path in {*files, *calls}:
        data = index.includes.read(path)
        edits = line_edits(data, files[path].result()) if path in files else []
        texts[path] = splice(data, flatten(data, [*edits, *calls[path]]))
    return texts, failures


def _kernels(
    registry: Registry, moves: Sequence[OperatorMove], *, are_moved: bool
) -> Counter[tuple[Signature, object]]:
    """Those of the moves, or all others. A provider that the build generates follows its source."""
    operators = {(move.provider, move.operator) for move in moves}
    found: Counter[tuple[Signature, object]] = Counter()
    for offer in registry.offers:
        is_moved = (offer.provider, offer.signature.operator) in operators
        if is_moved == are_moved and not generated_from(offer.provider):
            types = registry.kernel_def(offer).describe() if is_moved else ""
            found[offer.signature, (bool(offer.origin), types)] += 1
    return found


def _is_as_intended(before: Registry, after: Registry, move: OperatorMove) -> bool:
    """Each earlier opset matches the same kernels, and each new range has a definition, an entry and the same types."""
    opened = {offer.signature for offer in move.offers}
    wanted: Counter[tuple[Signature, object]] = Counter()
    for (signature, content), number in _kernels(before, [move], are_moved=True).items():
        starts = move.starts(signature.since) if signature in opened else [signature.since or 0]
        for since, until in zip(starts, [*(start - 1 for start in starts[1:]), signature.until], strict=True):
            wanted[signature._replace(since=since, until=until), content] += number
    return wanted == _kernels(after, [move], are_moved=True)
