"""Compares the chains of two versions of a file, for the safety check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kregmod.engine.draft import Draft
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source
from kregmod_codemods.type_policy.policies import Policy, read_policies, spelled


class TestedType(NamedTuple):
    """One function tests one operand for one type."""

    function: bytes | None
    guards: tuple[str, ...]
    operand: bytes
    negated: bool
    type_name: str


def tested_types(draft: Draft, source: Source, headers: Iterable[Source]) -> set[TestedType]:
    """Through comparisons or policies."""
    known: dict[bytes, Policy] = {}
    for file in (source, *headers):
        known.update(read_policies(file))
    for policy in list(known.values()):  # code in another namespace spells the call with more of its name
        for offset in source.mentions(policy.predicate):
            known.setdefault(source.text.qualifier_before(offset) + policy.predicate, policy)
    predicates = {policy.predicate for policy in known.values()}
    tests = set()
    for chain in find_chains(source, set(known)):
        function = chain.function.full_name if chain.function else None
        if function in predicates:
            continue
        for term in chain.terms:
            guards = source.guards_at(term.span.start)
            names = known[term.predicate].names if term.literal is None else (term.literal,)
            for name in names:
                tests.add(TestedType(function, guards, chain.operand, chain.negated, spelled(draft, name)))
    return tests
