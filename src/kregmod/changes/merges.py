"""What a merge commit registers, against what its parents and their common ancestor call for."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.changes.compare import as_one, sort_key
from kregmod.changes.inventory import Inventory, KernelName
from kregmod.changes.reading import Registered
from kregmod.cpp.conditions import any_of, may_hold
from kregmod.cpp.preprocessor import Guards

LOST = "lost"
BROUGHT_BACK = "brought back"
_NEVER = any_of([])


class Slip(NamedTuple):
    kind: str
    kernel: Registered  # a lost one as a parent has it, else as the merge has it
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
        if len({_where(side, name) for side in (merge, *parents)}) > 1:
            slip = _lost(name, merge, parents, ancestors) or _brought_back(name, merge, parents, ancestors)
            lacking = [side for side in (merge, *parents, *ancestors) if name not in side.kernels]
            if slip and not any(side.may_hide(slip.kernel) for side in lacking):
                slips.append(slip)
    slips.sort(key=lambda slip: (slip.kind != LOST, sort_key(slip.kernel.signature)))
    return MergeCheck(merge, parents, slips)


def _where(inventory: Inventory, name: KernelName) -> str:
    """The condition under which it registers the kernel."""
    return any_of(item.guards for item in inventory.kernels.get(name, ()))


def _joined(operator: str, inventories: list[Inventory], name: KernelName) -> str:
    return "(" + (f" {operator} ".join(f"({_where(side, name)})" for side in inventories) or _NEVER) + ")"


def _lost(name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]) -> Slip | None:
    kept = _joined("&&", parents, name)
    added = f"{_joined('||', parents, name)} && !{_joined('||', ancestors, name)}"
    missing = f"({kept} || {added}) && !({_where(merge, name)})"
    having = [parent for parent in parents if may_hold(f"({_where(parent, name)}) && {missing}")]
    if not having or (name not in merge.kernels and _is_re_ranged(name, merge, parents)):
        return None
    kernel = as_one(having[0].kernels[name])
    labels = [parent.label for parent in having]
    if name in merge.kernels:
        return Slip(LOST, kernel, labels, is_partial=True, other_guards=as_one(merge.kernels[name]).guards)
    return Slip(LOST, kernel, labels, is_partial=False)


def _brought_back(
    name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]
) -> Slip | None:
    if name not in merge.kernels:
        return None
    old_and_here = f"({_where(merge, name)}) && {_joined('&&', ancestors, name)}"
    removing = [parent for parent in parents if may_hold(f"{old_and_here} && !({_where(parent, name)})")]
    if not removing:
        return None
    kernel = as_one(merge.kernels[name])
    labels = [parent.label for parent in removing]
    if name in removing[0].kernels:
        return Slip(BROUGHT_BACK, kernel, labels, True, as_one(removing[0].kernels[name]).guards)
    return Slip(BROUGHT_BACK, kernel, labels, is_partial=False)


def _is_re_ranged(name: KernelName, merge: Inventory, parents: list[Inventory]) -> bool:
    """Where both sides divided a range, the merge has to divide it anew. Then it still has each opset."""
    if name.since is None:
        return False
    covered: set[int] = set()
    for other in merge.kernels:
        if other.family == name.family and other.since is not None:
            covered.update(range(other.since, (other.until or other.since) + 1))
    is_one_parents = any(_ranges(merge, name) == _ranges(parent, name) for parent in parents)
    return covered.issuperset(range(name.since, (name.until or name.since) + 1)) and not is_one_parents


def _ranges(inventory: Inventory, like: KernelName) -> set[KernelName]:
    return {name for name in inventory.kernels if name.family == like.family}
