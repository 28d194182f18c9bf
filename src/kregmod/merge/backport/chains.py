"""Writes the chains that `undo` restored as the old version of a backport has them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from kregmod.engine.edits import Edit, splice
from kregmod.kernels.chains import Chain, Term, find_chains
from kregmod.kernels.onnx_types import canonical_type
from kregmod.kernels.source import Source

_JOIN = re.compile(rb"\s*(?:\|\||&&|or|and)\s*")


class _Chains:
    """The chains of one version, by their function, operand and sense."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.by_subject: dict[object, list[Chain]] = defaultdict(list)
        for chain in find_chains(source):
            if chain.function and chain.understood:
                self.by_subject[chain.function.full_name, chain.operand, chain.negated].append(chain)

    def names(self, chain: Chain) -> dict[str, Term]:
        found = {}
        for term in chain.terms:
            literal = term.literal or ""
            found[canonical_type(literal, self.source.config.extra_element_types) or literal] = term
        return found

    def counterpart(self, base: _Chains, subject: object, index: int) -> Chain | None:
        """The one in the same position, or where a chain came or went, the only one with the same types."""
        own, others = self.by_subject.get(subject, []), base.by_subject[subject]
        if len(own) == len(others):
            return own[index]
        wanted = set(base.names(others[index]))
        same = self._with_types(own, wanted)
        rivals = base._with_types(others, wanted)
        return same[0] if len(same) == len(rivals) == 1 else None

    def _with_types(self, chains: list[Chain], types: set[str]) -> list[Chain]:
        found = []
        for chain in chains:
            if self.names(chain).keys() == types:
                found.append(chain)
        return found

    def text(self, start: int, end: int) -> bytes:
        return self.source.text.data[start:end]

    def gaps(self, chain: Chain) -> list[bytes]:
        gaps = []
        for left, right in pairwise(chain.terms):
            gaps.append(self.text(left.span.end, right.span.start))
        return gaps

    def is_unbroken(self, chain: Chain) -> bool:
        """Whether nothing but its operator stands between its terms."""
        return all(_JOIN.fullmatch(gap) for gap in self.gaps(chain))


def has_chains_of(side: Source, undone: Source, base: Source) -> bool:
    """Whether the side has a chain that the base has only once it is undone."""
    restored = _Chains(undone).by_subject.keys() - _Chains(base).by_subject.keys()
    return not restored.isdisjoint(_Chains(side).by_subject)


def with_chains_of(old: Source, base: Source, new: Source) -> tuple[bytes, bytes]:
    """The base with the old version's text for each chain, and `new` with that text and its own change of types."""
    in_old, in_base, in_new = _Chains(old), _Chains(base), _Chains(new)
    base_edits, new_edits = [], []
    for subject, chains in in_base.by_subject.items():
        for index, chain in enumerate(chains):
            model = in_old.counterpart(in_base, subject, index)
            changed = in_new.counterpart(in_base, subject, index)
            if model is None or len(model.terms) < 2 or len(chain.terms) < 2 or not in_base.is_unbroken(chain):
                continue
            if old.text.directives_in(*_extent(model)):
                continue
            if changed:
                text = _changed_like(in_old, model, in_base.names(chain), in_new, changed)
                if text is None:
                    continue
                new_edits.append(Edit(*_extent(changed), text))
            base_edits.append(Edit(*_extent(chain), in_old.text(*_extent(model))))
    return splice(base.text.data, sorted(base_edits)), splice(new.text.data, sorted(new_edits))


def _extent(chain: Chain) -> tuple[int, int]:
    return chain.terms[0].span.start, chain.terms[-1].span.end


def _changed_like(
    in_old: _Chains, model: Chain, before: dict[str, Term], in_new: _Chains, changed: Chain
) -> bytes | None:
    """The model's text, less the types that the new version dropped and with those it added. None if that is unsafe."""
    if not in_new.is_unbroken(changed):
        return None
    after, present = in_new.names(changed), in_old.names(model)
    dropped = _terms_of(present, before.keys() - after.keys())
    added = _terms_of(after, after.keys() - before.keys() - present.keys())
    if not dropped and not added:
        return in_old.text(*_extent(model))
    if not in_old.is_unbroken(model) or len(present) != len(model.terms) or len(dropped) == len(model.terms):
        return None
    terms = []
    for term in model.terms:
        if term not in dropped:
            terms.append(in_old.text(*term.span))
    for term in added:
        terms.append(in_new.text(*term.span))
    return _joined(terms, in_old.gaps(model))


def _terms_of(terms: dict[str, Term], names: set[str]) -> list[Term]:
    """In the order of their chain."""
    return [term for name, term in terms.items() if name in names]


def _joined(terms: Sequence[bytes], gaps: Sequence[bytes]) -> bytes:
    """The gaps keep their positions, and the last one serves for further terms."""
    text = terms[0]
    for index, term in enumerate(terms[1:]):
        gap = gaps[min(index, len(gaps) - 1)]
        text += gap + term
    return text
