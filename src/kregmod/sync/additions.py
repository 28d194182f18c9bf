"""Finds the table, the guards and the class name for a kernel that is to get an entry."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from kregmod.cpp.conditions import IDENTIFIER, Guards, beyond, can_hold, implies, shared_guards, spelled
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import WORD, show
from kregmod.kernels.comparison import guards_of
from kregmod.kernels.definitions.model import Definition, granted_by_folder
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Kernel, Table, short_provider
from kregmod.kernels.names.lookup import shared_length
from kregmod.sync.changes import KernelChange, by_class
from kregmod.sync.steps import AMBIGUOUS_TABLE, NO_TABLE, NOT_SYNCED, Addition, Declined
from kregmod.workspace.tree import BUILD_FILES, folders_above

_CLEAR_MAJORITY = 0.75
_FEWEST_FOR_A_MAJORITY = 8  # operators; of fewer, all must agree
_PREDEFINED = re.compile(r"__(?!cpp_lib|GLIBC)\w+|_WIN\d+|_MSC_VER|_M_\w+|NDEBUG")
_SET_BY_BUILD = rb"[-/]D\s*%(name)b\b | (?i:definitions) [^)]* \b%(name)b\b"
_Choice = TypeVar("_Choice")


class _ListedOperator(NamedTuple):
    """An operator of which a file defines kernels that are in a table."""

    path: str
    operator: str
    table: Table
    surplus: Guards  # of the entries, and of neither their table nor their definitions


class Additions:
    """`named_tables` are those of `--table`."""

    def __init__(self, index: Index, recent: list[KernelChange], named_tables: tuple[str, ...]) -> None:
        self._index = index
        self._recent = recent
        self._named_tables = named_tables
        self._meaning = GuardMeaning(index)
        self._in_file = cache(self._neighbours_in)

    def fresh(self, change: KernelChange) -> Addition:
        """For a kernel that takes no other's place."""
        index, definition, guards = self._index, change.definition, guards_of(change.after)
        self._rule_out_hidden_entries(definition)
        commented = [item for item in index.commented(definition) if definition.namespace in item[0].namespaces]
        if not commented and (uses := index.operator_uses(definition)) and not index.siblings(definition):
            cause = f"code registers the operator's other kernels, at {uses[0].path}:{uses[0].position[0]}"
            raise Declined(NOT_SYNCED, cause)
        place, entry = commented[0] if commented else (self._table(definition, guards), None)
        # For a kernel that the build generates, the guards of its entry for another opset say more than its own.
        for item in index.siblings(definition) if change.is_generated else ():
            is_alike = item.table is place.table and item.signature.types == definition.signature.types
            if is_alike and item.guards and can_hold(item.guards):
                return self._addition(place, definition, item.guards, known=item.guards)._replace(commented=entry)
        known = self._build_guards(definition, place)
        known = known if can_hold(known + guards) else ()
        return self._addition(place, definition, known + guards, known)._replace(commented=entry)

    def successor(self, entry: Registration, before: list[Definition], after: list[Definition]) -> Addition:
        """For a kernel that takes the place of `entry`. Guards that the entry has of its own accord stay."""
        definition = after[0]
        place = self._index.places[entry.table]
        if not can_hold(entry.guards):  # switched off on purpose, as by `#if 0`
            return Addition(place, definition, self._kernel(place, definition), entry.guards[len(place.table.guards) :])
        old, new = guards_of(before) if before else (), guards_of(after)
        kept = _other_than(old, beyond(old, new))

        def is_lost(guard: str) -> bool:
            """Whether it only repeated a guard that the definition no longer has."""
            return implies(old, (guard,)) and not implies(kept, (guard,))

        guards = tuple(guard for guard in entry.guards if not is_lost(guard)) + beyond(new, kept)
        is_in_reach = definition.namespace in place.namespaces and can_hold(guards + place.table.guards)
        if not is_in_reach or any(map(is_lost, place.table.guards)):
            place = self._table(definition, guards)
        return self._addition(place, definition, guards, known=entry.guards)

    def _rule_out_hidden_entries(self, definition: Definition) -> None:
        index, (provider, _, operator) = self._index, definition.signature[:3]
        unread = index.unread_for(provider, operator if index.siblings(definition) else "")
        unread += [item.path for item in index.calls.unread if item.operators and item.may_register(provider, operator)]
        if unread:
            cause = f"its entry, its table or a rival may be in {unread[0]}, which was not understood"
            raise Declined(NOT_SYNCED, cause)
        for place in index.tables_for(provider):
            for entry in place.unknown:
                if operator.encode() in WORD.findall(entry.spelling):
                    cause = f"`{show(entry.spelling)}` in {place} is not understood, and may register it"
                    raise Declined(NOT_SYNCED, cause)

    def _addition(self, place: Place, definition: Definition, guards: Guards, known: Guards) -> Addition:
        """`known` are guards that the table's file has already."""
        if not can_hold(guards + place.table.guards):
            raise Declined(NOT_SYNCED, f"it is defined under `{spelled(guards)}`, where {place} is off")
        granted = _other_than(granted_by_folder(place.path), known)
        guards = _other_than(beyond(guards, place.table.guards), granted)
        if cause := self._meaning.difference(beyond(guards, known), definition.path, place):
            raise Declined(NOT_SYNCED, cause)
        return Addition(place, definition, self._kernel(place, definition), guards)

    def _kernel(self, place: Place, definition: Definition) -> Kernel:
        """A plugin's macros close every range, but its table writes a single opset without the end."""
        signature, (_, macro, arguments) = definition.signature, definition.kernel
        options = [definition.kernel]
        if signature.since is not None and signature.since == signature.until and b"VERSIONED_" in macro:
            fewer = arguments.split(b",")
            fewer.remove(b"%d" % signature.since)
            shorter = place.source.macros.kernel(macro.replace(b"VERSIONED_", b""), b",".join(fewer), place.table.start)
            options = [shorter[1], *options] if shorter else options
        for kernel in options:
            if self._index.names(kernel, place.path, definition):
                return kernel
        raise Declined(NOT_SYNCED, f"the macros of {place.path} would give its class another name")

    def _table(self, definition: Definition, guards: Guards) -> Place:
        provider, folders = definition.signature.provider, _folders(definition.path)
        places = [place for place in self._index.tables_for(provider) if definition.namespace in place.namespaces]
        # A test's kernels are not linked into the library.
        places = [place for place in places if (b"test" in _folders(place.path)) == (b"test" in folders)]
        if not places:
            cause = f"it is defined in {show_namespace(definition.namespace)}, where "
            raise Declined(NO_TABLE, f"{cause}{short_provider(provider) or 'its provider'} has no table for it")
        for score in self._preferences(definition, guards, places):
            best = max(map(score, places))
            places[:] = [place for place in places if score(place) == best]
            if len(places) == 1:
                return places[0]
        raise Declined(AMBIGUOUS_TABLE, f"it fits {' and '.join(map(str, places))}")

    def _preferences(
        self, definition: Definition, guards: Guards, remaining: list[Place]
    ) -> Iterator[Callable[[Place], int]]:
        """What speaks for a table, from the weightiest on. The caller narrows `remaining` down after each."""
        signature, folders = definition.signature, _folders(definition.path)
        yield lambda place: _folders(place.path)[:1] == folders[:1]  # training has a tree of its own
        yield lambda place: signature[:2] in place.domains or _is_empty_under(place, guards)
        # A table under an #if of its own, such as the FP16 one, takes the kernels under that #if, and no others.
        common = shared_guards([place.table.guards for place in remaining])
        yield lambda place: implies(guards + common, place.table.guards)
        yield lambda place: not implies(common, place.table.guards) and implies(guards, place.table.guards)
        yield lambda place: bool(place.registrations)
        siblings = {(item.table, item.signature.types) for item in self._index.siblings(definition)}
        yield lambda place: any(table is place.table for table, _ in siblings)
        yield lambda place: (place.table, signature.types) in siblings
        yield lambda place: not set(place.names).isdisjoint(self._named_tables)
        yield lambda place: bool(self._neighbours([place], [definition.path]))
        yield lambda place: shared_length(_folders(place.path), folders)
        near = (self._neighbours(remaining, self._files_in(folder)) for folder in folders_above(definition.path))
        agreed = _agreed([[item.table] for item in next(filter(None, near), [])])
        yield lambda place: place.table in agreed

    def _build_guards(self, definition: Definition, place: Place) -> Guards:
        """The guards that entries need although their definitions have none, because the build leaves whole files out.

        Nearly all of CUDA's table is under `#ifndef USE_CUDA_MINIMAL`, and an entry outside that block would not link.
        The nearest kernels decide: those of the same operator and file, else of the file, the folder or the table.
        """
        if place.guards <= {place.table.guards}:
            return ()
        if of_file := self._neighbours([place], [definition.path]):
            of_operator = [item for item in of_file if item.operator == definition.signature.operator]
            return shared_guards([item.surplus for item in of_operator or of_file])
        for paths in (self._files_in(definition.path.rpartition("/")[0]), self._defined_in):
            group = self._neighbours([place], paths)
            is_enough = len({item.path for item in group}) > 1  # one file's guard may be its own
            if is_enough and (guards := _agreed([item.surplus for item in group])):
                return guards
        return ()

    def _neighbours(self, places: list[Place], paths: Iterable[str]) -> list[_ListedOperator]:
        tables = {place.table for place in places}
        return [item for path in paths for item in self._in_file(path) if item.table in tables]

    def _neighbours_in(self, path: str) -> list[_ListedOperator]:
        surpluses = defaultdict(list)
        for definitions in by_class(self._defined_in.get(path, ())).values():
            for item in self._index.entries(definitions[0]):
                if can_hold(item.guards):
                    surplus = beyond(item.guards, item.table.guards + guards_of(definitions))
                    surpluses[item.signature.operator, item.table].append(surplus)
        return [_ListedOperator(path, *key, shared_guards(stacks)) for key, stacks in surpluses.items()]

    def _files_in(self, folder: str) -> list[str]:
        return [path for path in self._defined_in if path.rpartition("/")[0] == folder]

    @cached_property
    def _defined_in(self) -> dict[str, list[Definition]]:
        """A kernel that has just gone still has its entry, and one with new guards shows nothing."""
        gone = [change.definition for change in self._recent if not change.after]
        reguarded = {change.definition.identifier for change in self._recent if change.before and change.after}
        found = defaultdict(list)
        for definition in (*self._index.definitions.all, *gone):
            if definition.identifier not in reguarded:
                found[definition.path].append(definition)
        return found


