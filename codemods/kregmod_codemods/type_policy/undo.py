"""The inverse of type-policy: writes a chain for each call of a predicate."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.cpp.spans import Span
from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod.kernels.chains import Chain, find_chains
from kregmod.kernels.onnx_types import canonical_type
from kregmod.kernels.source import Source
from kregmod.messages import Message, Tally
from kregmod_codemods.generated import MARK
from kregmod_codemods.type_policy.check import tested_types
from kregmod_codemods.type_policy.comparisons import replace_with_comparisons
from kregmod_codemods.type_policy.definitions import PolicyDefinition, definitions_in_reach, is_declared_outside
from kregmod_codemods.type_policy.policies import TABLE_TYPE, read_policies

CHAINS_RESTORED = Tally("chains_restored", "type chain", "type chains", "restored")
CALL_NEEDED = Message(
    "call-needed",
    "refusal",
    "A chain might not do what this call of a type policy does, so `undo` leaves the call.",
    "Call the predicate plainly, with a variable of type `DataType`, and run `undo` again; or write the chain by hand.",
    "if (IsHalfType(Next()))",
    "const DataType type = Next();\nif (IsHalfType(type))",
)


def predicates_of(project: Project) -> list[bytes]:
    """Those of all the tree's policies. A file that only calls one shows no other sign of it."""
    found = []
    for path in project.sources_with([TABLE_TYPE]):
        if source := project.source(path):
            for policy in read_policies(source).values():
                found.append(policy.predicate)
    return found


def restore_chains(draft: Draft) -> None:
    if MARK in draft.text.data:  # a generated test goes with its policy, or stays as it is
        return
    definitions = definitions_in_reach(draft)
    names: dict[bytes, Sequence[str]] = {}
    pending: set[int] = set()
    for definition in definitions:
        for offset in _calls(draft, definition):
            call = draft.text.qualifier_before(offset) + definition.policy.predicate
            if cause := _doubt(draft, definition, definitions, call):
                draft.report(CALL_NEEDED, offset, cause)
            else:
                names[call] = _short_names(draft, definition)
                pending.add(offset)
    for chain in find_chains(draft.source, set(names)) if pending else ():
        if calls := _calls_in(chain, pending):
            pending -= calls
            _restore(draft, chain, names)
    for offset in sorted(pending):
        draft.report(CALL_NEEDED, offset, "this is no plain call of the predicate in a function")


def _restore(draft: Draft, chain: Chain, names: dict[bytes, Sequence[str]]) -> None:
    if obstacle := replace_with_comparisons(draft, chain, names):
        draft.report(CALL_NEEDED, obstacle.offset, obstacle.cause)
    else:
        draft.counts[CHAINS_RESTORED.key] += 1


def _calls(draft: Draft, definition: PolicyDefinition) -> list[int]:
    """Where the file names the predicate, outside the policy itself."""
    source = draft.source
    found = []
    for offset in source.mentions(definition.policy.predicate):
        is_its_own = definition.path == draft.path and _is_its_own(draft, definition, offset)
        if not is_its_own and not source.is_skipped(offset):
            found.append(offset)
    return found


def _is_its_own(draft: Draft, definition: PolicyDefinition, offset: int) -> bool:
    if definition.span:
        return definition.span.start <= offset < definition.span.end
    return draft.text.code.startswith((b"(std::string_view", b"(const "), offset + len(definition.policy.predicate))


def _calls_in(chain: Chain, offsets: set[int]) -> set[int]:
    found: set[int] = set()
    for term in chain.terms:
        for offset in offsets:
            if term.predicate and term.span.start <= offset < term.span.end:
                found.add(offset)
    return found


def _doubt(
    draft: Draft, definition: PolicyDefinition, definitions: Sequence[PolicyDefinition], call: bytes
) -> str | None:
    """Why the policy's table may not tell what the call does."""
    policy = definition.policy
    name = show(policy.predicate)
    if definition.span is None:
        return f"{name} in {definition.path} is not as kregmod wrote it"
    full_name = b"::".join(filter(None, (*policy.namespace, policy.call)))
    predicates = [other.policy.predicate for other in definitions]
    has_namesake = predicates.count(policy.predicate) > 1
    is_hidden = definition.path != draft.path and is_declared_outside(draft.source, policy, Span(0, 0))
    if has_namesake or is_hidden or not (b"::" + full_name).endswith(b"::" + call.lstrip(b":")):
        return f"`{show(call)}` may be another function than the one in {definition.path}"
    for listed in policy.names:
        if canonical_type(listed, draft.config.extra_element_types) != listed:
            return f'{name} lists "{listed}", which is not how ONNX spells a type, so a chain would match other values'
    return None


def _short_names(draft: Draft, definition: PolicyDefinition) -> list[str]:
    """`float16` for `tensor(float16)`, as chains are written."""
    found = []
    for name in definition.policy.names:
        element = name.removeprefix("tensor(").removesuffix(")")
        is_the_same = canonical_type(element, draft.config.extra_element_types) == name
        found.append(element if is_the_same else name)
    return found


def tests_the_same(draft: Draft, result: Source) -> bool:
    headers = []
    for definition in definitions_in_reach(draft):
        if definition.path != draft.path and (header := draft.project.source(definition.path)):
            headers.append(header)
    return tested_types(draft, draft.source, headers) == tested_types(draft, result, headers)
