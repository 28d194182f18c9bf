"""The kernels that each of several states of a tree registers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.text import show
from kregmod.kernels.comparison import files_in_question, units_of
from kregmod.kernels.definitions.model import Unknown
from kregmod.kernels.index import Index, ProviderFile
from kregmod.kernels.model import Family, Signature, family_of, short_provider
from kregmod.kernels.registry import RegisteredKernel, registered_by
from kregmod.kernels.types.declarations import OWN_LISTS
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import Finding, Message
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree, stem_of

NOT_COMPARED = Message(
    "not-compared",
    "refusal",
    "Code that may register kernels is not understood, so the list may lack some. A note if it has not changed.",
    "Compare it by eye, or leave the file out with `--exclude`.",
    "std::vector<BuildKernelCreateInfoFn> kernels = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
CHANGES_MESSAGES = (NOT_COMPARED,)
_ONE_ENTRY = "unknown-entry"  # it is the same wherever its text and guards are the same
_UNREAD_CALLS = "unread-calls"
_LIST_OF_TYPES = re.compile(
    rb"vector<(?:\w+::)?MLDataType>|TypeList\b|mp11::|ORT_SPECIFY_OP_KERNEL_ARG|BuildKernelDefConstraints"
)


class KernelName(NamedTuple):
    family: Family
    since: int | None
    until: int | None


def name_of(signature: Signature) -> KernelName:
    return KernelName(family_of(signature), signature.since, signature.until)


class Inventory:
    """`in_question` are the files whose definitions may differ between the states."""

    def __init__(self, label: str, index: Index, in_question: Sequence[str], changed: Set[str]) -> None:
        self.label = label
        self.changed = changed
        self.kernels: dict[KernelName, list[RegisteredKernel]] = defaultdict(list)
        self.unknown = [item for item in index.unknown if not index.tree.is_excluded(item.path)]
        self.tables = 0
        self.index = index
        self.kernel_defs: dict[KernelName, KernelDef] = {}  # of those whose types may differ between the states
        for file in index.files:
            if not index.tree.is_excluded(file.path):
                self._add_file(file)
        reported = {item.path for item in self.unknown}
        for unit in units_of(index.definitions, in_question).values():
            self.unknown += [item for item in unit.gaps if item.path not in reported]
            for item in unit.definitions:
                if item.registers_itself:  # some plugins have no table
                    self._add(registered_by(item))
        self._add_calls(index)
        self._add_types(index, in_question)

    def _add_calls(self, index: Index) -> None:
        for call in index.calls.read:
            if not index.tree.is_excluded(call.path):
                self._add(registered_by(call))
                self.kernel_defs[name_of(call.signature)] = call.kernel_def
        for item in index.calls.unread:
            if not index.tree.is_excluded(item.path):
                cause = f"{short_provider(item.provider)} registers kernels here that were not read"
                self.unknown.append(Unknown(item.path, item.position, _UNREAD_CALLS, cause))

    def _add_types(self, index: Index, paths: Sequence[str]) -> None:
        by_name = defaultdict(list)
        for unit in units_of(index.definitions, paths).values():
            for definition in unit.definitions:
                by_name[name_of(definition.signature)].append(definition)
        for name in by_name.keys() & self.kernels.keys():
            self.kernel_defs[name] = index.kernel_defs.of(by_name[name])

    def _add_file(self, file: ProviderFile) -> None:
        self.tables += len(file.places)
        self.unknown += _unknown_entries(file)
        for item in file.registrations:
            self._add(registered_by(item))
        for use in file.uses:
            if use.registers:
                self._add(registered_by(use))

    def _add(self, item: RegisteredKernel) -> None:
        if can_hold(item.guards):
            self.kernels[name_of(item.signature)].append(item)

    def may_hide(self, kernel: RegisteredKernel) -> bool:
        """Whether the file that has a kernel on another side was not read in full on this one."""
        provider, _, operator = kernel.signature[:3]
        if any(item.may_register(provider, operator) and item.path in self.changed for item in self.index.calls.unread):
            return True
        return any(item.path == kernel.path and item.code not in (_ONE_ENTRY, _UNREAD_CALLS) for item in self.unknown)


def _unknown_entries(file: ProviderFile) -> Iterator[Unknown]:
    text = file.source.text
    for table in file.source.tables:
        for entry in table.entries:
            if entry.kind == "other":
                condition = f" under `{' && '.join(entry.guards)}`" if entry.guards else ""
                cause = f"the entry `{show(entry.spelling)}`{condition} names no kernel class"
                yield Unknown(file.path, text.position(entry.start), _ONE_ENTRY, cause)
        for directive in text.directives_in(*table.initializer):
            if directive.included:
                cause = f"a table includes {show(directive.included)}"
                yield Unknown(file.path, text.position(directive.start), "unsupported-table", cause)


class Inventories:
    """Of several trees, by their labels."""

    def __init__(self, trees: dict[str, Tree]) -> None:
        first = Index(next(iter(trees.values())))
        indexes = {label: first if tree is first.tree else first.as_of(tree) for label, tree in trees.items()}
        self._changed = set().union(*map(first.tree.differing, trees.values()))
        in_question = files_in_question([index.definitions for index in indexes.values()], self._changed)
        in_question = sorted({*in_question, *_with_shared_types(list(indexes.values()), self._changed)})
        paths = [path for path in in_question if not first.tree.is_excluded(path)]
        self.by_label = {label: Inventory(label, index, paths, self._changed) for label, index in indexes.items()}

    def are_empty(self) -> bool:
        return not any(side.tables or side.kernels for side in self.by_label.values())

    def findings(self) -> list[Finding]:
        """What was not understood. It is only a note where it is the same in every state."""
        found = {}
        for inventory in self.by_label.values():
            for unknown in inventory.unknown:
                if self._is_everywhere(unknown):
                    cause = f"{unknown.explanation}; it is the same on every side"
                    finding = NOT_COMPARED._replace(severity="note").at(unknown.path, unknown.position, cause)
                else:
                    finding = NOT_COMPARED.at(
                        unknown.path, unknown.position, f"in {inventory.label}, {unknown.explanation}"
                    )
                found[unknown.path, finding.cause] = finding
        return sorted(found.values())

    def _is_everywhere(self, unknown: Unknown) -> bool:
        if unknown.code == _UNREAD_CALLS:
            sides = [side.index.calls.unread for side in self.by_label.values()]
            return len({tuple(item.code for item in side if item.path == unknown.path) for side in sides}) == 1
        if unknown.code != _ONE_ENTRY:
            return unknown.path not in self._changed
        numbers = set()
        for inventory in self.by_label.values():
            causes = [other.cause for other in inventory.unknown]
            numbers.add(causes.count(unknown.cause))
        return len(numbers) == 1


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
    return index.definitions.affected_by(
        [path for path in headers if _LIST_OF_TYPES.search(index.includes.text_of(path))]
    )
