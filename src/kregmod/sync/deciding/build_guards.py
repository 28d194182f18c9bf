"""The guards that entries need although their definitions have none, because the build leaves whole files out.

Nearly all of CUDA's table is under `#ifndef USE_CUDA_MINIMAL`. An entry outside that block would not link there.
"""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, beyond, can_hold, shared_guards
from kregmod.kernels.comparison import guards_of
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.provider import Place
from kregmod.sync.deciding.changes import KernelChange, by_class
from kregmod.workspace.tree import SOURCES, folders_above

_FEWEST_FOR_A_FOLDER = 2  # files; one file's guard may be its own
_FEWEST_FOR_A_TABLE = 10  # entries


class _Listed(NamedTuple):
    """A kernel that has an entry."""

    operator: str
    guards: Guards  # of the entry
    surplus: Guards  # those of them that neither its table nor its definition has


class BuildGuards:
    def __init__(self, index: Index, recent: list[KernelChange]) -> None:
        self._index = index
        self._reguarded: set[bytes] = set()
        self._gone: dict[str, list[Definition]] = defaultdict(list)  # by file; their entries are still there
        for change in recent:
            if not change.after:
                self._gone[change.definition.path].append(change.definition)
            elif change.before:
                self._reguarded.add(change.definition.identifier)

    def guards(self, definition: Definition, place: Place) -> Guards:
        """Those that the nearest kernels all have: in the same file, else in the same folder, else in the table."""
        if place.guards <= {place.table.guards}:
            return ()
        of_file = []
        of_operator = []
        for kernel in self._listed(definition.path, place):
            of_file.append(kernel.surplus)
            if kernel.operator == definition.signature.operator:
                of_operator.append(kernel.surplus)
        if of_file:
            return shared_guards(of_operator or of_file)
        return self._of_folder(definition, place) or self._of_table(definition, place)

    def _of_folder(self, definition: Definition, place: Place) -> Guards:
        folder = posixpath.dirname(definition.path)
        stacks: list[Guards] = []
        for path in self._index.tree.files:
            if path.endswith(SOURCES) and posixpath.dirname(path) == folder:
                of_file = [kernel.surplus for kernel in self._listed(path, place)]
                if of_file:
                    stacks.append(shared_guards(of_file))
                if stacks and not shared_guards(stacks):
                    return ()
        return shared_guards(stacks) if len(stacks) >= _FEWEST_FOR_A_FOLDER else ()

    def _of_table(self, definition: Definition, place: Place) -> Guards:
        """A guard of most entries, if the nearest kernel under it lacks it in its definition."""
        numbers: Counter[str] = Counter()
        for item in place.registrations:
            numbers.update(item.entry.guards[len(place.table.guards) :])
        least = max(len(place.registrations) / 2, _FEWEST_FOR_A_TABLE)
        common = []
        for guard, number in numbers.items():
            if number > least:
                common.append(guard)
        if not common:
            return ()
        for path in self._nearest_sources(definition.path):
            for kernel in self._listed(path, place):
                if set(common).issubset(kernel.guards):
                    return _among(common, kernel.surplus)
        return ()

    def _nearest_sources(self, origin: str) -> Iterator[str]:
        seen = set()
        for folder in folders_above(origin):
            for path in self._index.tree.files:
                if path.startswith(folder) and path.endswith(SOURCES) and path not in seen:
                    seen.add(path)
                    yield path

    def _listed(self, path: str, place: Place) -> Iterator[_Listed]:
        """The kernels of a file that are in this table."""
        provider = place.registrations[0].signature.provider
        of_file = [*self._index.definitions.of_file(path).definitions, *self._gone[path]]
        for kernel, definitions in by_class(of_file).items():
            if definitions[0].signature.provider != provider or kernel.identifier in self._reguarded:
                continue
            for item in self._index.entries(definitions[0]):
                guards = item.entry.guards
                if item.table is place.table and can_hold(guards):
                    surplus = beyond(guards, place.table.guards + guards_of(definitions))
                    yield _Listed(item.signature.operator, guards, surplus)


def _among(guards: list[str], others: Guards) -> Guards:
    return tuple(guard for guard in guards if guard in others)
