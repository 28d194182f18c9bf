"""The differences between two inventories."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kregmod.changes.inventory import Inventory, Registered
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.comparison import differing_kernels, guards_of, predecessors
from kregmod.kernels.signature import Signature

KINDS = ("added", "removed", "re-ranged", "re-guarded")


class Difference(NamedTuple):
    kind: str
    old: Registered | None
    new: Registered | None
    is_duplicate: bool = False  # only a second registration of the kernel came or went

    @property
    def kernel(self) -> Registered:
        kernel = self.new or self.old
        assert kernel
        return kernel


def as_one(registrations: list[Registered]) -> Registered:
    return registrations[0]._replace(guards=guards_of(registrations))


def sort_key(signature: Signature) -> tuple[object, ...]:
    return *signature[:3], signature.since or 0, signature.until or 0, signature.types


def differences(before: Inventory, after: Inventory) -> list[Difference]:
    found: list[Difference] = []
    gone, come = [], []
    for old, new in differing_kernels(before.kernels, after.kernels):
        if old and new:
            found.append(Difference("re-guarded", as_one(old), as_one(new)))
        elif old and not after.may_hide(old[0]):
            gone.append(as_one(old))
        elif new and not before.may_hide(new[0]):
            come.append(as_one(new))
    found += _came_or_went(gone, come)
    for name in before.kernels.keys() & after.kernels.keys():
        found += _second_registrations(before.kernels[name], after.kernels[name])
    return sorted(found, key=lambda item: (KINDS.index(item.kind), sort_key(item.kernel.signature)))


def _came_or_went(gone: list[Registered], come: list[Registered]) -> Iterator[Difference]:
    former = predecessors([item.signature for item in gone], [item.signature for item in come])
    for number, new in enumerate(come):
        yield Difference("re-ranged", gone[former[number]], new) if number in former else Difference("added", None, new)
    for number in set(range(len(gone))).difference(former.values()):
        yield Difference("removed", gone[number], None)


def _second_registrations(old: list[Registered], new: list[Registered]) -> Iterator[Difference]:
    old_duplicates = _duplicates(old)
    new_duplicates = _duplicates(new)
    for item in new_duplicates[len(old_duplicates) :]:
        yield Difference("added", None, item, is_duplicate=True)
    for item in old_duplicates[len(new_duplicates) :]:
        yield Difference("removed", item, None, is_duplicate=True)


def _duplicates(registrations: list[Registered]) -> list[Registered]:
    """Those that can be on together with an earlier one."""
    found = []
    for number, item in enumerate(registrations):
        for earlier in registrations[:number]:
            if can_hold(item.guards + earlier.guards):
                found.append(item)
                break
    return found
