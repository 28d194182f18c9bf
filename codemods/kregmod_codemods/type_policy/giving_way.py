"""Where kregmod gave one side a type policy and a person replaced the same chain on the other, the person's stands."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kregmod.cpp.text import Span, show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain, find_chains
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.workspace.merging import texts_beside
from kregmod.workspace.tree import HEADERS, SOURCES
from kregmod_codemods.type_policy.aligning import ChainVersion, replaced_chains
from kregmod_codemods.type_policy.planning import replace_with_calls
from kregmod_codemods.type_policy.policies import (
    POLICY_UNCLEAR,
    TABLE_TYPE,
    Policy,
    definitions_in,
    read_policies,
    spelled,
)
from kregmod_codemods.type_policy.undo import spare_includes, with_frame


def give_up_rival_policies(base_draft: Draft, sides: Sequence[Draft]) -> None:
    """Edits base, ours and theirs so that kregmod's policy is no change of either side."""
    base, ours, theirs = map(ChainVersion, (base_draft, *sides))
    for generated, by_hand in ((ours, theirs), (theirs, ours)):
        _give_up_calls(base, generated, by_hand)
        if base_draft.is_header and not base.chains:
            _give_up_definitions(base_draft, generated.draft, by_hand.draft)
    replace_with_calls(base_draft, base.calls)


def _give_up_calls(base: ChainVersion, generated: ChainVersion, by_hand: ChainVersion) -> None:
    """The base gets kregmod's call too, so that the other side's replacement is the only change."""
    given_up: Counter[bytes] = Counter()
    own_calls = {chain.start: call for chain, call in replaced_chains(base, by_hand)}
    for chain, call in replaced_chains(base, generated):
        wanted = _types(base.draft, [chain])
        if wanted & _types_near(chain, by_hand, base):
            continue
        listed = _generated_lists(generated.draft, call)
        if not listed or (chain.start in own_calls and _generated_lists(by_hand.draft, own_calls[chain.start])):
            continue
        beside = _types_near(chain, generated, base) - _types_near(chain, base, base)
        _refuse_to_lose(base.draft, call, beside.union(*listed) - wanted, wanted - set.intersection(*listed))
        base.calls.append((chain, call))
        given_up[call] += 1
    unused = [call for call, number in given_up.items() if _number_of_calls(generated.source, call) == number]
    _remove(base.draft, generated.draft, unused)


def _types_near(chain: Chain, version: ChainVersion, base: ChainVersion) -> set[str]:
    """Those that the chain's function compares with in a version, whatever it is called there."""
    others = set(map(_function_of, base.chains)) - {_function_of(chain)}
    return _types(base.draft, [other for other in version.chains if _function_of(other) not in others])


def _function_of(chain: Chain) -> bytes | None:
    return chain.function.full_name if chain.function else None


def _types(draft: Draft, chains: Iterable[Chain]) -> set[str]:
    return {spelled(draft, term.literal) for chain in chains for term in chain.terms if term.literal}


def _generated_policies(source: Source) -> list[tuple[Policy, Span]]:
    return [(policy, span) for _, policy, span in definitions_in("", source) if span]


def _generated_lists(draft: Draft, call: bytes) -> list[set[str]]:
    """The types of each version of the policy that kregmod wrote for this call; none if a person wrote it."""
    sources = [draft.source]
    if not any(draft.source.mentions(call.rpartition(b":")[2], head) for head, _ in heads_and_bodies(draft.source)):
        texts = texts_beside(draft.project.tree, draft.path, draft.text.data, HEADERS)
        sources = [Source(data, draft.config) for data in texts if TABLE_TYPE in data]
    found = [policy for source in sources for policy, _ in _generated_policies(source) if policy.call == call]
    return [{spelled(draft, name) for name in policy.names} for policy in found]


def _number_of_calls(source: Source, call: bytes) -> int:
    own = [span for _, span in _generated_policies(source)]
    return sum(not any(span.holds(at) for span in own) for at in source.mentions(call.rpartition(b":")[2]))


def _give_up_definitions(base: Draft, generated: Draft, by_hand: Draft) -> None:
    """In a header. The merge of its source has judged the types, unless both sides call the same name."""
    known = read_policies(base.source).keys() | {policy.call for policy, _ in _generated_policies(by_hand.source)}
    going = []
    for policy, _ in _generated_policies(generated.source):
        if policy.call in known:
            continue
        named = {name for name in policy.names if _times_named(by_hand, name) > _times_named(base, name)}
        has_the_name = by_hand.source.mentions(policy.predicate) and not base.source.mentions(policy.predicate)
        if has_the_name or (named and _source_does_without(by_hand, policy)):
            _refuse_to_lose(base, policy.call, set(policy.names) - named if named else set(), set())
            going.append(policy.call)
    _remove(base, generated, going)


def _times_named(draft: Draft, name: str) -> int:
    """As a string, or as an element type such as `TensorProto_DataType_FLOAT16`."""
    element = name.rstrip(")").rpartition("(")[2].encode()
    return len(re.findall(rb"(?i)(?<![a-z0-9])%b\b" % re.escape(element), draft.text.data))


def _source_does_without(header: Draft, policy: Policy) -> bool:
    """Whether a version of the header's source has neither the policy's call nor comparisons in its place."""
    for data in texts_beside(header.project.tree, header.path, header.text.data, SOURCES):
        compared = _types(header, find_chains(Source(data, header.config)))
        if policy.predicate not in data and compared.isdisjoint(policy.names):
            return True
    return False


def _refuse_to_lose(draft: Draft, call: bytes, added: set[str], removed: set[str]) -> None:
    changes = [f"{verb} {', '.join(sorted(names))}" for verb, names in (("add", added), ("remove", removed)) if names]
    if changes:
        advice = f"take that, and {' and '.join(changes)} there"
        draft.report(POLICY_UNCLEAR, 0, f"one side has its own replacement for {show(call)}; {advice}")


def _remove(base: Draft, draft: Draft, calls: Sequence[bytes]) -> None:
    """Those of the policies that the file defines, with the includes that came with them."""
    policies = _generated_policies(draft.source)
    going = [with_frame(draft, policy, span) for policy, span in policies if policy.call in calls]
    for span in going:
        draft.delete(*span)
    for directive in spare_includes(draft, going) if going else ():
        if all(directive.included != other.included for other in base.text.directives):
            draft.delete(directive.start, directive.end)
