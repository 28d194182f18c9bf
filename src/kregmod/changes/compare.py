"""The differences between two inventories."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kregmod.changes.inventory import Inventory, name_of
from kregmod.changes.messages import NOT_COMPARED
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.comparison import differing_kernels, guards_of, predecessors
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.signature import Signature, title
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding

KINDS = ("added", "removed", "re-ranged", "re-guarded", "re-typed")


class Difference(NamedTuple):
    kind: str
    old: RegisteredKernel | None
    new: RegisteredKernel | None
    is_duplicate: bool = False  # only a second registration of the kernel came or went
    gained: tuple[tuple[str, str], ...] = ()  # each a type variable and a type
    lost: tuple[tuple[str, str], ...] = ()

    @property
    def kernel(self) -> RegisteredKernel:
        kernel = self.new or self.old
        assert kernel
        return kernel


def as_one(registrations: list[RegisteredKernel]) -> RegisteredKernel:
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
    for old_kernel, new_kernel, old_def, new_def in _kernels_on_both_sides(before, after, found):
        old_types, new_types = _types(old_def, new_def), _types(new_def, old_def)
        if old_types != new_types:
            gained, lost = tuple(sorted(new_types - old_types)), tuple(sorted(old_types - new_types))
            found.append(Difference("re-typed", old_kernel, new_kernel, gained=gained, lost=lost))
    return sorted(found, key=lambda item: (KINDS.index(item.kind), sort_key(item.kernel.signature)))


def _kernels_on_both_sides(
    before: Inventory, after: Inventory, found: Iterable[Difference]
) -> list[tuple[RegisteredKernel, RegisteredKernel, KernelDef, KernelDef]]:
    pairs = [(before.kernels[name][0], after.kernels[name][0]) for name in before.kernels.keys() & after.kernels.keys()]
    pairs += [(item.old, item.new) for item in found if item.kind == "re-ranged" and item.old and item.new]
    known = []
    for old, new in pairs:
        old_def, new_def = before.kernel_defs.get(name_of(old.signature)), after.kernel_defs.get(name_of(new.signature))
        if old_def and new_def:
            known.append((old, new, old_def, new_def))
    return known


def _types(kernel_def: KernelDef, other: KernelDef) -> set[tuple[str, str]]:
    """Of the type variables that are known in both. One without a constraint has `any`."""
    found: set[tuple[str, str]] = set()
    for name in {*kernel_def.constraints, *other.constraints}:
        own, theirs = (item.constraints.get(name, None if item.unknown else ["any"]) for item in (kernel_def, other))
        if own is not None and theirs is not None:
            found.update((name, listed) for listed in own)
    return found


def uncompared_types(before: Inventory, after: Inventory, found: Iterable[Difference]) -> Iterator[Finding]:
    """Where types that are unknown on a side were read from other text."""
    for _, new, old_def, new_def in _kernels_on_both_sides(before, after, found):
        if (old_def.unknown or new_def.unknown) and old_def.trace != new_def.trace:
            unknown = new_def.unknown or old_def.unknown
            cause = f"the types of {title(new.signature)} may differ; kregmod cannot read {unknown}"
            yield NOT_COMPARED.at(new.path, (new.line, 1), cause)


def _came_or_went(gone: list[RegisteredKernel], come: list[RegisteredKernel]) -> Iterator[Difference]:
    former = predecessors([item.signature for item in gone], [item.signature for item in come])
    for number, new in enumerate(come):
        yield Difference("re-ranged", gone[former[number]], new) if number in former else Difference("added", None, new)
    for number in set(range(len(gone))).difference(former.values()):
        yield Difference("removed", gone[number], None)


def _second_registrations(old: list[RegisteredKernel], new: list[RegisteredKernel]) -> Iterator[Difference]:
    old_duplicates = _duplicates(old)
    new_duplicates = _duplicates(new)
    for item in new_duplicates[len(old_duplicates) :]:
        yield Difference("added", None, item, is_duplicate=True)
    for item in old_duplicates[len(new_duplicates) :]:
        yield Difference("removed", item, None, is_duplicate=True)


def _duplicates(registrations: list[RegisteredKernel]) -> list[RegisteredKernel]:
    """Those that can be on together with an earlier one."""
    found = []
    for number, item in enumerate(registrations):
        for earlier in registrations[:number]:
            if can_hold(item.guards + earlier.guards):
                found.append(item)
                break
    return found
