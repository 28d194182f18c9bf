"""What a merge with a hand-made policy needs: the generated one gives way, and what is left of it is reported."""

import posixpath
import re
from collections.abc import Sequence
from itertools import combinations

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.text import Span, show, squeeze
from kregmod.engine.draft import Draft, headers_naming
from kregmod.engine.including import add_includes, build_guards
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.generated import MARK
from kregmod_codemods.shared import DEFINED_TWICE, NO_LONGER_NEEDED
from kregmod_codemods.type_policy.planning import place_in_header
from kregmod_codemods.type_policy.policies import (
    INCLUDES,
    POLICY_UNCLEAR,
    Policy,
    define,
    definition_of,
    heads_naming,
    is_named,
    other_users,
    read_policies,
    spelled,
)
from kregmod_codemods.type_policy.undo import spare_includes, with_frame

_CALL = re.compile(rb"\w_internal\d*::(Is\w+)")  # of a header's policy
_TESTED = re.compile(rb'static_assert\(Is(\w+)\("')
_PARAMETER_NAME = re.compile(rb"\w+\s*\)[^)]*\Z")


def give_up_rival_policies(base: Draft, generated: Draft, by_hand: Draft) -> None:
    """In a header where a person has used the predicate's name."""
    going = []
    for policy, span in _new_policies(base, generated, by_hand):
        if by_hand.source.mentions(policy.predicate) and not base.source.mentions(policy.predicate):
            going.append(with_frame(generated, policy, span))
            if changed := _changes_that_would_be_lost(policy, generated, by_hand):
                cause = f"one side has its own {show(policy.predicate)}; take that, and {', '.join(changed)} there"
                base.report(POLICY_UNCLEAR, 0, cause)
    for span in going:
        generated.delete(*span)
    for directive in spare_includes(generated, going) if going else ():
        if all(directive.included != other.included for other in base.text.directives):
            generated.delete(directive.start, directive.end)


def _changes_that_would_be_lost(policy: Policy, generated: Draft, by_hand: Draft) -> list[str]:
    """The types that the policy has gained or lost since it was a chain, unless the person's code agrees."""
    from kregmod.merge.state import sources_at_base

    former: set[str] = set()
    # A cherry-pick's commit is found by its version of the header, and either side may be that.
    for side in (generated, by_hand):
        for data in sources_at_base(side.project.tree, side.path, side.text.data):
            chains = find_chains(Source(data, side.config))
            former.update(spelled(side, name) for chain in chains if len(chain.terms) > 1 for name in chain.literals)
    listed = {spelled(generated, name) for name in policy.names}
    named = {name for name in listed | former if _names_type(by_hand, name)}
    added = [f"add {name}" for name in sorted(listed - former - named)]
    return added + [f"remove {name}" for name in sorted(named - listed)] if named else []


def share_new_policies(base: Draft, having: Draft, lacking: Draft) -> None:
    """Gives a header's new policies to its other two versions, so that they are in the way of no change."""
    if read_policies(base.source) or read_policies(lacking.source):
        return
    for draft in (base, lacking):
        offsets = []
        for policy, _ in _new_policies(base, having, lacking):
            offset = place_in_header(draft.source, policy.namespace, policy.guards)
            if offset is not None and policy.internal and draft.source.namespace_at(offset) == policy.namespace:
                define(draft, offset, policy)
                offsets.append(offset)
        if offsets:
            add_includes(draft, INCLUDES, offsets)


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


def _new_policies(base: Draft, side: Draft, other: Draft) -> list[tuple[Policy, Span]]:
    """The generated ones that only this side has."""
    known = {*read_policies(base.source), *(policy.call for policy, _ in _generated_policies(other.source))}
    return [(policy, span) for policy, span in _generated_policies(side.source) if policy.call not in known]


def _generated_policies(source: Source) -> list[tuple[Policy, Span]]:
    return [(policy, span) for policy in read_policies(source).values() if (span := definition_of(source, policy))]


def _names_type(draft: Draft, name: str) -> bool:
    """As a string, or as an element type such as `TensorProto_DataType_FLOAT16`."""
    element = name.rstrip(")").rpartition("(")[2].encode()
    return re.search(rb"(?i)(?<![a-z0-9])%b\b" % re.escape(element), draft.text.data) is not None


def report_leftovers(draft: Draft) -> None:
    family = {posixpath.splitext(draft.path)[0] + ending for ending in CPP_FILES} - {draft.path}
    policies = read_policies(draft.source)
    others = list(draft.project.sources.readable(family if policies else ()).values())
    for policy in policies.values():
        start, span = policy.size.start, definition_of(draft.source, policy)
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
    overloads = by_key(
        (squeeze(_PARAMETER_NAME.sub(b"", head.of(source.text.code))), build_guards(source, head.start))
        for source in sources
        for head in heads_naming(source, policy)
    )
    return any(can_hold(one + other) for found in overloads.values() for one, other in combinations(found, 2))


def _is_called(draft: Draft, policy: Policy, span: Span, family: Sequence[Source]) -> bool:
    """Or will be, in place of a chain."""
    if draft.counts["chains_replaced"] or is_named(policy, draft.source, [span]):
        return True
    if any(is_named(policy, other) or find_chains(other) for other in family):
        return True
    return any(MARK not in draft.project.includes.text_of(path) for path in other_users(draft, policy))
