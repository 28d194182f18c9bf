"""The two sides of a comparison, one file on each, and the parts of it that a migration may change."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.includes import Include
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import CONDITIONAL, WORD, Directive, Span, Unreadable, blanked, show
from kregmod.cpp.tokens import call_arguments, code_tokens, texts
from kregmod.kernels.chains import Chain, find_chains, unqualified, why_unclear
from kregmod.kernels.model import Entry, Kernel, Reference, Table
from kregmod.kernels.names.lookup import Declared, Lookup, Namespaces
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.helpers import LIBRARY, Item, names_of, needed_for, predicates_in, read_items
from kregmod.verify.results import CannotTell
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS, Tree, folder_of

_LIBRARY_HEADERS = frozenset({*LIBRARY, "stddef.h", "utility"})
_LARGEST = 20_000  # in bytes; it spares reading the headers that hold a provider's classes
_UNUSED = "a table that the file does not use"
_CALLED = re.compile(rb"(?<!std::)\b(?!static_assert\b|sizeof\b)(\w+)\s*(?:<[^<>()]*>\s*)?\(")  # `IsValid<3>(`


Helpers = dict["Version", list[Item]]  # by the file that has them


class Side(Sources):
    """One state of the tree. It reads each file once."""

    other: Side

    def __init__(self, tree: Tree, base: Side | None = None) -> None:
        """The current side is given the base, and each becomes the `other` of the other."""
        super().__init__(tree)
        self.is_current = base is not None
        if base:
            self.other, base.other = base, self

    def data(self, path: str) -> bytes:
        """A file that does not exist is an empty one."""
        return self.tree.read(path) or b""

    @remembered
    def version(self, path: str) -> Version:
        """Raises `Unreadable`."""
        return Version(self, path)

    @remembered
    def predicates(self, path: str) -> set[bytes]:
        return predicates_in(self.includes.text_of(path))

    def may_test_a_type(self, path: str) -> bool:
        data = self.data(path)
        names = {self.tree.config.type_lookup_name}.union(*map(self.predicates, self.includes.below(path)))
        return any(name in data for name in names)


class Version:
    """One file on one side, and what a migration may change in it. The compiler judges each of those parts."""

    def __init__(self, side: Side, path: str) -> None:
        self.side = side
        self.path = path
        self.source = source = side.read(path, side.data(path))
        self.text = source.text
        self.is_header = path.endswith(HEADERS)
        self.has_tables = bool(source.tables or source.unread)
        self.entries = source.entries
        self.includes = side.includes.among(source.text.directives, path)
        self.surroundings = Surroundings(side, path, source)
        self.macro_names = {macro.name for macro in source.macros.own}  # that the file itself defines or undefines
        self.assertions = list(_table_assertions(source))
        self.validators = {name for span in self.assertions for name in _CALLED.findall(source.text.code, *span)}

    @property
    def counterpart(self) -> Version:
        return self.side.other.version(self.path)

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    def declared(self, kernel: Kernel) -> list[Declared]:
        return self.lookup.declared.get(kernel.key, [])

    @cached_property
    def items(self) -> list[Item]:
        return read_items(self.source)

    @cached_property
    def namespaces(self) -> set[Namespace]:
        """Those that it opens, apart from anonymous ones."""
        return {namespace for namespace in Namespaces(self.source.outline.blocks).known if namespace[-1]}

    @cached_property
    def unit(self) -> list[str]:
        """The other files that may be compiled together with it."""
        return sorted({*self.surroundings.headers, *self.side.includes.companions(self.path)})

    @cached_property
    def unit_macros(self) -> dict[bytes, str]:
        """The macros of those files, and who defines each."""
        skim = self.side.includes.skim
        return {macro.name: path for path in self.unit for macro in skim(path).macros if macro.body is not None}

    def included_above(self, offset: int) -> set[str]:
        """The paths and spellings of what it includes above a place, in each build that has that place."""
        includes, guards_at = self.side.includes, self.source.guards_at
        found = set()
        for include in self.includes:
            if include.directive.start < offset and covers(guards_at(include.directive.start), guards_at(offset)):
                found.add(include.spelling)
                for path in includes.closure(include.headers) - {self.path}:
                    found.update([path], (inner.spelling for inner in includes.skim(path).includes))
        return found

    def included_above_header(self, header: Version) -> set[str]:
        """The same, above every #include of a header."""
        places = [include.directive.start for include in self.includes if header.path in include.headers]
        return set.intersection(*map(self.included_above, places)) if places else set()

    def is_at_top_level(self, include: Include) -> bool:
        outline, offset = self.source.outline, include.directive.start
        return not outline.block_at(offset).parent and not outline.body_at(offset)

    def place(self, offset: int) -> str:
        label = "" if self.side.is_current else "in the base, "
        return f"{label}line {self.text.line(offset)}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")

    @cached_property
    def usages(self) -> list[Usage]:
        """By function and order."""
        found = [*_table_usages(self), *_single_usages(self)] if self.source.tables else []
        return sorted(found, key=attrgetter("owner", "span"))

    @cached_property
    def paired_usages(self) -> list[Usage]:
        """Each matches the counterpart's of that number. A function with more or fewer uses than there is left out."""
        own, others = (Counter(usage.owner for usage in version.usages) for version in (self, self.counterpart))
        return [usage for usage in self.usages if own[usage.owner] == others[usage.owner]]

    @cached_property
    def _policies(self) -> set[bytes]:
        return set().union(*map(self.side.predicates, (self.path, *self.surroundings.headers)))

    @cached_property
    def tests(self) -> list[Chain]:
        """Those outside the policies. One that is not understood is left out, and so has to stay token for token."""
        source, body_at = self.source, self.source.outline.body_at
        # A function that looks types up in either version holds a test, however much it is like a policy.
        lookup = source.config.type_lookup_name
        testing = {item.name for item in self.items + self.counterpart.items if lookup in item.words}
        helpers = needed_for(self.items, self._policies)
        bodies = {body_at(item.span.end - 1) for item in helpers if item.is_function and item.name not in testing}
        calls = {self.text.qualifier_before(at) + name for name in self._policies for at in source.mentions(name)}
        return [
            run
            for chain in find_chains(source, calls)
            if body_at(chain.start) not in bodies and not why_unclear(chain, self.text, self.surroundings.macros)
            for run in chain.runs()
        ]

    def _written(self, test: Chain) -> list[bytes]:
        return texts(code_tokens(self.text, test.extent))

    @cached_property
    def changed_tests(self) -> list[Chain]:
        """Those that ask in another way, or whose policy changed. The other code tells whether they correspond."""
        other = self.counterpart
        if [test.operand for test in self.tests] != [test.operand for test in other.tests]:
            return []
        return [
            own
            for own, twin in zip(self.tests, other.tests, strict=True)
            if self._written(own) != other._written(twin)
            or (own.predicates + twin.predicates and self._policy_code != other._policy_code)
        ]

    @property
    def type_tests(self) -> object:
        """All that shows how it tests types, with each `ToType("float")` of the chains that are not understood."""
        look_ups = re.findall(rb'%b\s*\(\s*"([^"]*)"' % self.source.config.type_lookup_name, self.text.data)
        return list(map(self._written, self.tests)), look_ups, self._policy_code

    @cached_property
    def predicates(self) -> set[bytes]:
        """The policies that the file calls."""
        return {unqualified(name) for test in self.tests for name in test.predicates}

    @cached_property
    def own_helpers(self) -> list[Item]:
        """The helpers that only this version has."""
        wanted = self.validators | self.predicates | self.side.predicates(self.path)
        wanted |= {item.name for item in self.items if self.is_header and item.is_function and item.is_constant}
        other = self.counterpart
        known = _words_in(other.source.rest, *(directive.body for directive in other.text.directives))
        candidates = needed_for(self.items, wanted - known)
        names = names_of(candidates) - known
        return [item for item in candidates if item.name in names or (item.is_assertion and item.words & names)]

    @cached_property
    def used_words(self) -> set[bytes]:
        """The words of the code that runs, and of the directives."""
        terms = [term.span for test in self.tests for term in test.terms]
        return _words_in(
            blanked(self.source.rest, self.assertions + [item.span for item in self.own_helpers] + terms),
            *(self.source.syntax.text(test.terms[0].operand) for test in self.tests),
            *(directive.body for directive in self.text.directives if directive.name != b"include"),
        )

    @cached_property
    def _policy_code(self) -> list[object]:
        """The policies that it names in any way, with the directives and namespaces around them."""
        foreign = (self._policies & self.used_words) - self.side.predicates(self.path)
        found: list[object] = []
        for file, items in self.helpers_for(self.predicates | foreign).items():
            found += [(directive.name, directive.body.split()) for directive in file.text.directives]
            for item in items:
                found.append(file.source.namespace_at(item.span.start))
                found += [(file.source.guards_at(token.offset), token.text) for token in item.tokens]
        return found

    @cached_property
    def _candidate_headers(self) -> dict[Directive, Version | None]:
        return {include.directive: _helper_header(self, include) for include in self.includes}

    @cached_property
    def helper_headers(self) -> dict[Directive, Version]:
        """The includes of headers that hold only helpers, in each version that includes them."""
        other = self.counterpart
        ordinary = {
            path for item in other.includes if not other._candidate_headers[item.directive] for path in item.headers
        }
        return {at: header for at, header in self._candidate_headers.items() if header and header.path not in ordinary}

    @cached_property
    def helper_paths(self) -> set[str]:
        return {header.path for header in self.helper_headers.values()}

    @cached_property
    def judged_includes(self) -> set[Directive]:
        """Those of helper headers, and those of the standard library that come or go with this version's helpers."""
        other = self.counterpart
        return set(self.helper_headers) | {
            directive
            for (spelling, guards), directive in self._standard_includes().items()
            if (spelling, guards) not in other._standard_includes()
            and (self.side.is_current or (self.own_helpers and not other._needs(spelling)))
        }

    def _standard_includes(self) -> dict[tuple[str, Guards], Directive]:
        includes = filter(self.is_at_top_level, filter(_is_standard, self.includes))
        return {(spelling, self.source.guards_at(directive.start)): directive for directive, spelling, _ in includes}

    def _needs(self, header: str) -> bool:
        """Whether it has a type of that name and nothing to declare it. Nearly any header brings `std::string`."""
        use = re.search(rb"\bstd\s*::\s*%b\b" % header.encode(), self.text.code)
        return use is not None and header != "string" and header not in self.included_above(use.start())

    @cached_property
    def changed_helpers(self) -> Helpers:
        """The helpers that the other side lacks, or has below other includes."""
        known = self.counterpart._headers_in_place().values()
        changed = {header: header.items for header, place in self._headers_in_place().items() if place not in known}
        return {self: self.own_helpers} | changed

    def _headers_in_place(self) -> dict[Version, object]:
        return {
            header: (header.text.data, self.included_above_header(header)) for header in self.helper_headers.values()
        }

    def helpers_for(self, names: set[bytes]) -> Helpers:
        """The definitions that these names need."""
        own = needed_for(self.items, names)
        found = {self: own} if own else {}
        wanted = names.union(*(item.words & self._policies for item in own))
        for name in sorted(wanted):
            for path in self.surroundings.headers_naming(name):
                header = self.side.version(path)
                if items := needed_for(header.items, wanted):
                    found[header] = items
        return found


