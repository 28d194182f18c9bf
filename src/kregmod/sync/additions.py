"""Finds the table, the guards and the class name for a kernel that is to get an entry."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from kregmod.cpp.conditions import IDENTIFIER, Guards, beyond, can_hold, implies, shared_guards, spelled
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import WORD, show
from kregmod.kernels.comparison import guards_of
from kregmod.kernels.definitions.model import Definition, generated_from, granted_by_folder
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Kernel, Table, short_provider
from kregmod.kernels.names.lookup import shared_length
from kregmod.messages import Message
from kregmod.sync.changes import KernelChange, by_class
from kregmod.sync.steps import AMBIGUOUS_TABLE, NO_TABLE, NOT_SYNCED, Addition
from kregmod.workspace.tree import BUILD_FILES, SOURCES, folders_above

_CLEAR_MAJORITY = 0.75  # of the operators in a folder
_FEWEST_FOR_A_MAJORITY = 8  # operators; of fewer, all must agree
_FEWEST_FOR_A_FOLDER = 2  # files; one file's guard may be its own
_FEWEST_FOR_A_TABLE = 10  # entries
_PREDEFINED = re.compile(r"__(?!cpp_lib|GLIBC)\w+|_WIN\d+|_MSC_VER|_M_\w+|NDEBUG")
_SET_BY_BUILD = rb"[-/]D\s*%(name)b\b | (?i:definitions) [^)]* \b%(name)b\b"


class Declined(Exception):
    """The kernel gets no entry."""

    def __init__(self, message: Message, cause: str) -> None:
        super().__init__(message, cause)
        self.message = message
        self.cause = cause


class Additions:
    def __init__(self, index: Index, choice: TableChoice, build_guards: BuildGuards) -> None:
        self._index = index
        self._choice = choice
        self._build_guards = build_guards
        self._meaning = GuardMeaning(index)

    def fresh(self, definitions: list[Definition]) -> Addition:
        """For a kernel that takes no other's place."""
        definition = definitions[0]
        guards = guards_of(definitions)
        self._rule_out_hidden_entries(definition)
        for place, entry in self._index.commented(definition):
            if definition.namespace in place.namespaces:
                return self._with_build_guards(place, definition, guards)._replace(commented=entry)
        uses = self._index.operator_uses(definition)
        if uses and not self._index.siblings(definition):
            cause = f"code registers the operator's other kernels, at {uses[0].path}:{uses[0].position[0]}"
            raise Declined(NOT_SYNCED, cause)
        return self._with_build_guards(self._table(definition, guards), definition, guards)

    def _with_build_guards(self, place: Place, definition: Definition, guards: Guards) -> Addition:
        relative = self._generated_relative(place, definition)
        if relative and can_hold(relative):
            return self._addition(place, definition, relative, known=relative)
        build_guards = self._build_guards.guards(definition, place)
        if not can_hold(build_guards + guards):
            build_guards = ()
        return self._addition(place, definition, build_guards + guards, known=build_guards)

    def _generated_relative(self, place: Place, definition: Definition) -> Guards:
        """For a kernel that the build generates, the guards of its entry for another opset say more than its own."""
        is_generated = bool(generated_from(definition.signature.provider))
        if not is_generated or definition in self._index.definitions.of_file(definition.path).definitions:
            return ()
        for item in self._index.siblings(definition):
            if item.table is place.table and item.signature.types == definition.signature.types:
                return item.entry.guards
        return ()

    def successor(self, entry: Registration, before: list[Definition], after: list[Definition]) -> Addition:
        """For a kernel that takes the place of `entry`. Guards that the entry has of its own accord stay."""
        definition = after[0]
        place = self._index.places[entry.table]
        if not can_hold(entry.entry.guards):  # switched off on purpose, as by `#if 0`
            own = entry.entry.guards[len(place.table.guards) :]
            return Addition(place, definition, self._kernel(place, definition), own)
        old = guards_of(before) if before else ()
        new = guards_of(after)
        dropped = beyond(old, new)
        guards = _without(entry.entry.guards, dropped, old) + beyond(new, _other_than(old, dropped))
        is_in_reach = definition.namespace in place.namespaces and can_hold(guards + place.table.guards)
        if not is_in_reach or _without(place.table.guards, dropped, old) != place.table.guards:
            place = self._table(definition, guards)
        return self._addition(place, definition, guards, known=entry.entry.guards)

    def _rule_out_hidden_entries(self, definition: Definition) -> None:
        provider, _, operator = definition.signature[:3]
        has_siblings = bool(self._index.siblings(definition))
        unread = self._index.unread_for(provider, operator if has_siblings else "")
        unread += [
            item.path for item in self._index.calls.unread if item.operators and item.may_register(provider, operator)
        ]
        if unread:
            cause = f"its entry, its table or a rival may be in {unread[0]}, which was not understood"
            raise Declined(NOT_SYNCED, cause)
        for place in self._index.tables_for(provider):
            for entry in place.unknown:
                if operator.encode() in WORD.findall(entry.spelling):
                    cause = f"`{show(entry.spelling)}` in {place} is not understood, and may register it"
                    raise Declined(NOT_SYNCED, cause)

    def _table(self, definition: Definition, guards: Guards) -> Place:
        places = self._choice.candidates(definition, guards)
        if len(places) == 1:
            return places[0]
        if places:
            raise Declined(AMBIGUOUS_TABLE, f"it fits {' and '.join(map(str, places))}")
        namespace = show(b"::".join(definition.namespace)) or "the global namespace"
        provider = short_provider(definition.signature.provider) or "its provider"
        raise Declined(NO_TABLE, f"it is defined in {namespace}, where {provider} has no table for it")

    def _addition(self, place: Place, definition: Definition, guards: Guards, known: Guards = ()) -> Addition:
        if not can_hold(guards + place.table.guards):
            raise Declined(NOT_SYNCED, f"it is defined under `{spelled(guards)}`, where {place} is off")
        granted = _other_than(granted_by_folder(place.path), known)
        guards = _other_than(beyond(guards, place.table.guards), granted)
        if cause := self._meaning.difference(beyond(guards, known), definition.path, place):
            raise Declined(NOT_SYNCED, cause)
        return Addition(place, definition, self._kernel(place, definition), guards)

    def _kernel(self, place: Place, definition: Definition) -> Kernel:
        """A plugin's macros close every range, but its table writes a single opset without the end."""
        signature = definition.signature
        options = [definition.kernel]
        only_opset = signature.since if signature.since == signature.until else None
        if only_opset is not None and b"VERSIONED_" in definition.kernel.macro:
            arguments = definition.kernel.arguments.split(b",")
            arguments.remove(b"%d" % only_opset)
            macro = definition.kernel.macro.replace(b"VERSIONED_", b"")
            shorter = place.source.macros.kernel(macro, b",".join(arguments), place.table.start)
            if shorter:
                options.insert(0, shorter[1])
        for kernel in options:
            if self._index.names(kernel, place.path, definition):
                return kernel
        raise Declined(NOT_SYNCED, f"the macros of {place.path} would give its class another name")


def _without(guards: Guards, dropped: Guards, old: Guards) -> Guards:
    """Less those that only repeated a guard which the definition has lost."""
    if not dropped:
        return guards
    rest = _other_than(old, dropped)
    kept = []
    for guard in guards:
        if implies(rest, (guard,)) or not implies(old, (guard,)):
            kept.append(guard)
    return tuple(kept)


def _other_than(guards: Guards, unwanted: Guards) -> Guards:
    return tuple(guard for guard in guards if guard not in unwanted)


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


class _Listed(NamedTuple):
    """A kernel that has an entry."""

    operator: str
    guards: Guards  # of the entry
    surplus: Guards  # those of them that neither its table nor its definition has


class BuildGuards:
    """The guards that entries need although their definitions have none, because the build leaves whole files out.

    Nearly all of CUDA's table is under `#ifndef USE_CUDA_MINIMAL`. An entry outside that block would not link there.
    """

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
                return (
                    f"its #if tests {name}, which may come from a header that only one of {path} and {place.path} has"
                )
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
