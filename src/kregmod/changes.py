"""Compares the kernels that revisions register, whatever their style and file, and checks a merge."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from kregmod.cpp.conditions import any_of, can_hold, may_hold
from kregmod.cpp.text import show
from kregmod.kernels.comparison import differing_kernels, files_in_question, guards_of, predecessors, units_of
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.index import CodeUse, Index, Registration
from kregmod.kernels.model import Signature, family_of, last_opset, short_provider, title
from kregmod.kernels.registry import RegisteredKernel, registered_by
from kregmod.kernels.types.calls import RegisteringCall
from kregmod.kernels.types.declarations import OWN_LISTS
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, KregmodError, Message, exit_status
from kregmod.workspace.git import find_commit, git, git_line, run_git
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree, stem_of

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
WORKING_TREE = "the working tree"
_SHORT = 10  # digits of a commit's name


def name_of(signature: Signature) -> Signature:
    """With its types as they are pasted."""
    return signature._replace(types=(family_of(signature).types,))


class Inventory:
    """`in_question` are the files whose definitions may differ between the states."""

    def __init__(self, label: str, index: Index, in_question: Sequence[str], changed: Set[str]) -> None:
        self.label = label
        self._changed = changed
        is_excluded = index.tree.is_excluded
        files = [file for file in index.files if not is_excluded(file.path)]
        units = units_of(index.definitions, in_question).values()
        definitions = [definition for unit in units for definition in unit.definitions]
        calls = [call for call in index.calls.read if not is_excluded(call.path)]
        self.places = [place for file in files for place in file.places]

        registering: list[Registration | CodeUse | Definition | RegisteringCall] = []
        for file in files:
            registering += [*file.registrations, *(use for use in file.uses if use.registers)]
        registering += [item for item in definitions if item.registers_itself]  # some plugins have no table
        self.kernels: dict[Signature, list[RegisteredKernel]] = defaultdict(list)
        for item in (*registering, *calls):
            if can_hold(item.guards):
                self.kernels[name_of(item.signature)].append(registered_by(item))

        by_name = defaultdict(list)
        for definition in definitions:
            by_name[name_of(definition.signature)].append(definition)
        self.kernel_defs = {name_of(call.signature): call.kernel_def for call in calls}  # those that may differ
        self.kernel_defs |= {name: index.kernel_defs.of(by_name[name]) for name in by_name.keys() & self.kernels.keys()}

        self._unread_calls = [item for item in index.calls.unread if not is_excluded(item.path)]
        self._unread = [item for item in index.unknown if not is_excluded(item.path)]
        reported = {item.path for item in self._unread}
        self._unread += [gap for unit in units for gap in unit.gaps if gap.path not in reported]
        for place in self.places:
            for directive in place.source.text.directives_in(*place.table.initializer):
                if directive.included:
                    position, cause = place.source.text.position(directive.start), show(directive.included)
                    self._unread.append(Unknown(place.path, position, "included", f"a table includes {cause}"))

    @property
    def size(self) -> int:
        return sum(map(len, self.kernels.values()))

    def may_hide(self, kernel: RegisteredKernel) -> bool:
        """Whether the file that has a kernel on another side was not read in full on this one."""
        provider, _, operator = kernel.signature[:3]
        if any(item.may_register(provider, operator) and item.path in self._changed for item in self._unread_calls):
            return True
        return any(item.path == kernel.path for item in self._unread)

    def unknown(self) -> Iterator[tuple[Finding, object]]:
        """What was not understood, each with a value that is equal in the states where that is the same."""
        for item in self._unread:
            state = self.label if item.path in self._changed else None
            yield NOT_COMPARED.at(item.path, item.position, item.explanation), (item.path, state)
        for call in self._unread_calls:
            cause = f"{short_provider(call.provider)} registers kernels here that were not read"
            yield NOT_COMPARED.at(call.path, call.position, cause), (call.path, call.code)
        for place in self.places:
            for entry in place.unknown:
                condition = f" under `{' && '.join(entry.guards)}`" if entry.guards else ""
                cause = f"the entry `{show(entry.spelling)}`{condition} names no kernel class"
                yield NOT_COMPARED.at(place.path, place.source.text.position(entry.start), cause), cause


def inventories_of(trees: dict[str, Tree]) -> dict[str, Inventory]:
    """By the labels of the trees."""
    first = Index(next(iter(trees.values())))
    indexes = [first if tree is first.tree else first.as_of(tree) for tree in trees.values()]
    changed = set().union(*map(first.tree.differing, trees.values()))
    in_question = {
        *files_in_question([index.definitions for index in indexes], changed),
        *_with_shared_types(indexes, changed),
    }
    paths = [path for path in sorted(in_question) if not first.tree.is_excluded(path)]
    return {label: Inventory(label, index, paths, changed) for label, index in zip(trees, indexes, strict=True)}


def not_understood(sides: Iterable[Inventory]) -> list[Finding]:
    """It is only a note where it is the same in every state."""
    unknown = {side.label: list(side.unknown()) for side in sides}
    numbers = [Counter(value for _, value in items) for items in unknown.values()]
    found = {}
    for label, items in unknown.items():
        for finding, value in items:
            if len({number[value] for number in numbers}) == 1:
                finding = finding._replace(severity="note", cause=f"{finding.cause}; it is the same on every side")
            else:
                finding = finding._replace(cause=f"in {label}, {finding.cause}")
            found[finding.path, finding.cause] = finding
    return sorted(found.values())


def _with_shared_types(indexes: Sequence[Index], changed: Iterable[str]) -> list[str]:
    """The files whose kernels may take their types from a list that changed."""
    index = indexes[0]
    lists = [
        path
        for path in changed
        if path.endswith(CPP_FILES) and any(_LIST_OF_TYPES.search(side.includes.text_of(path)) for side in indexes)
    ]
    stems = set(map(stem_of, lists))
    if OWN_LISTS in stems or "element_type_lists" in stems:
        return [path for path in index.definitions.paths if index.definitions.of_file(path).definitions]
    headers = [path for path in index.tree.cpp_files if path.endswith(HEADERS) and stem_of(path) in stems]
    with_lists = [path for path in headers if _LIST_OF_TYPES.search(index.includes.text_of(path))]
    return index.definitions.affected_by(with_lists)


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
        yield (
            Difference("re-ranged", gone[former[number]], item) if number in former else Difference("added", None, item)
        )
    yield from (Difference("removed", item, None) for number, item in enumerate(gone) if number not in former.values())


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
    before, after = sides[base[:_SHORT]], sides[revision[:_SHORT] if revision else WORKING_TREE]
    others = ([sides[commit[:_SHORT]] for commit in group] for group in (parents, ancestors))
    merge = check_merge(sides[named[:_SHORT]], *others) if parents else None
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
