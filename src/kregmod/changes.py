"""Compares the kernels that revisions register, whatever their style and file, and checks a merge."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from kregmod.cpp.conditions import any_of, can_hold, may_hold
from kregmod.cpp.text import show
from kregmod.kernels.comparison import differing_kernels, files_in_question, guards_of, predecessors, units_of
from kregmod.kernels.definitions.model import Unknown
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, family_of, last_opset, short_provider, title
from kregmod.kernels.registry import RegisteredKernel, registered_by
from kregmod.kernels.types.declarations import OWN_LISTS
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, Message, exit_status
from kregmod.workspace.git import find_commit, git, git_line, run_git
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import CPP_FILES, Tree, stem_of

NOT_COMPARED = Message(
    "not-compared",
    "refusal",
    "Code that may register kernels is not understood, so the list may lack some. A note if it has not changed.",
    "Compare it by eye, or leave the file out with `--exclude`.",
    "std::vector<BuildKernelCreateInfoFn> kernels = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
_LIST_OF_TYPES = re.compile(
    rb"vector<(?:\w+::)?MLDataType>|TypeList\b|mp11::|ORT_SPECIFY_OP_KERNEL_ARG|BuildKernelDefConstraints"
)
KINDS = ("added", "removed", "re-ranged", "re-guarded", "re-typed")
LOST = "lost"
BROUGHT_BACK = "brought back"
_SHORT = 10  # digits of a commit's name


def label(commit: str | None) -> str:
    return commit[:_SHORT] if commit else "the working tree"


def name_of(signature: Signature) -> Signature:
    """With its types as they are pasted."""
    return signature._replace(types=(family_of(signature).types,))


class Inventory:
    """The kernels of a commit or of the working tree. `in_question` are the files whose definitions may differ."""

    def __init__(self, commit: str | None, index: Index, in_question: list[str], changed: Set[str]) -> None:
        self.commit = commit
        self._changed = changed
        is_excluded = index.tree.is_excluded
        files = [file for file in index.files if not is_excluded(file.path)]
        units = units_of(index.definitions, in_question).values()
        definitions = [definition for unit in units for definition in unit.definitions]
        calls = [call for call in index.calls.read if not is_excluded(call.path)]
        self.places = [place for file in files for place in file.places]

        kernels = [registered_by(item) for file in files for item in file.registrations]
        kernels += [registered_by(use) for file in files for use in file.uses if use.registers]
        kernels += [registered_by(item) for item in definitions if item.registers_itself]  # a plugin may have no table
        kernels += map(registered_by, calls)
        self.kernels = by_key((name_of(item.signature), item) for item in kernels if can_hold(item.guards))
        self.size = sum(map(len, self.kernels.values()))

        by_name = by_key((name_of(item.signature), item) for item in definitions)
        self.kernel_defs = {name_of(call.signature): call.kernel_def for call in calls}  # those that may differ
        self.kernel_defs |= {name: index.kernel_defs.of(by_name[name]) for name in by_name.keys() & self.kernels}

        self._unread_calls = [item for item in index.calls.unread if not is_excluded(item.path)]
        self._unread = [item for item in index.unknown if not is_excluded(item.path)]
        reported = {item.path for item in self._unread}
        self._unread += [gap for unit in units for gap in unit.gaps if gap.path not in reported]
        self._unread += [
            Unknown(place.path, place.position, "included", f"a table includes {name}")
            for place in self.places
            for name in place.includes
        ]

    def may_hide(self, kernel: RegisteredKernel) -> bool:
        """Whether the file that has a kernel on another side was not read in full on this one."""
        provider, _, operator = kernel.signature[:3]
        if any(item.may_register(provider, operator) and item.path in self._changed for item in self._unread_calls):
            return True
        return any(item.path == kernel.path for item in self._unread)

    def unknown(self) -> Iterator[tuple[Finding, object]]:
        """What was not understood, each with a value that is equal in the states where that is the same."""
        for item in self._unread:
            state = self if item.path in self._changed else item.path
            yield NOT_COMPARED.at(item.path, item.position, item.explanation), state
        for call in self._unread_calls:
            cause = f"{short_provider(call.provider)} registers kernels here that were not read"
            yield NOT_COMPARED.at(call.path, call.position, cause), (call.path, call.code)
        for place in self.places:
            for entry in place.unknown:
                condition = f" under `{' && '.join(entry.guards)}`" if entry.guards else ""
                cause = f"the entry `{show(entry.spelling)}`{condition} names no kernel class"
                yield NOT_COMPARED.at(place.path, place.source.text.position(entry.start), cause), cause


def inventories_of(tree: Tree, commits: Iterable[str | None]) -> dict[str | None, Inventory]:
    trees = {commit: tree.at(commit) if commit else tree for commit in dict.fromkeys(commits)}
    first, *others = trees.values()
    index = Index(first)
    indexes = [index, *map(index.as_of, others)]
    changed = set().union(*map(first.differing, others))
    in_question = files_in_question([side.definitions for side in indexes], changed)
    paths = sorted(filterfalse(tree.is_excluded, {*in_question, *_with_shared_types(indexes, changed)}))
    return {commit: Inventory(commit, side, paths, changed) for commit, side in zip(trees, indexes, strict=True)}


def not_understood(sides: Collection[Inventory]) -> list[Finding]:
    """It is only a note where it is the same in every state."""
    numbers = [Counter(value for _, value in side.unknown()) for side in sides]
    found = {}
    for side in sides:
        for finding, value in side.unknown():
            if len({number[value] for number in numbers}) == 1:
                finding = finding._replace(severity="note", cause=f"{finding.cause}; it is the same on every side")
            else:
                finding = finding._replace(cause=f"in {label(side.commit)}, {finding.cause}")
            found[finding.path, finding.cause] = finding
    return sorted(found.values())


def _with_shared_types(indexes: list[Index], changed: Set[str]) -> list[str]:
    """The files whose kernels may take their types from a list that changed."""

    def has_lists(path: str) -> bool:
        return any(_LIST_OF_TYPES.search(side.includes.text_of(path)) for side in indexes)

    tree, definitions = indexes[0].tree, indexes[0].definitions
    stems = {stem_of(path) for path in changed if path.endswith(CPP_FILES) and has_lists(path)}
    if OWN_LISTS in stems or "element_type_lists" in stems:
        return [path for path in definitions.paths if definitions.of_file(path).definitions]
    return definitions.affected_by([path for path in tree.headers if stem_of(path) in stems and has_lists(path)])


class Difference(NamedTuple):
    kind: str
    kernel: RegisteredKernel  # as it is; if it is removed or lost, as it was
    other: RegisteredKernel | None = None  # on the other side, if that has it too
    is_duplicate: bool = False  # only a second registration of the kernel came or went
    gained: Mapping[str, list[str]] = {}  # the types, by type variable
    lost: Mapping[str, list[str]] = {}
    parents: Sequence[str | None] = ()  # those that disagree with a merge; the first is the other side of the merge

    def order(self) -> tuple[object, ...]:
        signature = self.kernel.signature
        rank = (*KINDS, LOST, BROUGHT_BACK).index(self.kind)
        return rank, signature[:3], signature.since or 0, signature.until or 0, signature.types


def as_one(registrations: list[RegisteredKernel]) -> RegisteredKernel:
    return registrations[0]._replace(guards=guards_of(registrations))


def compare(before: Inventory, after: Inventory) -> tuple[list[Difference], list[Finding]]:
    """The findings are for types that are unknown on a side, and were read from other text."""
    found = list(_other_kernels(before, after))
    pairs = [(item.other, item.kernel) for item in found if item.kind == "re-ranged" and item.other]
    for name in before.kernels.keys() & after.kernels:
        pairs.append((before.kernels[name][0], after.kernels[name][0]))
        had, has = _duplicates(before.kernels[name]), _duplicates(after.kernels[name])
        found += [Difference("added", item, is_duplicate=True) for item in has[len(had) :]]
        found += [Difference("removed", item, is_duplicate=True) for item in had[len(has) :]]

    findings = []
    for old, new in pairs:
        old_def, new_def = before.kernel_defs.get(name_of(old.signature)), after.kernel_defs.get(name_of(new.signature))
        if not old_def or not new_def:
            continue
        gained, lost = _more_types(new_def, old_def), _more_types(old_def, new_def)
        if gained or lost:
            found.append(Difference("re-typed", new, old, gained=gained, lost=lost))
        if (unknown := new_def.unknown or old_def.unknown) and old_def.trace != new_def.trace:
            cause = f"the types of {title(new.signature)} may differ; kregmod cannot read {unknown}"
            findings.append(NOT_COMPARED.at(new.path, (new.line, 1), cause))
    return sorted(found, key=Difference.order), sorted(findings)


def _other_kernels(before: Inventory, after: Inventory) -> Iterator[Difference]:
    gone, come = [], []
    for old, new in differing_kernels(before.kernels, after.kernels):
        if old and new:
            yield Difference("re-guarded", as_one(new), as_one(old))
        elif old and not after.may_hide(old[0]):
            gone.append(as_one(old))
        elif new and not before.may_hide(new[0]):
            come.append(as_one(new))
    former = predecessors([item.signature for item in gone], [item.signature for item in come])
    for number, item in enumerate(come):
        yield Difference("re-ranged", item, gone[former[number]]) if number in former else Difference("added", item)
    yield from (Difference("removed", item) for number, item in enumerate(gone) if number not in former.values())


def _more_types(kernel_def: KernelDef, other: KernelDef) -> dict[str, list[str]]:
    """Those that the other lacks, of the type variables that are known in both. One without a constraint has `any`."""
    found = {}
    for name in sorted({*kernel_def.constraints, *other.constraints}):
        own, theirs = (item.constraints.get(name, None if item.unknown else {"any"}) for item in (kernel_def, other))
        if own and theirs is not None and (more := own - theirs):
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
    commit: str
    parents: list[str]
    mistakes: list[Difference]


def _mistakes(merge: Inventory, parents: list[Inventory], bases: list[Inventory]) -> Iterator[Difference]:
    for name in {name for side in (merge, *parents) for name in side.kernels}:
        mistake = _mistake(name, merge, parents, bases)
        lacking = (side for side in (merge, *parents, *bases) if name not in side.kernels)
        if mistake and not any(side.may_hide(mistake.kernel) for side in lacking):
            yield mistake


def _mistake(name: Signature, merge: Inventory, parents: list[Inventory], bases: list[Inventory]) -> Difference | None:
    """A kernel belongs in the merge if a parent added it, or all kept it. It does not if a parent removed it."""

    def where(*sides: Inventory, sign: str = "||") -> str:
        """The condition under which any of them registers the kernel, or all."""
        terms = [f"({any_of(item.guards for item in side.kernels.get(name, ()))})" for side in sides]
        return f"({sign.join(terms) or 0})"

    def disagreement(kind: str, having: Inventory, other: Inventory, sides: list[Inventory]) -> Difference:
        in_other = as_one(other.kernels[name]) if name in other.kernels else None
        return Difference(kind, as_one(having.kernels[name]), in_other, parents=[side.commit for side in sides])

    here = where(merge)
    if all(where(parent) == here for parent in parents):
        return None
    missing = f"({where(*parents, sign='&&')} || {where(*parents)} && !{where(*bases)}) && !{here}"
    having = [parent for parent in parents if name in parent.kernels and may_hold(f"{where(parent)} && {missing}")]
    if having and (name in merge.kernels or not _is_re_ranged(name, merge, parents)):
        return disagreement(LOST, having[0], merge, having)
    removing = [parent for parent in parents if may_hold(f"{here} && {where(*bases, sign='&&')} && !{where(parent)}")]
    return disagreement(BROUGHT_BACK, merge, removing[0], removing) if removing and name in merge.kernels else None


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
    before: Inventory
    after: Inventory
    differences: list[Difference]
    merge: MergeCheck | None
    findings: list[Finding]

    @property
    def is_complete(self) -> bool:
        return not exit_status(self.findings)


def find_changes(tree: Tree, base_name: str, revision_name: str | None) -> Changes:
    """If the last revision that is named is a merge, it is also checked against its parents."""
    base = find_commit(tree.root, base_name)
    revision = find_commit(tree.root, revision_name) if revision_name else None
    named = revision or base
    parents, ancestors = _history_of_merge(tree.root, named)
    if not revision and git_line(tree.root, "rev-parse", "--is-inside-work-tree") != "true":
        if not parents:
            raise KregmodError("this repository has no working tree; name two revisions")
        base, revision = parents[0], named

    sides = inventories_of(tree, [base, named, *parents, *ancestors, revision])
    findings = not_understood(sides.values())
    if not findings and not any(side.places or side.kernels for side in sides.values()):
        raise KregmodError(f"neither side has a table of {tree.config.table_type}, so there is nothing to compare")
    mistakes = _mistakes(sides[named], [sides[item] for item in parents], [sides[item] for item in ancestors])
    merge = MergeCheck(named, parents, sorted(mistakes, key=Difference.order)) if parents else None
    found, uncompared = compare(sides[base], sides[revision])
    return Changes(sides[base], sides[revision], found, merge, findings + uncompared)


def _history_of_merge(root: Path, commit: str) -> tuple[list[str], list[str]]:
    """Its parents and their common ancestors. The object itself is read, since a shallow clone hides its parents."""
    header = git(root, "cat-file", "commit", commit).partition(b"\n\n")[0]
    parents = re.findall(r"(?m)^parent (\w+)", header.decode(errors="replace"))
    if len(parents) < 2:
        return [], []
    ancestors = run_git(root, "merge-base", "--all", "--octopus", *parents).stdout.decode().split()
    if not ancestors and git_line(root, "rev-parse", "--is-shallow-repository") == "true":
        raise KregmodError("this clone is too shallow to check the merge; deepen it with `git fetch --unshallow`")
    return parents, ancestors
