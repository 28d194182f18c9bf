"""Finds the revisions to compare, and the differences between the kernels that they register."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kregmod.changes.inventory import NOT_COMPARED, Inventory, inventories_of, name_of, not_understood
from kregmod.cpp.conditions import any_of, can_hold, may_hold
from kregmod.kernels.comparison import differing_kernels, guards_of, predecessors
from kregmod.kernels.model import Signature, family_of, last_opset, title
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, exit_status
from kregmod.workspace.git import find_commit, git, git_line, run_git
from kregmod.workspace.tree import Tree

KINDS = ("added", "removed", "re-ranged", "re-guarded", "re-typed")
LOST = "lost"
BROUGHT_BACK = "brought back"
WORKING_TREE = "the working tree"
_SHORT = 10  # digits of a commit's name


class Difference(NamedTuple):
    kind: str
    old: RegisteredKernel | None
    new: RegisteredKernel | None
    is_duplicate: bool = False  # only a second registration of the kernel came or went
    gained: Mapping[str, list[str]] = {}  # the types, by type variable
    lost: Mapping[str, list[str]] = {}
    parents: tuple[str, ...] = ()  # those that disagree with a merge; `old` is the first one's, and `new` the merge's

    @property
    def kernel(self) -> RegisteredKernel:
        kernel = self.old if self.kind == LOST else self.new or self.old
        assert kernel
        return kernel


def as_one(registrations: list[RegisteredKernel]) -> RegisteredKernel:
    return registrations[0]._replace(guards=guards_of(registrations))


def sort_key(signature: Signature) -> tuple[object, ...]:
    return *signature[:3], signature.since or 0, signature.until or 0, signature.types


def compare(before: Inventory, after: Inventory) -> tuple[list[Difference], list[Finding]]:
    """The findings are for types that are unknown on a side, and were read from other text."""
    found = list(_other_kernels(before, after))
    pairs = [(item.old, item.new) for item in found if item.kind == "re-ranged" and item.old and item.new]
    for name in before.kernels.keys() & after.kernels.keys():
        pairs.append((before.kernels[name][0], after.kernels[name][0]))
        old_duplicates, new_duplicates = _duplicates(before.kernels[name]), _duplicates(after.kernels[name])
        found += [Difference("added", None, item, is_duplicate=True) for item in new_duplicates[len(old_duplicates) :]]
        found += [
            Difference("removed", item, None, is_duplicate=True) for item in old_duplicates[len(new_duplicates) :]
        ]
    findings = []
    for old, new in pairs:
        old_def, new_def = before.kernel_defs.get(name_of(old.signature)), after.kernel_defs.get(name_of(new.signature))
        if not old_def or not new_def:
            continue
        gained, lost = _more_types(new_def, old_def), _more_types(old_def, new_def)
        if gained or lost:
            found.append(Difference("re-typed", old, new, gained=gained, lost=lost))
        if (unknown := new_def.unknown or old_def.unknown) and old_def.trace != new_def.trace:
            cause = f"the types of {title(new.signature)} may differ; kregmod cannot read {unknown}"
            findings.append(NOT_COMPARED.at(new.path, (new.line, 1), cause))
    return sorted(found, key=lambda item: (KINDS.index(item.kind), sort_key(item.kernel.signature))), sorted(findings)


def _other_kernels(before: Inventory, after: Inventory) -> Iterator[Difference]:
    gone, come = [], []
    for old, new in differing_kernels(before.kernels, after.kernels):
        if old and new:
            yield Difference("re-guarded", as_one(old), as_one(new))
        elif old and not after.may_hide(old[0]):
            gone.append(as_one(old))
        elif new and not before.may_hide(new[0]):
            come.append(as_one(new))
    former = predecessors([item.signature for item in gone], [item.signature for item in come])
    for number, item in enumerate(come):
        predecessor = gone[former[number]] if number in former else None
        yield Difference("re-ranged" if predecessor else "added", predecessor, item)
    for number in set(range(len(gone))).difference(former.values()):
        yield Difference("removed", gone[number], None)


def _more_types(kernel_def: KernelDef, other: KernelDef) -> dict[str, list[str]]:
    """Those that the other lacks, of the type variables that are known in both. One without a constraint has `any`."""
    found = {}
    for name in sorted({*kernel_def.constraints, *other.constraints}):
        own, theirs = (item.constraints.get(name, None if item.unknown else ["any"]) for item in (kernel_def, other))
        if own is not None and theirs is not None and (more := set(own).difference(theirs)):
            found[name] = sorted(more)
    return found


def _duplicates(kernels: list[RegisteredKernel]) -> list[RegisteredKernel]:
    """Those that can be on together with an earlier one."""
    return [
        item
        for number, item in enumerate(kernels)
        if any(can_hold(item.guards + earlier.guards) for earlier in kernels[:number])
    ]


class MergeCheck(NamedTuple):
    merge: str  # its label
    parents: list[str]
    mistakes: list[Difference]


def check_merge(merge: Inventory, parents: list[Inventory], ancestors: list[Inventory]) -> MergeCheck:
    mistakes = []
    for name in set(merge.kernels).union(*(parent.kernels for parent in parents)):
        if mistake := _mistake(name, merge, parents, ancestors):
            lacking = [side for side in (merge, *parents, *ancestors) if name not in side.kernels]
            if not any(side.may_hide(mistake.kernel) for side in lacking):
                mistakes.append(mistake)
    mistakes.sort(key=lambda mistake: (mistake.kind != LOST, sort_key(mistake.kernel.signature)))
    return MergeCheck(merge.label, [parent.label for parent in parents], mistakes)


def _mistake(name: Signature, merge: Inventory, parents: list[Inventory], bases: list[Inventory]) -> Difference | None:
    """A kernel belongs in the merge if a parent added it, or all kept it. It does not if a parent removed it."""

    def where(sides: list[Inventory], sign: str = "||") -> str:
        """The condition under which any of them registers the kernel, or all."""
        terms = [f"({any_of(item.guards for item in side.kernels.get(name, ()))})" for side in sides]
        return f"({sign.join(terms) or 0})"

    def disagreement(kind: str, sides: list[Inventory]) -> Difference:
        old, new = (as_one(side.kernels[name]) if name in side.kernels else None for side in (sides[0], merge))
        return Difference(kind, old, new, parents=tuple(side.label for side in sides))

    here = where([merge])
    if all(where([parent]) == here for parent in parents):
        return None
    missing = f"({where(parents, '&&')} || {where(parents)} && !{where(bases)}) && !{here}"
    having = [parent for parent in parents if may_hold(f"{where([parent])} && {missing}")]
    if having and (name in merge.kernels or not _is_re_ranged(name, merge, parents)):
        return disagreement(LOST, having)
    removing = [parent for parent in parents if may_hold(f"{here} && {where(bases, '&&')} && !{where([parent])}")]
    return disagreement(BROUGHT_BACK, removing) if removing and name in merge.kernels else None


def _is_re_ranged(name: Signature, merge: Inventory, parents: list[Inventory]) -> bool:
    """Where both sides divided a range, the merge has to divide it anew. Then it still has each opset."""
    family = family_of(name)
    in_merge, *in_parents = ({key for key in side.kernels if family_of(key) == family} for side in (merge, *parents))
    if name.since is None or in_merge in in_parents:
        return False
    first_uncovered = name.since
    for first, last in sorted((other.since or 0, last_opset(other)) for other in in_merge):
        if first <= first_uncovered <= last:
            first_uncovered = last + 1
    return first_uncovered > last_opset(name)


class Changes(NamedTuple):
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
        return max(exit_status(self.findings), int(bool(self.merge and self.merge.mistakes)))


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
    sides = inventories_of(trees)
    findings = not_understood(sides.values())
    if not findings and not any(side.places or side.kernels for side in sides.values()):
        raise KregmodError(f"neither side has a table of {tree.config.table_type}, so there is nothing to compare")
    of_commit = {commit: sides[label] for label, commit in commits.items()}
    before, after = of_commit[base], of_commit[revision] if revision else sides[WORKING_TREE]
    others = ([of_commit[commit] for commit in group] for group in (parents, ancestors))
    merge = check_merge(of_commit[named], *others) if parents else None
    found, uncompared = compare(before, after)
    return Changes(base, revision, before, after, found, merge, commits, findings + uncompared)


def _parents_of_merge(tree: Tree, commit: str) -> list[str]:
    """Empty for any other commit. The object itself is read, since a shallow clone hides the parents that it lacks."""
    header = git(tree.root, "cat-file", "commit", commit).partition(b"\n\n")[0]
    parents = [line.split()[1].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
    return parents if len(parents) > 1 else []


def _ancestors(tree: Tree, parents: list[str]) -> list[str]:
    found = run_git(tree.root, "merge-base", "--all", "--octopus", *parents)
    ancestors = found.stdout.decode().split()
    if not ancestors and git_line(tree.root, "rev-parse", "--is-shallow-repository") == "true":
        raise KregmodError("this clone is too shallow to check the merge; deepen it with `git fetch --unshallow`")
    return ancestors
