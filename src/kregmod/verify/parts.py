"""The two sides of a comparison, one file on each, and the parts of it that a migration may change."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.includes import Include
from kregmod.cpp.outline import Namespace, show_namespace
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Directive, Span, Unreadable, blank, show
from kregmod.cpp.tokens import call_arguments, code_tokens, texts
from kregmod.kernels.chains import Chain, find_chains, unqualified, why_unclear
from kregmod.kernels.model import Entry, Kernel, Reference, Table
from kregmod.kernels.names.lookup import Lookup, Namespaces
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.helpers import LIBRARY, Item, closure, names_of, predicates_in, read_items
from kregmod.verify.results import CannotTell
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import HEADERS, Tree

_LIBRARY_HEADERS = frozenset({*LIBRARY, "stddef.h", "utility"})
_LARGEST = 20_000  # in bytes; it spares reading the headers that hold a provider's classes
_UNUSED = "a table that the file does not use"
_KEYWORD = b"static_assert"
_CALLED = re.compile(rb"(?<!std::)\b(?!static_assert\b|sizeof\b)(\w+)\s*(?:<[^<>()]*>\s*)?\(")  # `IsValid<3>(`


class Side:
    """One state of the tree. It reads each file once."""

    def __init__(self, tree: Tree, label: str) -> None:
        self.tree = tree
        self.read = tree.read
        self.label = label  # for messages, before "line 3"
        self.sources = Sources(tree)
        self.includes = self.sources.includes

    @remembered
    def version(self, path: str) -> Version:
        """A file that does not exist is an empty one. Raises `Unreadable`."""
        return Version(self, path, self.sources.read(path, self.read(path) or b""))

    @remembered
    def predicates(self, path: str) -> set[bytes]:
        return predicates_in(self.includes.text_of(path))


class Version:
    """One file on one side."""

    def __init__(self, side: Side, path: str, source: Source) -> None:
        self.side = side
        self.path = path
        self.source = source
        self.text = source.text
        self.is_header = path.endswith(HEADERS)
        self.surroundings = Surroundings(side.sources, path, source)
        self.macro_names = {macro.name for macro in source.macros.own}  # that the file itself defines or undefines

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    @cached_property
    def items(self) -> list[Item]:
        return read_items(self.source)

    @cached_property
    def namespaces(self) -> set[Namespace]:
        """Those that it opens, apart from anonymous ones."""
        return {namespace for namespace in Namespaces(self.source.outline.blocks).known if namespace[-1]}

    @cached_property
    def includes(self) -> list[Include]:
        return self.side.includes.among(self.text.directives, self.path)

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
        offset = include.directive.start
        return self.source.outline.block_at(offset).parent is None and self.source.outline.body_at(offset) is None

    def place(self, offset: int) -> str:
        return f"{self.side.label}line {self.text.position(offset)[0]}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")


def _helper_header(version: Version, include: Include, used: Collection[bytes]) -> Version | None:
    """The header, if it can do no more than fail to compile, where the includer's code has only the words `used`."""
    if len(include.headers) != 1 or not version.is_at_top_level(include):
        return None
    path = include.headers[0]
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(version.path), include.spelling))
    if path != beside and include.spelling != version.side.tree.include_spelling(path, version.path):
        return None  # a compiler may not find it
    if not _holds_only_helpers(version.side, path):
        return None
    header = version.side.version(path)
    above = version.included_above_header(header)
    for inner in header.includes:
        is_known = above.issuperset(inner.headers or [inner.spelling]) or _is_standard(inner)
        if not is_known or not header.is_at_top_level(inner):
            return None
    for name in names_of(header.items) | header.macro_names:
        others = set(version.surroundings.headers_naming(name)) - {path}
        # Two validators may share a name. A shared macro may be an include guard, which would hide one.
        if name in used or any(
            name in version.surroundings.macros or not _holds_only_helpers(version.side, o) for o in others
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
    if source.tables or source.unread or source.declarations or source.outline.doubtful_from < len(data):
        return False
    used = set(WORD.findall(header.text.code))
    for directive in header.text.directives:
        if directive.name in CONDITIONAL:
            used.update(WORD.findall(directive.body))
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

    span: Span
    guards: Guards
    owner: str  # the function that it stands in
    expression: bytes  # a table's name, or a class for the entry template
    tables: tuple[Table, ...] = ()  # several where each branch of an #if has its own

    @property
    def entries(self) -> list[Entry]:
        return [entry for table in self.tables for entry in table.entries]

    @property
    def kernels(self) -> list[object]:
        """What each entry names."""
        return [entry.kernel.key if entry.kernel else entry.kind for entry in self.entries]


UsagePair = tuple[Usage, Usage]  # before and after


def owner_name(source: Source, function: Function | None) -> str:
    if function is None:
        return "code outside functions"
    namespace = source.outline.namespace_at(function.item.start)
    prefix = f"{show_namespace(namespace)}::" if namespace else ""
    return prefix + show(function.full_name)


def _table_usages(source: Source) -> list[Usage]:
    found: dict[int, Usage] = {}
    for table in source.tables:
        uses = [use for use in source.uses(table).found if not use.asserted]
        for use in uses:
            alternatives = found[use.start].tables if use.start in found else ()
            span = Span(use.start, use.end)
            owner = owner_name(source, use.function)
            found[use.start] = Usage(
                span, source.guards_at(use.start), owner, use.qualifier + table.name, (*alternatives, table)
            )
        if not uses:
            end = table.end - 1
            found[end] = Usage(Span(end, end), table.guards, _UNUSED, table.name, (table,))
    return list(found.values())


def _single_usages(source: Source) -> Iterator[Usage]:
    """The code that names a kernel outside the tables: which class it finds depends on the declarations."""
    # A kernel class that is written out starts with the first argument of its macro, such as `kCpuProvider_`.
    prefixes = tuple({kernel.arguments.partition(b",")[0] + b"_" for kernel in kernels_in(source)})
    named = [(word.start(), b"", word[0]) for word in WORD.finditer(source.rest) if word[0].startswith(prefixes)]
    for item in source.references:
        if item.kernel and item.role == "use" and not is_specialization(source, item):
            named.append((item.start, item.keyword, class_name(item.kernel)))
    for offset, keyword, name in named:
        owner = f"{owner_name(source, source.function_at(offset))}, outside the tables,"
        expression = b"%b %b%b" % (keyword, source.text.qualifier_before(offset), name)
        yield Usage(Span(offset, offset), source.guards_at(offset), owner, expression)


def class_name(kernel: Kernel) -> bytes:
    return b"%b(%b)" % (kernel.macro, kernel.arguments)


def is_specialization(source: Source, reference: Reference) -> bool:
    """Whether the reference is the X of `template <> Info BuildKernelCreateInfo<X>()`."""
    if reference.local:
        return False
    head = source.text.code[source.outline.statement_start(reference.start) : reference.start]
    return re.fullmatch(rb"template\s*<\s*>[^()]*\b%b\s*<\s*" % source.template, head) is not None


def pair_usages(before: list[Usage], after: list[Usage]) -> list[UsagePair]:
    """By function and order. A function that has more or fewer uses than before is left out."""
    pairs: list[UsagePair] = []
    for owner in dict.fromkeys(usage.owner for usage in before):
        old, new = ([usage for usage in side if usage.owner == owner] for side in (before, after))
        pairs += zip(old, new, strict=True) if len(old) == len(new) else ()
    return pairs


def is_statement(source: Source, offset: int) -> bool:
    """Whether what starts here can go without giving an `if` or a loop another body."""
    if not source.outline.body_at(offset):
        return True
    return source.text.code.endswith((b";", b"{", b"}"), 0, source.text.previous_code(offset))


def _table_assertions(source: Source) -> list[Span]:
    uses = [use.start for table in source.tables for use in source.uses(table).found if use.asserted]
    return sorted({span for use in uses if (span := _assertion_around(source, use))})


def _assertion_around(source: Source, offset: int) -> Span | None:
    """With its semicolon; None unless it is a plain statement."""
    text = source.text
    start = text.code.rfind(_KEYWORD, 0, offset)
    if start < 0 or not is_statement(source, start):
        return None
    call = call_arguments(text.code, start + len(_KEYWORD))
    if call is None or text.directives_in(start, call.end):
        return None
    semicolon = text.next_code(call.end)
    return Span(start, semicolon + 1) if text.code.startswith(b";", semicolon) else None


class MigratedParts:
    """What a migration may change in one version of a file. The compiler judges each of these."""

    counterpart: MigratedParts  # the file on the other side; `FileComparison` sets it

    def __init__(self, version: Version, *, is_current: bool) -> None:
        self._is_current = is_current
        self.version = version
        self.source = source = version.source
        self._policies = set().union(*map(version.side.predicates, (version.path, *version.surroundings.headers)))
        usages = [*_table_usages(source), *_single_usages(source)] if source.tables else []
        self.usages = sorted(usages, key=lambda usage: usage.span)
        self.assertions = _table_assertions(source)
        self.validators = {name for span in self.assertions for name in _CALLED.findall(source.text.code, *span)}

    @cached_property
    def tests(self) -> list[Chain]:
        """Those outside the policies. One that is not understood is left out, and so has to stay token for token."""
        source = self.source
        bodies = set()
        for item in closure(self.version.items, self._policies):
            if item.is_function and source.config.type_lookup_name not in item.words:
                bodies.add(source.outline.body_at(item.span.end - 1))
        calls = {source.text.qualifier_before(at) + name for name in self._policies for at in source.mentions(name)}
        chains = [chain for chain in find_chains(source, calls) if source.outline.body_at(chain.start) not in bodies]
        return [
            run
            for chain in chains
            if not why_unclear(chain, source.text, self.version.surroundings.macros)
            for run in chain.runs()
        ]

    def written(self, test: Chain) -> list[bytes]:
        return texts(code_tokens(self.source.text, test.extent))

    @property
    def type_tests(self) -> object:
        """All that shows how it tests types, with each `ToType("float")` of the chains that are not understood."""
        look_ups = re.findall(rb'%b\s*\(\s*"([^"]*)"' % self.source.config.type_lookup_name, self.source.text.data)
        return list(map(self.written, self.tests)), look_ups, self.policy_code

    @cached_property
    def predicates(self) -> set[bytes]:
        """The policies that the file calls."""
        return {unqualified(name) for test in self.tests for name in test.predicates}

    @cached_property
    def own_helpers(self) -> list[Item]:
        """The helpers that only this version has."""
        wanted = self.validators | self.predicates | self.version.side.predicates(self.version.path)
        for item in self.version.items:
            if self.version.is_header and item.is_function and item.is_constant:
                wanted.add(item.name)
        known = _all_words(self.counterpart.source)
        candidates = closure(self.version.items, wanted - known)
        names = names_of(candidates) - known
        return [item for item in candidates if item.name in names or (item.is_assertion and item.words & names)]

    @cached_property
    def used_words(self) -> set[bytes]:
        """The words of the code that runs, and of the directives."""
        code = bytearray(self.source.rest)
        terms = [term.span for test in self.tests for term in test.terms]
        for span in (*self.assertions, *(item.span for item in self.own_helpers), *terms):
            blank(code, *span)
        for test in self.tests:
            code += b" " + self.source.syntax.text(test.terms[0].operand)
        for directive in self.source.text.directives:
            if directive.name != b"include":
                code += b" " + directive.body
        return set(WORD.findall(code))

    @cached_property
    def words_from_macros(self) -> set[bytes]:
        return self.version.surroundings.macros.words(self.used_words)

    @cached_property
    def policy_code(self) -> list[object]:
        """The policies that it names in any way, with the directives and namespaces around them."""
        foreign = (self._policies & self.used_words) - self.version.side.predicates(self.version.path)
        found: list[object] = []
        for file, items in self.helpers_for(self.predicates | foreign).items():
            found += [(directive.name, directive.body.split()) for directive in file.text.directives]
            for item in items:
                found.append(file.source.namespace_at(item.span.start))
                found += [(file.source.guards_at(token.offset), token.text) for token in item.tokens]
        return found

    @cached_property
    def _candidate_headers(self) -> dict[Directive, Version | None]:
        return {item.directive: _helper_header(self.version, item, self.used_words) for item in self.version.includes}

    @cached_property
    def helper_headers(self) -> dict[Directive, Version]:
        """The includes of headers that hold only helpers, in each version that includes them."""
        other = self.counterpart
        ordinary = {
            path
            for item in other.version.includes
            if not other._candidate_headers[item.directive]
            for path in item.headers
        }
        return {at: header for at, header in self._candidate_headers.items() if header and header.path not in ordinary}

    @cached_property
    def helper_header_paths(self) -> set[str]:
        return {header.path for header in self.helper_headers.values()}

    @cached_property
    def judged_includes(self) -> set[Directive]:
        """Those of helper headers, and those of the standard library that come or go with this version's helpers."""
        other = self.counterpart
        found = set(self.helper_headers)
        for spelling, guards in self._standard_includes.keys() - other._standard_includes.keys():
            if self._is_current or (self.own_helpers and not other._needs(spelling)):
                found.add(self._standard_includes[spelling, guards])
        return found

    @cached_property
    def _standard_includes(self) -> dict[tuple[str, Guards], Directive]:
        includes = filter(self.version.is_at_top_level, filter(_is_standard, self.version.includes))
        return {(item.spelling, self.source.guards_at(item.directive.start)): item.directive for item in includes}

    def _needs(self, header: str) -> bool:
        """Whether it has a type of that name and nothing to declare it. Nearly any header brings `std::string`."""
        use = re.search(rb"\bstd\s*::\s*%b\b" % header.encode(), self.source.text.code)
        return use is not None and header != "string" and header not in self.version.included_above(use.start())

    def changed_helpers(self) -> dict[Version, list[Item]]:
        """The helpers that the other side lacks, or has below other includes, by the file that has them."""
        found = {self.version: self.own_helpers}
        known = list(map(self.counterpart._in_its_place, self.counterpart.helper_headers.values()))
        for header in self.helper_headers.values():
            if self._in_its_place(header) not in known:
                found[header] = header.items
        return found

    def _in_its_place(self, header: Version) -> tuple[bytes, set[str]]:
        return header.text.data, self.version.included_above_header(header)

    def helpers_for(self, names: set[bytes]) -> dict[Version, list[Item]]:
        """The definitions that these names need, by the file that has them."""
        own = closure(self.version.items, names)
        found = {self.version: own} if own else {}
        wanted = names.union(*(item.words & self._policies for item in own))
        for name in sorted(wanted):
            for path in self.version.surroundings.headers_naming(name):
                header = self.version.side.version(path)
                if items := closure(header.items, wanted):
                    found[header] = items
        return found


def _all_words(source: Source) -> set[bytes]:
    return set(WORD.findall(b" ".join([source.rest, *(directive.body for directive in source.text.directives)])))
