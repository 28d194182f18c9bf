"""Finds the table, the guards and the class name for a kernel that is to get an entry."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import dirname
from typing import NamedTuple, TypeVar

from kregmod.cpp.conditions import IDENTIFIER, Guards, beyond, can_hold, implies, shared_guards, spelled
from kregmod.cpp.includes import Includes
from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.text import CONDITIONAL, show, word_offsets
from kregmod.kernels.comparison import guards_of
from kregmod.kernels.definitions.model import Definition, granted_by_folder
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Kernel, Table
from kregmod.sync.changes import KernelChange, by_class
from kregmod.sync.steps import AMBIGUOUS_TABLE, NO_TABLE, Addition, Declined, Request
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import BUILD_FILES, folders_above, in_folder

_CLEAR_MAJORITY = 0.75
_FEWEST_FOR_A_MAJORITY = 8  # operators; of fewer, all must agree
_PREDEFINED = re.compile(rb"__(?!cpp_lib|GLIBC)\w+|_WIN\d+|_MSC_VER|_M_\w+|NDEBUG")
_SET_BY_BUILD = rb"(?:[-/]D\s*|(?i:definitions)[^)]*\b)%b\b"
_ONE_OPSET = re.compile(rb"\b(\d+),\1\b")  # 13,13
_TOP_FOLDER = re.compile("^[^/]*/")
_Choice = TypeVar("_Choice")


class _ListedOperator(NamedTuple):
    """An operator of which a file defines kernels that are in a table."""

    path: str
    operator: str
    table: Table
    surplus: Guards  # of the entries, and of neither their table nor their definitions


class Additions:
    def __init__(self, index: Index, request: Request, changes: list[KernelChange]) -> None:
        self.reguarded = {change.definition.identifier for change in changes if change.is_reguarded}
        self._gone = [change.definition for change in changes if change.is_recent and not change.after]
        self._index = index
        self._request = request
        self._meaning = GuardMeaning(index.includes)

    def fresh(self, change: KernelChange) -> Addition:
        """For a kernel that takes no other's place."""
        index, definition, guards = self._index, change.definition, guards_of(change.after)
        siblings = index.siblings(definition)
        self._rule_out_hidden_entries(definition)
        commented = [item for item in index.commented(definition) if definition.namespace in item[0].namespaces]
        if not commented and not siblings and (uses := index.operator_uses(definition)):
            raise Declined(f"code registers the operator's other kernels, at {uses[0].path}:{uses[0].position[0]}")
        place, entry = commented[0] if commented else (self._table(definition, guards), None)
        known = self._build_guards(definition, place)
        # For a kernel that the build generates, the guards of its entry for another opset say more than its own.
        for item in siblings if change.is_generated else ():
            is_alike = item.table is place.table and item.signature.types == change.signature.types
            if is_alike and item.guards and can_hold(item.guards):
                known, guards = item.guards, ()
                break
        known = known if can_hold(known + guards) else ()
        return self._addition(place, definition, known + guards, known)._replace(commented=entry)

    def successor(self, entry: Registration, before: list[Definition], after: list[Definition]) -> Addition:
        """For a kernel that takes the place of `entry`. Guards that the entry has of its own accord stay."""
        definition, place, of_table = after[0], self._index.places[entry.table], entry.table.guards
        if not can_hold(entry.guards):  # switched off on purpose, as by `#if 0`
            return Addition(place, definition, self._kernel(place, definition), entry.guards[len(of_table) :])

        old, new = guards_of(before) if before else (), guards_of(after)
        kept = _other_than(old, beyond(old, new))
        # These only repeated a guard that the definition no longer has.
        lost = [guard for guard in entry.guards if implies(old, (guard,)) and not implies(kept, (guard,))]
        guards = _other_than(entry.guards, lost) + beyond(new, kept)
        is_in_reach = definition.namespace in place.namespaces and can_hold(guards + of_table)
        if not is_in_reach or set(lost).intersection(of_table):
            place = self._table(definition, guards)
        return self._addition(place, definition, guards, entry.guards)

    def _rule_out_hidden_entries(self, definition: Definition) -> None:
        index, (provider, _, operator) = self._index, definition.signature[:3]
        unread = index.unread_for(provider, operator if index.siblings(definition) else "")
        unread += [item.path for item in index.calls.unread if item.operators and item.may_register(provider, operator)]
        if unread:
            raise Declined(f"its entry, its table or a rival may be in {unread[0]}, which was not understood")
        for place in index.tables_for(provider):
            for entry in place.unknown:
                if word_offsets(entry.spelling, operator.encode()):
                    raise Declined(f"`{show(entry.spelling)}` in {place} is not understood, and may register it")

    def _addition(self, place: Place, definition: Definition, guards: Guards, known: Guards) -> Addition:
        """`known` are guards that the table's file has already."""
        if not can_hold(guards + place.table.guards):
            raise Declined(f"it is defined under `{spelled(guards)}`, where {place} is off")
        granted = _other_than(granted_by_folder(place.path), known)
        guards = _other_than(beyond(guards, place.table.guards), granted)
        self._meaning.require_same(beyond(guards, known), definition.path, place)
        return Addition(place, definition, self._kernel(place, definition), guards)

    def _kernel(self, place: Place, definition: Definition) -> Kernel:
        """A plugin's macros close every range, but its table writes a single opset without the end."""
        _, macro, arguments = definition.kernel
        fewer = _ONE_OPSET.sub(rb"\1", arguments)
        shorter = fewer != arguments and place.source.macros.kernel(
            macro.replace(b"VERSIONED_", b""), fewer, place.table.start
        )
        for kernel in [shorter[1], definition.kernel] if shorter else [definition.kernel]:
            if self._index.names(kernel, place.path, definition):
                return kernel
        raise Declined(f"the macros of {place.path} would give its class another name")

    def _table(self, definition: Definition, guards: Guards) -> Place:
        is_test = in_folder(definition.path, "test")  # a test's kernels are not linked into the library
        places = [
            place
            for place in self._index.tables_for(definition.signature.provider)
            if definition.namespace in place.namespaces and in_folder(place.path, "test") == is_test
        ]
        if not places:
            raise Declined(f"its provider has no table for {show_namespace(definition.namespace)}", NO_TABLE)
        for score in self._preferences(definition, guards, places):
            best = max(map(score, places))
            places[:] = [place for place in places if score(place) == best]
            if len(places) == 1:
                return places[0]
        raise Declined(f"it fits {' and '.join(map(str, places))}", AMBIGUOUS_TABLE)

    def _preferences(
        self, definition: Definition, guards: Guards, remaining: list[Place]
    ) -> Iterator[Callable[[Place], int]]:
        """What speaks for a table, from the weightiest on. The caller narrows `remaining` down after each."""
        signature, path = definition.signature, definition.path
        yield lambda place: _TOP_FOLDER.findall(place.path) == _TOP_FOLDER.findall(path)  # training has its own
        yield lambda place: signature[:2] in place.domains or _is_empty_under(place, guards)
        # A table under an #if of its own, such as the FP16 one, takes the kernels under that #if, and no others.
        common = shared_guards([place.table.guards for place in remaining])
        yield lambda place: implies(guards + common, place.table.guards)
        yield lambda place: not implies(common, place.table.guards) and implies(guards, place.table.guards)
        yield lambda place: bool(place.registrations)

        siblings = {(item.table, item.signature.types) for item in self._index.siblings(definition)}
        yield lambda place: place.table in dict(siblings)
        yield lambda place: (place.table, signature.types) in siblings
        yield lambda place: not set(place.names).isdisjoint(self._request.tables)
        yield lambda place: bool(self._neighbours([place], [path]))
        yield lambda place: len(set(folders_above(path)).intersection(folders_above(place.path)))
        near = (self._neighbours(remaining, self._files_in(folder)) for folder in folders_above(path))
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
        for paths in (self._files_in(dirname(definition.path)), self._defined_in):
            group = self._neighbours([place], paths)
            is_enough = len({item.path for item in group}) > 1  # one file's guard may be its own
            if is_enough and (guards := _agreed([item.surplus for item in group])):
                return guards
        return ()

    def _neighbours(self, places: list[Place], paths: Iterable[str]) -> list[_ListedOperator]:
        tables = {place.table for place in places}
        return [item for path in paths for item in self._neighbours_in(path) if item.table in tables]

    @remembered
    def _neighbours_in(self, path: str) -> list[_ListedOperator]:
        surpluses = by_key(
            ((item.signature.operator, item.table), beyond(item.guards, item.table.guards + guards_of(definitions)))
            for definitions in by_class(self._defined_in[path]).values()
            for item in self._index.entries(definitions[0])
            if can_hold(item.guards)
        )
        return [_ListedOperator(path, *key, shared_guards(stacks)) for key, stacks in surpluses.items()]

    def _files_in(self, folder: str) -> list[str]:
        return [path for path in self._defined_in if dirname(path) == folder]

    @cached_property
    def _defined_in(self) -> dict[str, list[Definition]]:
        """A kernel that has just gone still has its entry, and one with new guards shows nothing."""
        definitions = self._index.definitions.all + self._gone
        return by_key((item.path, item) for item in definitions if item.identifier not in self.reguarded)


