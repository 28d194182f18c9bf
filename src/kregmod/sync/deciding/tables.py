"""Picks the table for a new kernel."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from kregmod.cpp.conditions import Guards, implies, shared_guards
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Index
from kregmod.kernels.model import Table
from kregmod.kernels.names.namespaces import shared_length
from kregmod.kernels.provider import Place
from kregmod.workspace.tree import SOURCES

_CLEAR_MAJORITY = 0.75  # of the operators in a folder
_FEWEST_FOR_A_MAJORITY = 8  # operators; of fewer, all must agree


class TableChoice:
    def __init__(self, index: Index, named: tuple[str, ...] = ()) -> None:
        self._index = index
        self._named = named
        self._votes: dict[tuple[str, str], set[tuple[str, Table]]] = {}

    def candidates(self, definition: Definition, guards: Guards) -> list[Place]:
        """Each test narrows the tables down, unless none would be left. One table is an answer."""
        places = []
        for place in self._index.tables_for(definition.signature.provider):
            if definition.namespace in place.namespaces and _is_test(place.path) == _is_test(definition.path):
                places.append(place)
        places = _narrowed(places, lambda place: _top_folder(place.path) == _top_folder(definition.path))
        places = _best(places, lambda place: _has_domain(place, definition) or _is_empty_under(place, guards))
        places = _by_guards(places, guards)
        places = _narrowed(places, lambda place: bool(place.registrations))
        for narrow in (self._by_operator, self._by_name, self._by_file, _by_nearness, self._by_folder):
            if len(places) > 1:
                places = narrow(places, definition)
        return places

    def _by_operator(self, places: list[Place], definition: Definition) -> list[Place]:
        of_operator = set()
        of_type = set()
        for item in self._index.siblings(definition):
            of_operator.add(item.table)
            if item.signature.types == definition.signature.types:
                of_type.add(item.table)
        places = _narrowed(places, lambda place: place.table in of_operator)
        return _narrowed(places, lambda place: place.table in of_type)

    def _by_name(self, places: list[Place], _: Definition) -> list[Place]:
        return _narrowed(places, lambda place: not set(place.names).isdisjoint(self._named))

    def _by_file(self, places: list[Place], definition: Definition) -> list[Place]:
        tables = {table for _, table in self._tables_of(definition.path, definition)}
        return _narrowed(places, lambda place: place.table in tables)

    def _by_folder(self, places: list[Place], definition: Definition) -> list[Place]:
        """The nearest folder whose kernels are in these tables decides, if most are in one."""
        tables = {place.table: place for place in places}
        folder = definition.path
        votes: Counter[Table] = Counter()
        while folder and not votes:
            folder = posixpath.dirname(folder)
            for table in self._votes_in(folder, definition):
                if table in tables:
                    votes[table] += 1
        for table, number in votes.items():
            if number >= max(_CLEAR_MAJORITY * votes.total(), _FEWEST_FOR_A_MAJORITY):
                return [tables[table]]
        return _narrowed(places, lambda place: place.table in votes)

    def _votes_in(self, folder: str, like: Definition) -> Iterator[Table]:
        """A table for each operator of each source in the folder."""
        for path in self._index.tree.files:
            if path.endswith(SOURCES) and posixpath.dirname(path) == folder:
                for _, table in self._tables_of(path, like):
                    yield table

    def _tables_of(self, path: str, like: Definition) -> set[tuple[str, Table]]:
        """The operators of a file that belong to the same provider, with the tables that hold them."""
        provider = like.signature.provider
        if (path, provider) not in self._votes:
            found: set[tuple[str, Table]] = set()
            for other in self._index.definitions.of_file(path).definitions:
                if other.signature.provider == provider:
                    for item in self._index.entries(other):
                        found.add((other.signature.operator, item.table))
            self._votes[path, provider] = found
        return self._votes[path, provider]


def _narrowed(places: list[Place], test: Callable[[Place], bool]) -> list[Place]:
    return list(filter(test, places)) or places


def _best(places: list[Place], score: Callable[[Place], int]) -> list[Place]:
    by_score = defaultdict(list)
    for place in places:
        by_score[score(place)].append(place)
    return by_score[max(by_score)] if places else []


def _has_domain(place: Place, definition: Definition) -> bool:
    return definition.signature[:2] in place.domains


def _is_empty_under(place: Place, guards: Guards) -> bool:
    """A table without kernels shows what it is for by its #if alone."""
    return not place.registrations and bool(place.table.guards) and implies(guards, place.table.guards)


def _by_guards(places: list[Place], guards: Guards) -> list[Place]:
    """A table under an #if of its own, such as the FP16 one, takes the kernels under that #if, and no others."""
    if len(places) < 2:
        return places
    stacks = [place.table.guards for place in places]
    common = shared_guards(stacks)

    def is_on(place: Place) -> bool:
        return implies(guards + common, place.table.guards)

    def is_meant_for_it(place: Place) -> bool:
        return not implies(common, place.table.guards) and implies(guards, place.table.guards)

    return _narrowed(_narrowed(places, is_on), is_meant_for_it)


def _by_nearness(places: list[Place], definition: Definition) -> list[Place]:
    return _best(places, lambda place: shared_length(_folders(place.path), _folders(definition.path)))


def _folders(path: str) -> tuple[bytes, ...]:
    return tuple(path.encode(errors="surrogateescape").split(b"/")[:-1])


def _top_folder(path: str) -> tuple[bytes, ...]:
    """Training has a tree of its own, which other builds leave out."""
    return _folders(path)[:1]


def _is_test(path: str) -> bool:
    """A test's kernels are not linked into the library."""
    return b"test" in _folders(path)
