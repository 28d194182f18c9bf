"""Brings the chains of a merge's three versions to one form."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kregmod.cpp.source import Source
from kregmod.cpp.text import squeeze
from kregmod.rewrite.draft import Draft
from kregmod_codemods.type_policy.calls import replace_with_calls
from kregmod_codemods.type_policy.chains import Chain, ChainFinder


def align_chains(base: Draft, sides: Sequence[Draft]) -> None:
    """Where one side calls a predicate for the base's chain, the base and the other side do so too.

    The table is in another file, so a comparison that the other side added stays beside the call,
    and one that it removed leaves the versions as they are, to conflict.
    """
    finders = [ChainFinder(draft.source) for draft in (base, *sides)]
    in_base, *in_sides = ([run for chain in finder.chains() for run in finder.runs(chain)] for finder in finders)
    calls: list[list[tuple[Chain, bytes]]] = [[], [], []]
    for chain in in_base:
        literals = {term.literal for term in chain.terms}
        if len(literals) < 2 or not chain.understood or not finders[0].is_pure(chain.terms[0].operand, subscripts=True):
            continue
        twins = [[other for other in chains if _extends(other, chain)] for chains in (in_base, *in_sides)]
        if any(len(found) > 1 for found in twins):  # which of them is the base's chain would be a guess
            continue
        kept = [next(iter(found), None) for found in twins[1:]]
        for migrated, old in ((0, 1), (1, 0)):
            twin = kept[old]
            if (
                twin
                and not kept[migrated]
                and (predicate := _new_predicate(chain, base.source, sides[migrated].source))
            ):
                calls[0].append((chain, predicate))
                calls[1 + old].append(
                    (twin._replace(terms=[t for t in twin.terms if t.literal in literals]), predicate)
                )
    for draft, replacements in zip((base, *sides), calls, strict=True):
        replace_with_calls(draft, replacements)


def _extends(chain: Chain, base: Chain) -> bool:
    places = [(item.function and item.function.full_name, item.operand, item.negated) for item in (chain, base)]
    return places[0] == places[1] and {term.literal for term in base.terms} <= {term.literal for term in chain.terms}


def _new_predicate(chain: Chain, base: Source, side: Source) -> bytes | None:
    call = re.compile(rb"(Is[A-Z]\w*)\(%b\)" % re.escape(chain.operand))
    name = chain.function.name if chain.function else b""
    found: set[bytes] = set()
    for body in side.outline.bodies:
        if name and side.words.offsets(name, side.outline.item(body)._replace(end=body.start)):
            found.update(call.findall(squeeze(side.text.code[body.start : body.end])))
    new = [predicate for predicate in found if not base.words.offsets(predicate)]
    return new[0] if len(new) == 1 else None