def _agreed(votes: Sequence[Iterable[_Choice]]) -> tuple[_Choice, ...]:
    """What all of them have, or a clear majority."""
    least = min(len(votes), max(_CLEAR_MAJORITY * len(votes), _FEWEST_FOR_A_MAJORITY))
    numbers = Counter(choice for vote in votes for choice in vote)
    return tuple(choice for choice, number in numbers.items() if number >= least)


def _other_than(guards: Guards, unwanted: Container[str]) -> Guards:
    return tuple(guard for guard in guards if guard not in unwanted)


def _is_empty_under(place: Place, guards: Guards) -> bool:
    """A table without kernels shows what it is for by its #if alone."""
    return not place.registrations and bool(place.table.guards) and implies(guards, place.table.guards)


@dataclass
class GuardMeaning:
    """Whether a definition's guard means the same in its table's file."""

    includes: Includes

    def require_same(self, guards: Guards, path: str, place: Place) -> None:
        """Guards that stand in the file `path` must hold in the same builds there as in the table's file."""
        files = path, place.path
        for name in sorted(set(IDENTIFIER.findall(" ".join(guards)))) if path != place.path else ():
            here, there = (self._macros(file).get(name.encode()) for file in files)
            is_alike = here or self._outside_headers(path) == self._outside_headers(place.path)
            if here != there or not (is_alike or self._is_shared(name.encode(), place.path)):
                raise Declined(f"its #if tests {name}, which may not mean the same in {' and '.join(files)}")

    @remembered
    def _macros(self, path: str) -> dict[bytes, list[Macro]]:
        return self.includes.macros(path).by_name

    @remembered
    def _outside_headers(self, path: str) -> set[str]:
        """Those outside the tree. Of the C++ library's, only the ones that wrap C's define macros for programs."""
        spellings = {include.spelling for _, include in self.includes.walk([path]) if not include.headers}
        return {name for name in spellings if not name.isidentifier() or name.startswith(("c", "version"))}

    @remembered
    def _is_shared(self, name: bytes, path: str) -> bool:
        """Whether the compiler or the build sets it for every file, or the table's file tests it already."""
        tree, directives = self.includes.tree, self.includes.parse(path).text.directives
        is_tested = any(item.name in CONDITIONAL and word_offsets(item.body, name) for item in directives)
        if is_tested or _PREDEFINED.fullmatch(name):
            return True
        scripts = tree.files_with(tree.ending_in(BUILD_FILES), [name])
        return any(re.search(_SET_BY_BUILD % name, self.includes.text_of(file)) for file in scripts)