def _helper_header(version: Version, include: Include) -> Version | None:
    """The header, if it can do no more than fail to compile."""
    if len(include.headers) != 1 or not version.is_at_top_level(include):
        return None
    side, surroundings = version.side, version.surroundings
    path = include.headers[0]
    beside = posixpath.normpath(folder_of(version.path) + include.spelling)
    if path != beside and include.spelling != side.tree.include_spelling(path, version.path):
        return None  # a compiler may not find it
    if not _holds_only_helpers(side, path):
        return None
    header = side.version(path)
    above = version.included_above_header(header)
    for inner in header.includes:
        is_known = above.issuperset(inner.headers or [inner.spelling]) or _is_standard(inner)
        if not is_known or not header.is_at_top_level(inner):
            return None
    for name in names_of(header.items) | header.macro_names:
        others = set(surroundings.headers_naming(name)) - {path}
        # Two validators may share a name. A shared macro may be an include guard, which would hide one.
        if name in version.used_words or any(
            name in surroundings.macros or not _holds_only_helpers(side, other) for other in others
        ):
            return None
    return header


def _holds_only_helpers(side: Side, path: str) -> bool:
    data = side.includes.text_of(path)
    if len(data) > _LARGEST or b"conste" not in data or not side.includes.is_guarded(path):
        return False
    try:
        header = side.version(path)
    except Unreadable:
        return False
    source = header.source
    if header.has_tables or source.declarations or source.outline.doubtful_from < len(data):
        return False
    used = _words_in(header.text.code)
    for directive in header.text.directives:
        if directive.name in CONDITIONAL:
            used |= _words_in(directive.body)
        elif directive.name not in (b"include", b"define", b"undef") and directive.body.strip() != b"once":
            return False
    # A macro that the header has no use for is meant for other code.
    own = {macro.name for macro in source.macros.own if macro.body is not None and macro.name.isupper()}
    if not header.macro_names <= own & (used | header.surroundings.macros.words(used)) - {b"NDEBUG"}:
        return False
    return bool(header.items) and all(item.name or item.is_assertion for item in header.items)


