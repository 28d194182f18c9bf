"""How the definitions of the working tree differ from those of the base."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kregmod.cpp.implication import either, equivalent
from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.definition import Definition, FileDefinitions, Gap
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.edited import files_in_question, units_of
from kregmod.workspace.snapshot import Snapshot
from kregmod.workspace.tree import CPP_FILES, Tree


class KernelClass(NamedTuple):
    identifier: bytes
    namespace: Namespace


class Drift(NamedTuple):
    """One kernel's definitions, then and now. It has several if the branches of an #if each define it."""

    before: list[Definition]
    after: list[Definition]
    is_recent: bool = True  # and not an old omission, taken up on request
    is_generated: bool = False  # by the build, from another provider's sources

    @property
    def definition(self) -> Definition:
        return (self.after or self.before)[0]


def guards_of(definitions: Iterable[Definition]) -> Guards:
    """Where any of them is compiled."""
    return either(definition.guards for definition in definitions)


def by_class(definitions: Iterable[Definition]) -> dict[KernelClass, list[Definition]]:
    """Without the kernels that register themselves, which need no entry."""
    found = defaultdict(list)
    for definition in definitions:
        if not definition.registers_itself:
            found[KernelClass(definition.identifier, definition.namespace)].append(definition)
    return dict(found)


def drifts_between(before: Iterable[Definition], after: Iterable[Definition]) -> list[Drift]:
    """Files do not count, so a definition that moved has not changed."""
    old = by_class(before)
    new = by_class(after)
    drifts = []
    for kernel in old | new:
        drift = Drift(old.get(kernel, []), new.get(kernel, []))
        if not drift.before or not drift.after or not equivalent(guards_of(drift.before), guards_of(drift.after)):
            drifts.append(drift)
    return drifts


class Side:
    """The definitions and gaps of some files, in one state of the tree."""

    def __init__(self, units: Iterable[FileDefinitions]) -> None:
        self.definitions: list[Definition] = []
        self.gaps: list[Gap] = []
        for unit in units:
            self.definitions += unit.definitions
            self.gaps += unit.gaps


class Comparison:
    """The files in question, as they were in the base and as they are."""

    def __init__(self, tree: Tree, index: Definitions, base: Snapshot, changed: set[str]) -> None:
        self.base = base
        self.changed = changed
        self.base_index = Definitions(base.files, base.read, tree.config)
        self.paths = files_in_question([self.base_index, index], changed)
        self.before = Side(units_of(self.base_index, self.paths).values())
        self.after = Side(units_of(index, self.paths).values())

    @property
    def changed_cpp_files(self) -> int:
        return sum(path.endswith(CPP_FILES) for path in self.changed)