def _agreed(votes: Sequence[Iterable[_Choice]]) -> tuple[_Choice, ...]:
    """What all of them have, or a clear majority."""
    least = min(len(votes), max(_CLEAR_MAJORITY * len(votes), _FEWEST_FOR_A_MAJORITY))
    numbers = Counter(choice for vote in votes for choice in vote)
    return tuple(choice for choice, number in numbers.items() if number >= least)


def _other_than(guards: Guards, unwanted: Guards) -> Guards:
    return tuple(guard for guard in guards if guard not in unwanted)


def _is_empty_under(place: Place, guards: Guards) -> bool:
    """A table without kernels shows what it is for by its #if alone."""
    return not place.registrations and bool(place.table.guards) and implies(guards, place.table.guards)


def _folders(path: str) -> tuple[bytes, ...]:
    return tuple(path.encode(errors="surrogateescape").split(b"/")[:-1])


class GuardMeaning:
    """Whether a definition's guard means the same in its table's file."""

    def __init__(self, index: Index) -> None:
        self._includes = index.includes
        self._macros = cache(index.includes.macros)
        self._outside = cache(self._outside_headers)
        self._is_set_by_build = cache(self._search_build_files)

    def difference(self, guards: Guards, path: str, place: Place) -> str | None:
        """Why guards that stand in the file `path` may hold in other builds there than in the table's file."""
        for name in sorted(set(IDENTIFIER.findall(" ".join(guards)))) if path != place.path else ():
            here, there = (self._macros(file).by_name.get(name.encode(), []) for file in (path, place.path))
            if here != there:
                return f"its #if tests {name}, which {path} and {place.path} do not get from the same #define"
            if not here and self._outside(path) != self._outside(place.path) and not self._is_shared(name, place):
                return f"its #if tests {name}, which a header may give to only one of {path} and {place.path}"
        return None

    def _outside_headers(self, path: str) -> set[str]:
        """Those outside the tree. Of the C++ library's, only the ones that wrap C's define macros for programs."""
        found = set()
        for _, include in self._includes.walk([path]):
            spelling = include.spelling
            if not include.headers and (not spelling.isidentifier() or spelling.startswith(("c", "version"))):
                found.add(spelling)
        return found

    def _is_shared(self, name: str, place: Place) -> bool:
        """Whether the compiler or the build sets it for every file, or the table's file tests it already."""
        directives = place.source.text.directives
        is_tested = any(item.name in CONDITIONAL and name.encode() in WORD.findall(item.body) for item in directives)
        return is_tested or _PREDEFINED.fullmatch(name) is not None or self._is_set_by_build(name)

    def _search_build_files(self, name: str) -> bool:
        tree = self._includes.tree
        pattern = re.compile(_SET_BY_BUILD % {b"name": name.encode()}, re.VERBOSE)
        paths = tree.files_with([path for path in tree.files if path.endswith(BUILD_FILES)], [name.encode()])
        return any(pattern.search(self._includes.text_of(path)) for path in paths)