def _is_standard(include: Include) -> bool:
    return not include.headers and include.spelling in _LIBRARY_HEADERS


class Usage(NamedTuple):
    """A place where code names a table, or a kernel outside the tables. A table that none names has one at its end."""

    version: Version
    span: Span
    owner: str  # the function that it stands in
    expression: bytes  # a table's name, or a class for the entry template
    tables: tuple[Table, ...] = ()  # several where each branch of an #if has its own

    @property
    def guards(self) -> Guards:
        return self.version.source.guards_at(self.span.start)

    @property
    def entries(self) -> list[Entry]:
        return [entry for table in self.tables for entry in table.entries]

    @property
    def kernels(self) -> list[object]:
        """What each entry names."""
        return [entry.kernel.key if entry.kernel else entry.kind for entry in self.entries]


def _owner_name(source: Source, function: Function | None) -> str:
    if function is None:
        return "code outside functions"
    namespace = source.namespace_at(function.item.start)
    return f"{show_namespace(namespace)}::{show(function.full_name)}" if namespace else show(function.full_name)


def _table_usages(version: Version) -> Iterable[Usage]:
    source = version.source
    found: dict[int, Usage] = {}
    for table in source.tables:
        uses = [use for use in source.uses(table).found if not use.asserted]
        for start, end, qualifier, function, _ in uses:
            tables = (*found[start].tables, table) if start in found else (table,)
            found[start] = Usage(
                version, Span(start, end), _owner_name(source, function), qualifier + table.name, tables
            )
        if not uses:
            end = table.end - 1
            found[end] = Usage(version, Span(end, end), _UNUSED, table.name, (table,))
    return found.values()


