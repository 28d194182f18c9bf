"""The kernels that each of several states of a tree registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.changes.messages import NOT_COMPARED
from kregmod.changes.reading import Blind, Reading, Registered, read_file
from kregmod.cpp.macro_scope import can_hold
from kregmod.kernels.definition import FileDefinitions
from kregmod.kernels.definitions import Definitions
from kregmod.kernels.edited import files_in_question, units_of
from kregmod.kernels.family import Family, family_of
from kregmod.kernels.includes import Includes
from kregmod.kernels.macros import fixed_part
from kregmod.messages import Finding
from kregmod.workspace.search import files_with
from kregmod.workspace.snapshot import Snapshot
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree


class KernelName(NamedTuple):
    family: Family
    since: int | None
    until: int | None


class Inventory:
    def __init__(self, label: str) -> None:
        self.label = label
        self.kernels: dict[KernelName, list[Registered]] = defaultdict(list)
        self.blind: list[Blind] = []
        self.blind_files: set[str] = set()  # in which more than single entries is not understood
        self.tables = 0

    def add(self, reading: Reading) -> None:
        for item in reading.registered:
            if can_hold(item.guards):
                name = KernelName(family_of(item.signature), item.signature.since, item.signature.until)
                self.kernels[name].append(item)
        for blind in reading.blind:
            self.blind.append(blind)
            if not blind.is_one_entry:
                self.blind_files.add(blind.path)
        self.tables += reading.tables

    def may_hide(self, kernel: Registered) -> bool:
        """Whether the file that has a kernel on another side was not read in full on this one."""
        return kernel.path in self.blind_files


class Inventories:
    """`changed` has the paths at which any two of the trees differ. Every other file is read once."""

    def __init__(self, selection: Tree, trees: dict[str, Tree], changed: set[str]) -> None:
        self._selection = selection
        self._trees = trees
        self._changed = set(_ending(changed, CPP_FILES))
        config = selection.config
        self._needles = [config.entry_template.encode(), config.table_type.encode()]
        self._header_needles = [*self._needles, *map(fixed_part, config.class_name_macros)]
        self.by_label: dict[str, Inventory] = {}
        self._unchanged: dict[str, Reading] = {}
        self._shares_readings = not self._macros_may_differ()
        paths = self._naming_files()
        for label, tree in trees.items():
            self.by_label[label] = self._read_tables(label, tree, paths)
        self._read_self_registering()

    def are_empty(self) -> bool:
        return not any(side.tables or side.kernels for side in self.by_label.values())

    def findings(self) -> list[Finding]:
        """What was not understood. It is only a note where it is the same in every state."""
        found = {}
        for inventory in self.by_label.values():
            for blind in inventory.blind:
                if self._is_everywhere(blind):
                    cause = f"{blind.cause}; it is the same on every side"
                    finding = NOT_COMPARED._replace(severity="note").at(blind.path, blind.position, cause)
                else:
                    finding = NOT_COMPARED.at(blind.path, blind.position, f"in {inventory.label}, {blind.cause}")
                found[blind.path, finding.cause] = finding
        return sorted(found.values())

    def _is_everywhere(self, blind: Blind) -> bool:
        if not blind.is_one_entry:
            return blind.path not in self._changed
        numbers = set()
        for inventory in self.by_label.values():
            causes = [other.cause for other in inventory.blind]
            numbers.add(causes.count(blind.cause))
        return len(numbers) == 1

    def _naming_files(self) -> list[str]:
        """The files that may register kernels in any state."""
        paths = set()
        for number, tree in enumerate(self._trees.values()):
            searched = tree.files if number == 0 else sorted(self._changed)
            paths.update(_holding(tree, _ending(searched, CPP_FILES), self._needles))
        return self._not_excluded(sorted(paths))

    def _not_excluded(self, paths: list[str]) -> list[str]:
        return [path for path in paths if not self._selection.is_excluded(path)]

    def _macros_may_differ(self) -> bool:
        """Whether a changed header may change the meaning of an unchanged table."""
        headers = _ending(sorted(self._changed), HEADERS)
        return any(_holding(tree, headers, self._header_needles) for tree in self._trees.values())

    def _read_tables(self, label: str, tree: Tree, paths: list[str]) -> Inventory:
        inventory = Inventory(label)
        includes = Includes(tree)
        for path in paths:
            reading = self._unchanged.get(path) or read_file(tree, includes, path)
            if self._shares_readings and path not in self._changed:
                self._unchanged[path] = reading
            inventory.add(reading)
        return inventory

    def _read_self_registering(self) -> None:
        """Some plugins have no table: the macro that defines a kernel registers it."""
        indexes = {}
        for label, tree in self._trees.items():
            indexes[label] = Definitions(tree.files, tree.read, tree.config)
        in_question = files_in_question(indexes.values(), self._changed)
        paths = self._not_excluded(in_question)
        for label, index in indexes.items():
            inventory = self.by_label[label]
            known = {blind.path for blind in inventory.blind}
            for unit in units_of(index, paths).values():
                inventory.add(_self_registering(unit, known))


def _self_registering(unit: FileDefinitions, known: set[str]) -> Reading:
    """`known` are the files that are reported already as not understood."""
    reading = Reading([], [], 0)
    for item in unit.definitions:
        if item.registers_itself:
            reading.registered.append(Registered(item.signature, item.guards, item.path, item.position[0]))
    for gap in unit.gaps:
        if gap.path not in known:
            reading.blind.append(Blind(gap.path, gap.position, gap.explanation))
    return reading


def _ending(paths: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [path for path in paths if path.endswith(suffixes)]


def _holding(tree: Tree, paths: Sequence[str], needles: Sequence[bytes]) -> list[str]:
    """The files that hold a needle, and those that cannot be searched."""
    found = []
    if isinstance(tree, Snapshot):
        for path in paths:
            if _may_hold(tree, path, needles):
                found.append(path)
    else:
        for path in files_with(tree.root, paths, needles):
            if tree.real(path) in (path, None):
                found.append(path)
    return found


def _may_hold(snapshot: Snapshot, path: str, needles: Sequence[bytes]) -> bool:
    try:
        data = snapshot.read(path) or b""
    except OSError:
        return True
    if b"\0" in data[:8]:  # UTF-16 or UTF-32
        data = data.replace(b"\0", b"")
    return any(needle in data for needle in needles)
