"""What a merge commit registers, against what its parents and their common ancestor call for."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.changes.compare import as_one, sort_key
from kregmod.changes.inventory import Inventory, KernelName
from kregmod.cpp.conditions import Guards, any_of, may_hold
from kregmod.kernels.registry import RegisteredKernel

LOST = "lost"
BROUGHT_BACK = "brought back"
_NEVER = any_of([])


class Slip(NamedTuple):
    kind: str
    kernel: RegisteredKernel  # a lost one as a parent has it, else as the merge has it
    parents: list[str]  # those that have a lost kernel, or that had removed one that is back
    is_partial: bool  # it holds in some configurations only
    other_guards: Guards = ()  # then: the merge's guards for a lost kernel, else the parent's


class MergeCheck(NamedTuple):
    merge: Inventory
    parents: list[Inventory]
    slips: list[Slip]


def check_merge(merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]) -> MergeCheck:
    """A kernel belongs in the merge if a parent added it, or all kept it. It does not if a parent removed it."""
    names: set[KernelName] = set(merge.kernels)
    for parent in parents:
        names.update(parent.kernels)
    slips = []
    for name in names:
        conditions = {_where(side, name) for side in (merge, *parents)}
        if len(conditions) == 1:
            continue
        slip = _lost(name, merge, parents, ancestors) or _brought_back(name, merge, parents, ancestors)
        if slip and not _may_be_hidden(name, slip.kernel, [merge, *parents, *ancestors]):
            slips.append(slip)
    slips.sort(key=lambda slip: (slip.kind != LOST, sort_key(slip.kernel.signature)))
    return MergeCheck(merge, parents, slips)


def _may_be_hidden(name: KernelName, kernel: RegisteredKernel, sides: list[Inventory]) -> bool:
    """Whether a side that seems to lack the kernel may have it in code that was not understood."""
    return any(name not in side.kernels and side.may_hide(kernel) for side in sides)


def _where(inventory: Inventory, name: KernelName) -> str:
    """The condition under which it registers the kernel."""
    return any_of(item.guards for item in inventory.kernels.get(name, ()))


def _joined(operator: str, inventories: list[Inventory], name: KernelName) -> str:
    terms = []
    for side in inventories:
        terms.append(f"({_where(side, name)})")
    condition = f" {operator} ".join(terms) or _NEVER
    return f"({condition})"


def _lost(name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]) -> Slip | None:
    kept = _joined("&&", parents, name)
    added = f"{_joined('||', parents, name)} && !{_joined('||', ancestors, name)}"
    missing = f"({kept} || {added}) && !({_where(merge, name)})"
    having = []
    for parent in parents:
        if may_hold(f"({_where(parent, name)}) && {missing}"):
            having.append(parent)
    if not having or (name not in merge.kernels and _is_re_ranged(name, merge, parents)):
        return None
    kernel = as_one(having[0].kernels[name])
    labels = _labels(having)
    if name in merge.kernels:
        return Slip(LOST, kernel, labels, is_partial=True, other_guards=as_one(merge.kernels[name]).guards)
    return Slip(LOST, kernel, labels, is_partial=False)


def _brought_back(
    name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]
) -> Slip | None:
    if name not in merge.kernels:
        return None
    old_and_here = f"({_where(merge, name)}) && {_joined('&&', ancestors, name)}"
    removing = []
    for parent in parents:
        if may_hold(f"{old_and_here} && !({_where(parent, name)})"):
            removing.append(parent)
    if not removing:
        return None
    kernel = as_one(merge.kernels[name])
    labels = _labels(removing)
    if name in removing[0].kernels:
        return Slip(BROUGHT_BACK, kernel, labels, True, as_one(removing[0].kernels[name]).guards)
    return Slip(BROUGHT_BACK, kernel, labels, is_partial=False)


def _labels(sides: list[Inventory]) -> list[str]:
    return [side.label for side in sides]


def _is_re_ranged(name: KernelName, merge: Inventory, parents: list[Inventory]) -> bool:
    """Where both sides divided a range, the merge has to divide it anew. Then it still has each opset."""
    if name.since is None:
        return False
    in_merge = _ranges(merge, name)
    for parent in parents:
        if _ranges(parent, name) == in_merge:
            return False
    spans = []
    for other in in_merge:
        if other.since is not None:
            spans.append((other.since, other.until or other.since))
    first_uncovered = name.since
    for first, last in sorted(spans):
        if first <= first_uncovered <= last:
            first_uncovered = last + 1
    return first_uncovered > (name.until or name.since)


def _ranges(inventory: Inventory, like: KernelName) -> set[KernelName]:
    names = set()
    for name in inventory.kernels:
        if name.family == like.family:
            names.add(name)
    return names
