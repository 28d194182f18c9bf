"""Which new kernel takes the place of which that went."""

from __future__ import annotations

from collections.abc import Mapping

from kregmod.kernels.family import Family, family_of, overlap
from kregmod.sync.drift import Drift


def find_predecessors(drifts: list[Drift], gone: Mapping[Family, list[Drift]]) -> dict[int, Drift]:
    """For each new kernel, by its number, the one of its family that went: best, one that started with it."""
    found: dict[int, Drift] = {}
    free = {family: list(members) for family, members in gone.items()}
    for must_start_alike in (True, False):
        for number, drift in enumerate(drifts):
            if drift.before or number in found:
                continue
            signature = drift.definition.signature
            candidates = free.get(family_of(signature), [])
            for old in candidates:
                former = old.definition.signature
                if former.since == signature.since or (not must_start_alike and overlap(former, signature)):
                    found[number] = old
                    candidates.remove(old)
                    break
    return found
