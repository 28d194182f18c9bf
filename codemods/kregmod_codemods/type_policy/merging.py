"""What a merge with a hand-made policy needs: the generated one gives way, and what is left of it is reported."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from kregmod.cpp.conditions import Guards, can_hold
from kregmod.cpp.text import Span, show, squeeze
from kregmod.engine.draft import Draft, headers_naming
from kregmod.engine.including import build_guards
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.workspace.merging import texts_beside
from kregmod.workspace.tree import CPP_FILES, SOURCES
from kregmod_codemods.generated import MARK
from kregmod_codemods.shared import DEFINED_TWICE, NO_LONGER_NEEDED
from kregmod_codemods.type_policy.policies import POLICY_UNCLEAR, Policy, definitions_in, read_policies, spelled
from kregmod_codemods.type_policy.undo import spare_includes, with_frame

_CALL = re.compile(rb"\w_internal\d*::(Is\w+)")  # of a header's policy
_TESTED = re.compile(rb'static_assert\(Is(\w+)\("')
_PARAMETER_NAME = re.compile(rb"\w+\s*\)[^)]*\Z")


def give_up_rival_policies(base: Draft, generated: Draft, by_hand: Draft) -> None:
    """In a header. The merge of its source takes the call back, and judges the types."""
    known = read_policies(base.source).keys() | {policy.call for policy, _ in _generated_policies(by_hand.source)}
    going = []
    for policy, span in _generated_policies(generated.source):
        named = {name for name in policy.names if _times_named(by_hand, name) > _times_named(base, name)}
        has_the_name = by_hand.source.mentions(policy.predicate) and not base.source.mentions(policy.predicate)
        if policy.call not in known and (has_the_name or (named and _source_does_without(by_hand, policy))):
            going.append(with_frame(generated, policy, span))
            if named and (lost := ", ".join(sorted(set(policy.names) - named))):
                cause = f"one side has its own replacement for {show(policy.call)}; take that, and add {lost} there"
                base.report(POLICY_UNCLEAR, 0, cause)
    for span in going:
        generated.delete(*span)
    for directive in spare_includes(generated, going) if going else ():
        if all(directive.included != other.included for other in base.text.directives):
            generated.delete(directive.start, directive.end)


def refuse_missing_policies(base: Source, old: Source, new: Draft) -> None:
    """A side that lacks the base's policies, as in a backport, lacks their tables and includes too."""
    lists = [{policy.predicate: policy.names for policy in read_policies(item).values()} for item in (base, new.source)]
    for name in sorted({*lists[0], *_CALL.findall(base.text.code)}):
        is_needed = (
            len(new.source.mentions(name)) > len(base.mentions(name)) or not lists[1].items() <= lists[0].items()
        )
        if is_needed and not old.mentions(name):
            cause = f"the change needs the policy {show(name)}, and one side has none: run `kregmod resolve`"
            new.report(POLICY_UNCLEAR, 0, cause)


def _generated_policies(source: Source) -> list[tuple[Policy, Span]]:
    return [(policy, span) for _, policy, span in definitions_in("", source) if span]


def _times_named(draft: Draft, name: str) -> int:
    """As a string, or as an element type such as `TensorProto_DataType_FLOAT16`."""
    element = name.rstrip(")").rpartition("(")[2].encode()
    return len(re.findall(rb"(?i)(?<![a-z0-9])%b\b" % re.escape(element), draft.text.data))


def _source_does_without(header: Draft, policy: Policy) -> bool:
    """Whether a version of the header's source has neither the policy's call nor comparisons in its place."""
    for _, data in texts_beside(header.project.tree, header.path, header.text.data, SOURCES):
        compared = {
            spelled(header, name) for chain in find_chains(Source(data, header.config)) for name in chain.literals
        }
        if policy.predicate not in data and compared.isdisjoint(policy.names):
            return True
    return False


def report_leftovers(draft: Draft) -> None:
    project = draft.project
    definitions = definitions_in(draft.path, draft.source)
    stem = posixpath.splitext(draft.path)[0]
    family = [stem + ending for ending in CPP_FILES if definitions and project.exists(stem + ending)]
    others = [source for path in family if path != draft.path and (source := project.source(path))]
    for _, policy, span in definitions:
        start = policy.size.start
        if draft.source.is_skipped(start):
            continue
        if _is_defined_twice(policy, [draft.source, *others]):
            draft.report(DEFINED_TWICE, start, f"`{show(policy.predicate)}` is defined twice")
        elif span and not _is_called(draft, policy, span, others):
            draft.report(NO_LONGER_NEEDED, start, f"nothing calls `{show(policy.call)}`, for {', '.join(policy.names)}")
    tested = _TESTED.search(draft.text.data) if MARK in draft.text.data else None
    if tested and not headers_naming(draft, b"k%bs" % tested[1]):
        draft.report(NO_LONGER_NEEDED, 0, f"this generated test is for `Is{show(tested[1])}`, whose table is gone")


def _is_defined_twice(policy: Policy, sources: Sequence[Source]) -> bool:
    """Two overloads for the same type of parameter, in any namespaces."""
    overloads: dict[bytes, list[Guards]] = defaultdict(list)
    for source in sources:
        for head, _ in heads_and_bodies(source):
            for at in source.mentions(policy.predicate, head):
                parameters = squeeze(_PARAMETER_NAME.sub(b"", source.text.code[at : head.end]))
                overloads[parameters].append(build_guards(source, at))
    return any(can_hold((*one, *other)) for found in overloads.values() for one, other in combinations(found, 2))


def _is_called(draft: Draft, policy: Policy, span: Span, family: Sequence[Source]) -> bool:
    """Or will be, in place of a chain."""
    if any(not span.holds(at) for name in (policy.predicate, policy.table) for at in draft.source.mentions(name)):
        return True
    name = policy.internal or policy.predicate
    if draft.counts["chains_replaced"] or any(name in other.text.code or any(find_chains(other)) for other in family):
        return True
    users = draft.project.sources_with([name]) if draft.is_header else []
    return any(path != draft.path and MARK not in draft.project.includes.text_of(path) for path in users)
