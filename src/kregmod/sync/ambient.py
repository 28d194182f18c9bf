"""The guards that entries need although their definitions have none, because the build leaves whole files out.

Nearly all of CUDA's table is under `#ifndef USE_CUDA_MINIMAL`. An entry outside that block would not link there.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator

from kregmod.cpp.implication import beyond
from kregmod.cpp.macro_scope import can_hold
from kregmod.cpp.preprocessor import Guards, shared_guards
from kregmod.kernels.definition import Definition
from kregmod.kernels.definitions import Definitions
from kregmod.sync.drift import Drift, by_class, guards_of
from kregmod.sync.registry import Place, Registry
from kregmod.workspace.tree import SOURCES, folders_above

_FEWEST_FOR_A_FOLDER = 2  # files; one file's guard may be its own
_FEWEST_FOR_A_TABLE = 10  # entries


class Ambient:
    def __init__(self, registry: Registry, index: Definitions, recent: list[Drift]) -> None:
        self._registry = registry
        self._index = index
        self._reguarded = {drift.definition.identifier for drift in recent if drift.before and drift.after}
        self._gone = [drift.definition for drift in recent if not drift.after]  # their entries are still there

    def guards(self, definition: Definition, place: Place) -> Guards:
        """Those that the nearest kernels all have: in the same file, else in the same folder, else in the table."""
        if all(item.entry.guards == place.table.guards for item in place.registrations):
            return ()
        of_file = list(self._surplus(definition.path, place))
        of_operator = [surplus for operator, _, surplus in of_file if operator == definition.signature.operator]
        if of_file:
            return shared_guards(of_operator or [surplus for _, _, surplus in of_file])
        return self._of_folder(definition, place) or self._of_table(definition, place)

    def _of_folder(self, definition: Definition, place: Place) -> Guards:
        folder = posixpath.dirname(definition.path)
        stacks: list[Guards] = []
        for path in self._registry.tree.files:
            if path.endswith(SOURCES) and posixpath.dirname(path) == folder:
                of_file = [surplus for _, _, surplus in self._surplus(path, place)]
                stacks += [shared_guards(of_file)] if of_file else []
                if stacks and not shared_guards(stacks):
                    return ()
        return shared_guards(stacks) if len(stacks) >= _FEWEST_FOR_A_FOLDER else ()

    def _of_table(self, definition: Definition, place: Place) -> Guards:
        """A guard of most entries, if the nearest kernel under it lacks it in its definition."""
        numbers: Counter[str] = Counter()
        for item in place.registrations:
            numbers.update(item.entry.guards[len(place.table.guards) :])
        least = max(len(place.registrations) / 2, _FEWEST_FOR_A_TABLE)
        common = tuple(guard for guard, number in numbers.items() if number > least)
        for path in self._nearest_sources(definition.path) if common else ():
            for _, guards, surplus in self._surplus(path, place):
                if set(common).issubset(guards):
                    return tuple(guard for guard in common if guard in surplus)
        return ()

    def _nearest_sources(self, origin: str) -> Iterator[str]:
        seen = set()
        for folder in folders_above(origin):
            for path in self._registry.tree.files:
                if path.startswith(folder) and path.endswith(SOURCES) and path not in seen:
                    seen.add(path)
                    yield path

    def _surplus(self, path: str, place: Place) -> Iterator[tuple[str, Guards, Guards]]:
        """For each kernel of a file that is in this table: its operator, its entry's guards, and the extra ones."""
        provider = place.registrations[0].signature.provider
        gone = [definition for definition in self._gone if definition.path == path]
        for kernel, definitions in by_class([*self._index.of_file(path).definitions, *gone]).items():
            if definitions[0].signature.provider != provider or kernel.identifier in self._reguarded:
                continue
            for item in self._registry.entries(definitions[0]):
                guards = item.entry.guards
                if item.table is place.table and can_hold(guards):
                    yield item.signature.operator, guards, beyond(guards, place.table.guards + guards_of(definitions))
