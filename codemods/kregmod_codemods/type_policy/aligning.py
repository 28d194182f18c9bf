"""Brings the chains of a merge's three versions to one form. What it reports makes the merge a conflict."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kregmod.cpp.text import show
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain, find_chains
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod_codemods.type_policy.planning import replace_with_calls
from kregmod_codemods.type_policy.policies import POLICY_UNCLEAR, read_policies

_LONGEST_OPERAND = 2000
_CALL = re.compile(rb"\b((?:\w+_internal\d*::)?Is[A-Z]\w*)\s*\(")  # fallback_internal::IsHalfType(


class ChainVersion:
    """One version of the file, with the calls that its chains will become."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.source = draft.source
        self.chains: list[Chain] = []
        for chain in find_chains(draft.source):
            self.chains += chain.runs()
        self.calls: list[tuple[Chain, bytes]] = []

    def twins(self, chain: Chain) -> list[Chain]:
        """The chains that make all the comparisons of `chain`, on the same operand in the same function."""
        found = []
        for other in self.chains:
            if _subject(other) == _subject(chain) and _literals(chain) <= _literals(other):
                found.append(other)
        return found

    def obstacle(self, chain: Chain) -> str | None:
        """Why `apply` would not replace the chain."""
        if self.source.text.directives_in(*chain.span):
            return "a preprocessor directive divides it"
        if not chain.understood:
            return "the code around it is not understood"
        if not chain.is_pure:
            return "its operand may have side effects"
        if self.source.is_skipped(chain.start):
            return "it is to be skipped"
        return None


def align_chains(base: Draft, sides: Sequence[Draft]) -> None:
    """Where one side calls a predicate for the base's chain, the base and the other side do so too.

    The table may be in another file, so a comparison that the other side added stays beside the call,
    and one that it removed cannot be carried.
    """
    original, ours, theirs = map(ChainVersion, (base, *sides))
    for one, other in ((ours, theirs), (theirs, ours)):
        for chain, predicate in replaced_chains(original, one):
            if not _new_predicate(chain, original.source, other.source):  # or both sides have migrated it
                _follow(chain, predicate, original, other)
        _refuse_new_uses(original, one, other)
    if read_policies(ours.source).keys() != read_policies(theirs.source).keys():
        base.counts["policies_on_one_side"] += 1  # so that the merge is checked, even if no chain is replaced
    for version in (original, ours, theirs):
        replace_with_calls(version.draft, version.calls)


def replaced_chains(before: ChainVersion, after: ChainVersion) -> Iterator[tuple[Chain, bytes]]:
    for chain in before.chains:
        if len(_literals(chain)) > 1 and not after.twins(chain):
            predicate = _new_predicate(chain, before.source, after.source)
            if predicate:
                yield chain, predicate


def _follow(chain: Chain, predicate: bytes, base: ChainVersion, old: ChainVersion) -> None:
    twins = old.twins(chain) or _twins_in_new_functions(chain, base, old)
    obstacle: str | None
    if not twins:
        obstacle = "the other side changed it or took comparisons out of it"
    elif len(twins) > 1 or len(base.twins(chain)) > 1:
        obstacle = "its function has a second chain like it"
    else:
        obstacle = base.obstacle(chain) or old.obstacle(twins[0])
    if obstacle:
        base.draft.report(POLICY_UNCLEAR, chain.start, f"one side calls {show(predicate)} for a chain, but {obstacle}")
        return
    literals = _literals(chain)
    terms = []
    for term in twins[0].terms:
        if term.literal in literals:
            terms.append(term)
    base.calls.append((chain, predicate))
    old.calls.append((twins[0].with_terms(terms), predicate))


def _twins_in_new_functions(chain: Chain, base: ChainVersion, old: ChainVersion) -> list[Chain]:
    """The other side may have renamed the chain's function."""
    known = set(map(_subject, base.chains))
    found = []
    for other in old.chains:
        same_test = (other.operand, other.negated) == (chain.operand, chain.negated)
        if same_test and _subject(other) not in known and _literals(chain) <= _literals(other):
            found.append(other)
    return found


def _refuse_new_uses(base: ChainVersion, old: ChainVersion, new: ChainVersion) -> None:
    """A side that lacks the base's policies, as in a backport, lacks their tables and includes too."""
    policies = read_policies(base.source)
    lacking = _lacking_policies(base, old)
    if not lacking:
        return
    needed = set()
    for predicate, policy in read_policies(new.source).items():
        if predicate not in policies or (predicate in lacking and policy.names != policies[predicate].names):
            needed.add(predicate)
    for predicate in lacking:
        bare = _predicate(predicate)
        for name in (bare, b"k%bs" % bare.removeprefix(b"Is")):
            if len(new.source.mentions(name)) > len(base.source.mentions(name)):
                needed.add(predicate)
    for predicate in sorted(needed):
        new.draft.report(
            POLICY_UNCLEAR,
            0,
            f"the change needs the policy {show(predicate)}, and one side has none: run `kregmod resolve`",
        )


def _lacking_policies(base: ChainVersion, old: ChainVersion) -> set[bytes]:
    lacking = set()
    for call in read_policies(base.source):
        if not old.source.mentions(_predicate(call)):
            lacking.add(call)
    for _, call in replaced_chains(old, base):
        lacking.add(call)
    return lacking


def _predicate(call: bytes) -> bytes:
    return call.rpartition(b":")[2]


def _subject(chain: Chain) -> tuple[object, ...]:
    return chain.function and chain.function.full_name, chain.operand, chain.negated


def _literals(chain: Chain) -> set[str | None]:
    return {term.literal for term in chain.terms}


def _new_predicate(chain: Chain, before: Source, after: Source) -> bytes | None:
    """The one predicate that the chain's function calls on its operand in `after`, and that `before` does not know."""
    if not chain.function:
        return None
    found: set[bytes] = set()
    for head, body in heads_and_bodies(after):
        if not after.mentions(chain.function.name, head):
            continue
        for call in _CALL.finditer(after.text.code, *body):
            rest = b"".join(after.text.code[call.end() : min(call.end() + _LONGEST_OPERAND, body.end)].split())
            if rest.startswith(chain.operand + b")") and not before.mentions(_predicate(call[1])):
                found.add(call[1])
    return found.pop() if len(found) == 1 else None
