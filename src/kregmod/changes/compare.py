"""The differences between two inventories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kregmod.changes.inventory import Inventory
from kregmod.changes.reading import Registered
from kregmod.cpp.implication import either, equivalent
from kregmod.cpp.macro_scope import can_hold
from kregmod.kernels.family import Family, overlap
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
    """A kernel may be registered in each branch of an #if."""
    alternatives = [item.guards for item in registrations]
    return registrations[0]._replace(guards=either(alternatives))


def sort_key(signature: Signature) -> tuple[object, ...]:
    return *signature[:3], signature.since or 0, signature.until or 0, signature.types


def differences(before: Inventory, after: Inventory) -> list[Difference]:
    found: list[Difference] = []
    gone: dict[Family, list[Registered]] = defaultdict(list)
    come: dict[Family, list[Registered]] = defaultdict(list)
    for name in before.kernels | after.kernels:
        old = before.kernels.get(name, [])
        new = after.kernels.get(name, [])
        if old and new:
            found += _of_one_kernel(old, new)
        elif old and not after.may_hide(old[0]):
            gone[name.family].append(as_one(old))
        elif new and not before.may_hide(new[0]):
            come[name.family].append(as_one(new))
    for family in gone | come:
        found += _of_one_family(gone[family], come[family])
    return sorted(found, key=lambda item: (KINDS.index(item.kind), sort_key(item.kernel.signature)))


def _of_one_kernel(old: list[Registered], new: list[Registered]) -> Iterator[Difference]:
    if not equivalent(as_one(old).guards, as_one(new).guards):
        yield Difference("re-guarded", as_one(old), as_one(new))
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


def _start_alike(old: Signature, new: Signature) -> bool:
    return old.since == new.since


def _of_one_family(gone: list[Registered], come: list[Registered]) -> Iterator[Difference]:
    """A kernel that came in place of one that went is re-ranged: best if both start alike, else if they overlap."""
    tests: tuple[Callable[[Signature, Signature], bool], ...] = (_start_alike, overlap)
    for belong_together in tests:
        for old in list(gone):
            for new in come:
                if belong_together(old.signature, new.signature):
                    gone.remove(old)
                    come.remove(new)
                    yield Difference("re-ranged", old, new)
                    break
    for old in gone:
        yield Difference("removed", old, None)
    for new in come:
        yield Difference("added", None, new)
