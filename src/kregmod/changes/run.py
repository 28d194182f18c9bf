"""Finds the revisions to compare, and the differences between the kernels that they register."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kregmod.changes.inventory import NOT_COMPARED, Inventories, Inventory, KernelName, name_of
from kregmod.cpp.conditions import Guards, any_of, can_hold, may_hold
from kregmod.kernels.comparison import differing_kernels, guards_of, predecessors
from kregmod.kernels.model import Signature, title
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, exit_status
from kregmod.workspace.git import find_commit, git, git_line, run_git
from kregmod.workspace.tree import Tree

KINDS = ("added", "removed", "re-ranged", "re-guarded", "re-typed")
LOST = "lost"
BROUGHT_BACK = "brought back"
_NEVER = any_of([])
WORKING_TREE = "the working tree"
_SHORT = 10  # digits of a commit's name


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


class MergeMistake(NamedTuple):
    kind: str
    kernel: RegisteredKernel  # a lost one as a parent has it, else as the merge has it
    parents: list[str]  # those that have a lost kernel, or that had removed one that is back
    is_partial: bool  # it holds in some configurations only
    other_guards: Guards = ()  # then: the merge's guards for a lost kernel, else the parent's


class MergeCheck(NamedTuple):
    merge: Inventory
    parents: list[Inventory]
    mistakes: list[MergeMistake]


def check_merge(merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]) -> MergeCheck:
    """A kernel belongs in the merge if a parent added it, or all kept it. It does not if a parent removed it."""
    names: set[KernelName] = set(merge.kernels)
    for parent in parents:
        names.update(parent.kernels)
    mistakes = []
    for name in names:
        conditions = {_where(side, name) for side in (merge, *parents)}
        if len(conditions) == 1:
            continue
        mistake = _lost(name, merge, parents, ancestors) or _brought_back(name, merge, parents, ancestors)
        if mistake and not _may_be_hidden(name, mistake.kernel, [merge, *parents, *ancestors]):
            mistakes.append(mistake)
    mistakes.sort(key=lambda mistake: (mistake.kind != LOST, sort_key(mistake.kernel.signature)))
    return MergeCheck(merge, parents, mistakes)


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


def _lost(
    name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]
) -> MergeMistake | None:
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
        return MergeMistake(LOST, kernel, labels, is_partial=True, other_guards=as_one(merge.kernels[name]).guards)
    return MergeMistake(LOST, kernel, labels, is_partial=False)


def _brought_back(
    name: KernelName, merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]
) -> MergeMistake | None:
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
        return MergeMistake(BROUGHT_BACK, kernel, labels, True, as_one(removing[0].kernels[name]).guards)
    return MergeMistake(BROUGHT_BACK, kernel, labels, is_partial=False)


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


@dataclass(frozen=True)
class Changes:
    base: str
    revision: str | None  # None for the working tree
    before: Inventory
    after: Inventory
    differences: list[Difference]
    merge: MergeCheck | None
    commits: dict[str, str]  # in full, by label
    findings: list[Finding]

    @property
    def is_complete(self) -> bool:
        return exit_status(self.findings) == 0

    @property
    def exit_status(self) -> int:
        has_mistakes = bool(self.merge and self.merge.mistakes)
        return max(exit_status(self.findings), int(has_mistakes))


def find_changes(tree: Tree, base_name: str, revision_name: str | None) -> Changes:
    """If the last revision that is named is a merge, it is also checked against its parents."""
    base = find_commit(tree.root, base_name)
    revision = find_commit(tree.root, revision_name) if revision_name else None
    named = revision or base
    parents = _parents_of_merge(tree, named)
    if revision is None and git_line(tree.root, "rev-parse", "--is-inside-work-tree") != "true":
        if not parents:
            raise KregmodError("this repository has no working tree; name two revisions")
        base, revision = parents[0], named
    ancestors = _ancestors(tree, parents) if parents else []

    commits = {commit[:_SHORT]: commit for commit in (base, named, *parents, *ancestors)}
    trees = {label: tree.at(commit) for label, commit in commits.items()}
    if revision is None:
        trees[WORKING_TREE] = tree
    inventories = Inventories(trees)

    def inventory(commit: str) -> Inventory:
        return inventories.by_label[commit[:_SHORT]]

    before = inventory(base)
    after = inventory(revision) if revision else inventories.by_label[WORKING_TREE]
    findings = inventories.findings()
    if not findings and inventories.are_empty():
        raise KregmodError(f"neither side has a table of {tree.config.table_type}, so there is nothing to compare")
    merge = None
    if parents:
        merge = check_merge(inventory(named), list(map(inventory, parents)), list(map(inventory, ancestors)))
    found = differences(before, after)
    findings += sorted(uncompared_types(before, after, found))
    return Changes(base, revision, before, after, found, merge, commits, findings)


def _parents_of_merge(tree: Tree, commit: str) -> list[str]:
    """Empty for any other commit. The object itself is read, since a shallow clone hides the parents that it lacks."""
    header = git(tree.root, "cat-file", "commit", commit).partition(b"\n\n")[0]
    parents = []
    for line in header.split(b"\n"):
        if line.startswith(b"parent "):
            parents.append(line.split()[1].decode())
    return parents if len(parents) > 1 else []


def _ancestors(tree: Tree, parents: list[str]) -> list[str]:
    found = run_git(tree.root, "merge-base", "--all", "--octopus", *parents)
    ancestors = found.stdout.decode().split()
    if not ancestors and git_line(tree.root, "rev-parse", "--is-shallow-repository") == "true":
        raise KregmodError("this clone is too shallow to check the merge; deepen it with `git fetch --unshallow`")
    return ancestors