def _single_usages(version: Version) -> Iterator[Usage]:
    """The code that names a kernel outside the tables: which class it finds depends on the declarations."""
    source = version.source
    # A kernel class that is written out starts with the first argument of its macro, such as `kCpuProvider_`.
    prefixes = tuple({kernel.arguments.partition(b",")[0] + b"_" for kernel in kernels_in(source)})
    named = [(word.start(), b"", word[0]) for word in WORD.finditer(source.rest) if word[0].startswith(prefixes)]
    for item in source.references:
        if item.kernel and item.role == "use" and not is_specialization(source, item):
            named.append((item.start, item.keyword, class_name(item.kernel)))
    for offset, keyword, name in named:
        owner = f"{_owner_name(source, source.function_at(offset))}, outside the tables,"
        expression = b"%b %b%b" % (keyword, source.text.qualifier_before(offset), name)
        yield Usage(version, Span(offset, offset), owner, expression)


def class_name(kernel: Kernel) -> bytes:
    return b"%b(%b)" % (kernel.macro, kernel.arguments)


def is_specialization(source: Source, reference: Reference) -> bool:
    """Whether the reference is the X of `template <> Info BuildKernelCreateInfo<X>()`."""
    if reference.local:
        return False
    head = source.text.code[source.outline.statement_start(reference.start) : reference.start]
    return re.fullmatch(rb"template\s*<\s*>[^()]*\b%b\s*<\s*" % source.template, head) is not None


def is_statement(source: Source, offset: int) -> bool:
    """Whether what starts here can go without giving an `if` or a loop another body."""
    return not source.outline.body_at(offset) or source.text.comes_after(offset)


def _table_assertions(source: Source) -> Iterator[Span]:
    """Those that are plain statements, with their semicolons."""
    text = source.text
    uses = [use.start for table in source.tables for use in source.uses(table).found if use.asserted]
    for start in sorted({text.code.rfind(b"static_assert", 0, use) for use in uses} - {-1}):
        if call := call_arguments(text.code, start + len(b"static_assert")):
            end = text.next_code(call.end) + 1
            if is_statement(source, start) and text.code.endswith(b";", 0, end) and not text.directives_in(start, end):
                yield Span(start, end)


def _words_in(*pieces: bytes) -> set[bytes]:
    return set(WORD.findall(b" ".join(pieces)))
