"""The definition that an entry without one most likely means."""

from __future__ import annotations

from collections import defaultdict
from difflib import get_close_matches

from kregmod.audit.pairing import Pairing, provider_of
from kregmod.kernels.definition import Definition
from kregmod.kernels.signature import Signature

_LEAST_LIKENESS = 0.65
_MOST_SPELLING_SEARCHES = 25  # each goes through all definitions without an entry


class Nearest:
    def __init__(self, pairing: Pairing) -> None:
        self._by_operator: dict[tuple[str, str], list[Definition]] = defaultdict(list)
        for identifier, group in pairing.definitions.items():
            self._by_operator[provider_of(group[0].signature, identifier), group[0].signature.operator] += group
        self._unlisted = dict.fromkeys(pairing.unlisted)
        self._searches_left = _MOST_SPELLING_SEARCHES

    def of_operator(self, provider: str, operator: str) -> list[Definition]:
        return self._by_operator.get((provider, operator), [])

    def to(self, provider: str, signature: Signature) -> Definition | None:
        """One that no entry names comes first."""
        candidates = self.of_operator(provider, signature.operator) or self._misspelt(signature)
        return max(candidates, key=lambda other: (other in self._unlisted, _likeness(signature, other)), default=None)

    def _misspelt(self, signature: Signature) -> list[Definition]:
        """The same kernel of another provider, or those of an operator with a similar name."""
        if not self._searches_left:
            return []
        self._searches_left -= 1
        by_name = defaultdict(list)
        for other in self._unlisted:
            if other.signature._replace(provider=signature.provider) == signature:
                return [other]
            if other.signature.provider == signature.provider:
                by_name[other.signature.operator].append(other)
        names = get_close_matches(signature.operator, by_name, n=1, cutoff=_LEAST_LIKENESS)
        return by_name[names[0]] if names else []


def _likeness(signature: Signature, definition: Definition) -> tuple[int, int]:
    other = definition.signature
    equal_fields = 0
    for mine, theirs in zip(signature, other, strict=True):
        if mine == theirs:
            equal_fields += 1
    return equal_fields, -abs((signature.since or 0) - (other.since or 0))
