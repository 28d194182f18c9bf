"""Plans a `bump`: divides the definitions, lets `sync` and `docs` follow, and reads the result afresh."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from kregmod.bump.behind import (
    NEEDS_REVIEW,
    NOT_BUMPED,
    REVIEWED,
    STAYS,
    OperatorMove,
    changes_of,
    moves_behind,
    review_text,
    target_opset,
    why_it_stays,
)
from kregmod.bump.dependence import Dependence
from kregmod.bump.dividing import DefinitionFile, divided_call
from kregmod.bump.left import Task, still_to_do
from kregmod.bump.versioned import NotDivisible
from kregmod.cpp.text import WORD, show
from kregmod.engine.draft import Project
from kregmod.engine.edits import Change, Edit, Stage, flatten, line_edits, splice
from kregmod.engine.file_plan import FilePlan
from kregmod.engine.planner import Plan, combine
from kregmod.kernels.definitions.model import ROCM, Unknown, generated_from
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, family_of, last_opset, short_provider, title
from kregmod.kernels.opsets import forbidden_type
from kregmod.kernels.registry import RegisteredKernel, Registry, Support
from kregmod.kernels.source import file_is_skipped
from kregmod.messages import Finding, KregmodError, Tally
from kregmod.page import TALLIES as PAGE_TALLIES
from kregmod.page import plan_page
from kregmod.sync.changes import SinceBase, recent_changes
from kregmod.sync.decisions import Decisions
from kregmod.sync.gate import as_objection, mentions, new_warnings, registry_after
from kregmod.sync.run import TALLIES as SYNC_TALLIES
from kregmod.sync.run import plan_steps
from kregmod.sync.steps import Request, is_named, is_provider, reject_unmatched

TALLIES = (Tally("ranges_divided", "operator", "operators", "moved"), *SYNC_TALLIES, *PAGE_TALLIES)
_Kernels = Counter[tuple[Signature, object]]  # each with its types, and whether it is defined
_Failures = dict[OperatorMove, Finding]


class BumpRequest(NamedTuple):
    operators: tuple[str, ...]  # patterns, as are the providers; none for all that are behind
    providers: tuple[str, ...]
    opset: int | None
    is_reviewed: bool

    def names(self, provider: str) -> bool:
        return is_provider(provider, self.providers)

    def asks_for(self, operator: str) -> bool:
        return not self.operators or is_named(operator, self.operators)


class Bump(NamedTuple):
    plan: Plan
    opset: int
    moves: list[OperatorMove]
    tasks: list[Task]


def plan_bump(registry: Registry, request: BumpRequest) -> Bump:
    opset, findings = target_opset(registry, request.opset)
    kernels = [item for item in registry.kernels if not item.is_in_test and request.names(item.provider)]
    unread = list(_unread(registry.index, request))
    if not unread:  # or a name may be in there
        _reject_unknown_names(kernels, request)
    support, providers = Support(registry), sorted({item.provider for item in kernels})
    behind = [
        move for name in providers for move in moves_behind(support, name, opset) if request.asks_for(move.operator)
    ]
    dependence = Dependence(registry.index)
    named = list(mentions(registry.index, {kernel for move in behind for kernel in move.kernels}))
    moves, reviews = [], {}
    for move in behind:
        if obstacle := _obstacle(registry, move, named):
            findings.append(obstacle)
            continue
        review = _review(move, dependence, request)
        if review and request.is_reviewed:
            reviews[move] = review
        elif review:
            findings.append(review)
        moves += [move] if move.revisions else []
    while isinstance(result := _attempt(registry, moves), dict):  # no operator is ever half moved
        findings += result.values()
        moves = [move for move in moves if move not in result]
    plan, after = result
    findings += [reviews[move] for move in moves if move in reviews]
    findings = sorted({*findings, *unread, *_staying(kernels, request, behind, opset), *plan.findings})
    return Bump(replace(plan, findings=tuple(findings)), opset, moves, still_to_do(after, moves, findings))


def _staying(
    kernels: list[RegisteredKernel], request: BumpRequest, behind: list[OperatorMove], opset: int
) -> Iterator[Finding]:
    """For each name or pattern that matches no operator which is behind."""
    patterns = tuple(name for name in request.operators if not any(is_named(move.operator, (name,)) for move in behind))
    in_order = sorted(kernels, key=lambda item: last_opset(item.signature))
    for (_, operator), last in {(item.provider, item.signature.operator): item for item in in_order}.items():
        if is_named(operator, patterns):
            yield STAYS.at(last.path, last.position, f"{operator}: {why_it_stays(last.signature, opset)}")


def _review(move: OperatorMove, dependence: Dependence, request: BumpRequest) -> Finding | None:
    """Shows every revision that `--reviewed` passes. Without it, the move keeps only those that need no review."""
    summary, diff = review_text(move)
    mechanical = list(takewhile(lambda item: not changes_of(move.operator, item), move.revisions))
    finding = None
    if mechanical != move.revisions:
        finding = move.finding(REVIEWED if request.is_reviewed else NEEDS_REVIEW, summary)
    if not request.is_reviewed:
        move.revisions = mechanical
        if found := dependence.of(move):
            finding, move.revisions = found._replace(cause=f"{found.cause}; {summary}"), []
    if finding is None:
        return None
    severity = finding.severity if request.operators else "note"
    return finding._replace(severity=severity, remedy="\n".join([finding.remedy, *diff]))


def _unread(index: Index, request: BumpRequest) -> Iterator[Finding]:
    """What was not read may have kernels of the providers that are behind."""
    for place in index.places.values():
        for include in index.includes.among(place.source.text.directives_in(*place.table.initializer), place.path):
            if any(request.names(provider) for provider, _ in place.domains):
                yield NOT_BUMPED.at(place.path, place.position, f"the entries of {include.spelling} were not read")
    for item in (*index.unknown, *index.definitions.gaps):
        data = index.includes.text_of(item.path)
        words = set(map(show, WORD.findall(data)))
        is_of_provider = any(request.names(word) for word in words if word.endswith("Provider"))
        if is_of_provider and any(map(request.asks_for, words)) and not file_is_skipped(data):
            yield NOT_BUMPED.at(item.path, item.position, f"its kernels were not read: {item.explanation}")
    for call in index.calls.unread:
        if request.names(call.provider) and (call.operators is None or any(map(request.asks_for, call.operators))):
            finding = NOT_BUMPED.at(call.path, call.position, "the kernels that this code registers were not read")
            yield finding if request.operators else finding._replace(severity="note")


def _reject_unknown_names(kernels: list[RegisteredKernel], request: BumpRequest) -> None:
    providers = {name for item in kernels for name in (item.provider, short_provider(item.provider))}
    reject_unmatched(request.providers, providers, "no kernel has the provider")
    operators = {item.signature.operator for item in kernels}
    reject_unmatched(request.operators, operators, "no kernel of that provider has the operator")


def _obstacle(registry: Registry, move: OperatorMove, named: list[tuple[Signature, Unknown]]) -> Finding | None:
    tree, includes = registry.tree, registry.index.includes
    for kernel, place in named:
        if kernel in move.kernels:
            return move.finding(NOT_BUMPED, f"{title(kernel)} {place.cause}", place.path, place.position)
    for item in registry.index.calls.unread:
        if item.may_register(move.provider, move.operator):
            cause = "this code was not read, and may register more of its kernels"
            return move.finding(NOT_BUMPED, cause, item.path, item.position)
    if (origin := generated_from(move.provider)) and not registry.generated.isdisjoint(move.definitions):
        name = short_provider(origin)
        finding = move.finding(NOT_BUMPED, f"the build generates its definition from that of {name}")
        return finding._replace(remedy=f"Run `kregmod bump --provider {name}`, which moves both.")
    if not all(item.defined_in for item in move.registered):
        outside = registry.index.definitions.outside(move.provider, move.operator)
        return move.finding(NOT_BUMPED, f"its definition is {f'in {outside}, ' if outside else ''}not in the tree")
    for path in {*move.paths, *(item.path for item in move.registered)}:
        if not Project(tree).may_edit(path) or b"kregmod: skip-file" in includes.text_of(path):
            return move.finding(NOT_BUMPED, f"{path} is excluded, skipped or not checked out")
    return None


def _attempt(registry: Registry, moves: Sequence[OperatorMove]) -> tuple[Plan, Registry] | _Failures:
    """The plan with its result, unless some moves fail."""
    tree, index = registry.tree, registry.index
    if not moves:
        return combine(tree, [FilePlan("", tables=len(index.places))], TALLIES), registry
    texts, failures = _divided(index, moves)
    if failures:
        return failures
    edited = index.reusing(tree.with_texts(texts))
    since, wanted = SinceBase(edited, index), _to_register(index, edited, moves)
    changed = [change for change in recent_changes(edited, since) if change.definition.signature in wanted]
    decisions = Decisions(Registry(edited), since, Request(), changed)
    synced, _ = plan_steps(edited, decisions.steps, decisions.findings)
    after = registry_after(index, synced)
    if failures := _failures(registry, after, moves, synced.findings):
        return failures

    page = plan_page(after, {kernel[:3] for move in moves for kernel in move.kernels})
    changes = {change.path: change for change in (*synced.changes, *page.changes)}
    divided = Counter(path for move in moves for path in {*move.paths, *(call.path for call in move.calls)})
    for path, number in divided.items():
        before, counts = index.includes.read(path), changes[path].counts if path in changes else {}
        edits = line_edits(before, after.index.includes.read(path))
        changes[path] = Change(path, before, edits, {"ranges_divided": number, **counts}, Stage.SOURCE)
    notes = [item for item in synced.findings if item.severity == "note"]
    notes += [item._replace(severity="note") for item in page.findings if "all rows" not in item.cause]
    files = [FilePlan(path, (change,)) for path, change in changes.items()]
    return combine(tree, [*files, FilePlan("", (), tuple(notes), len(index.places))], TALLIES), after


def _to_register(index: Index, edited: Index, moves: Sequence[OperatorMove]) -> set[Signature]:
    """The kernels whose entries may change. A type without an entry gets one from where ONNX first allows it."""
    kernels = set()
    for move in moves:
        registered = {family_of(item.signature)[1:] for item in move.registered}
        former, defined = (
            [item.signature for path in move.paths for item in side.definitions.in_text_of(path)]
            for side in (index, edited)
        )
        forbidden = {family_of(item) for item in former if item.until is None and forbidden_type(item)}
        move.new_types = [
            item
            for item in defined
            if (item.provider, item.operator) == (move.provider, move.operator)
            and family_of(item) in forbidden
            and family_of(item)[1:] not in registered
            and item not in former
            and not forbidden_type(item)
        ]
        kernels.update(move.new_types)
        for item in (*defined, *former):
            if family_of(item)[1:] in registered:
                kernels |= {item, item._replace(provider=ROCM)} if generated_from(ROCM) == item.provider else {item}
    return kernels


def _failures(
    before: Registry, after: Registry, moves: Sequence[OperatorMove], findings: Sequence[Finding]
) -> _Failures:
    """The moves that do not come out as they were meant, or that `audit` would warn of."""
    old, new = _kernels(before, moves), _kernels(after, moves)
    refusals = [item.cause for item in findings if item.severity != "note"]
    failures = {}
    for move in moves:
        if not _is_as_intended(move, old[move], new[move]):
            causes = [cause for cause in refusals if move.operator in cause]
            failures[move] = move.finding(
                NOT_BUMPED, [*causes, *refusals, "the result would not register the kernels that were meant"][0]
            )
    if failures:
        return failures
    if old[None] != new[None]:
        raise KregmodError("the plan would change kernels of other operators, so nothing was changed")
    for warning in new_warnings(before, after):
        for move in [move for move in moves if move.operator == warning.subject] or moves:
            failures[move] = move.finding(NOT_BUMPED, as_objection(warning))
    return failures


def _divided(index: Index, moves: Sequence[OperatorMove]) -> tuple[dict[str, bytes], _Failures]:
    """The new text of each file with a definition or a registering call."""
    files: dict[str, DefinitionFile] = {}
    calls: dict[str, list[Edit]] = defaultdict(list)
    failures = {}
    for move in moves:
        try:
            for path in move.paths:
                if path not in files:
                    files[path] = DefinitionFile(index, path, moves)
                files[path].divide(move)
            for call in move.calls:
                calls[call.path] += divided_call(index, call, move)
        except NotDivisible as problem:
            failures[move] = move.finding(NOT_BUMPED, *problem.args)
    texts = {}
    for path in {*files, *calls}:
        data = index.includes.read(path)
        edits = line_edits(data, files[path].result()) if path in files else []
        texts[path] = splice(data, flatten(data, [*edits, *calls[path]]))
    return texts, failures


def _kernels(registry: Registry, moves: Sequence[OperatorMove]) -> dict[OperatorMove | None, _Kernels]:
    """Those of each move, and all others. A provider that the build generates follows its source."""
    by_operator = {(move.provider, move.operator): move for move in moves}
    found: dict[OperatorMove | None, _Kernels] = defaultdict(Counter)
    for item in registry.kernels:
        move = by_operator.get((item.provider, item.signature.operator))
        if not generated_from(item.provider):
            found[move][item.as_defined, (bool(item.defined_in), move and registry.kernel_def(item).describe())] += 1
    return found


def _is_as_intended(move: OperatorMove, old: _Kernels, new: _Kernels) -> bool:
    """Each earlier opset matches the same kernels, and each new range has a definition, an entry and the same types."""
    moved = {item.as_defined for item in move.registered}
    wanted = Counter(
        (signature._replace(since=since, until=until), content)
        for signature, content in old.elements()
        for since, until in (move.ranges(signature) if signature in moved else [signature[3:5]])
    )
    move.new_types = [signature for signature, _ in new if signature in move.new_types]
    return wanted == {key: number for key, number in new.items() if key[0] not in move.new_types}
