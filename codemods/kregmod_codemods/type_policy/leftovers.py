"""What a merge with a hand-made policy can leave behind: two definitions, an unused one, or the test of none."""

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
from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.generated import MARK
from kregmod_codemods.shared import DEFINED_TWICE, NO_LONGER_NEEDED
from kregmod_codemods.type_policy.policies import Policy, definitions_in

_TESTED = re.compile(rb'static_assert\(Is(\w+)\("')
_PARAMETER_NAME = re.compile(rb"\w+\s*\)[^)]*\Z")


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
