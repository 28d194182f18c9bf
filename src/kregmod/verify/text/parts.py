"""The parts of one version of a file that a migration may change. The compiler judges each of them."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.includes import Include
from kregmod.cpp.outline import show_namespace
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import WORD, Directive, Span, Unreadable, blank, show
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.chains import Chain, find_chains, unqualified, why_unclear
from kregmod.kernels.model import Kernel, Reference, Table, Use
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.text.versions import Item, Version, closure, names_of

GSL_HEADERS = ("gsl/gsl", "gsl/span")
LIBRARY_HEADERS = frozenset(
    {
        *("algorithm", "array", "cstddef", "cstdint", "iterator", "span", "stddef.h", "string", "string_view"),
        *("type_traits", "utility", *GSL_HEADERS),
    }
)
_LARGEST = 20_000  # in bytes; it spares reading the headers that hold a provider's classes
_UNUSED = "a table that the file does not use"
_KEYWORD = b"static_assert"
_CALLED = re.compile(rb"(std::)?\b(\w+)\s*(?:<[^<>()]*>\s*)?\(")  # `IsValid<3>(`


def is_at_top_level(version: Version, include: Include) -> bool:
    outline = version.source.outline
    offset = include.directive.start
    return outline.block_at(offset).parent is None and outline.body_at(offset) is None


def check_header(version: Version, include: Include, used: Collection[bytes]) -> Version | None:
    """The header, if it can do no more than fail to compile, where the includer's code has only the words `used`."""
    if len(include.headers) != 1 or not is_at_top_level(version, include):
        return None
    path = include.headers[0]
    data = version.side.includes.text_of(path)
    if len(data) > _LARGEST or b"conste" not in data or not _is_spelled_right(version, include):
        return None
    try:
        header = version.side.version(path)
    except Unreadable:
        return None
    if not _holds_only_helpers(header) or not _brings_nothing_new(header, version):
        return None
    for name in header.helper_names | header.macro_names:
        if name in used:
            return None
        for other in version.headers_naming(name):
            if other != path and not _is_another_check_header(version, other, name):
                return None
    return header


def _is_another_check_header(version: Version, path: str, name: bytes) -> bool:
    """Two validators may share a name. A shared macro may be an include guard, which would hide one."""
    try:
        return name not in version.macros and _holds_only_helpers(version.side.version(path))
    except Unreadable:
        return False


def _is_spelled_right(version: Version, include: Include) -> bool:
    """Whether a compiler finds the header too: beside the file, or below an include root."""
    path = include.headers[0]
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(version.path), include.spelling))
    return path == beside or include.spelling == version.side.tree.include_spelling(path, version.path)


def _holds_only_helpers(header: Version) -> bool:
    source = header.source
    if source.tables or source.unread or source.declarations or source.outline.doubtful_from < len(source.text.data):
        return False
    for directive in header.text.directives:
        is_once = directive.name == b"pragma" and directive.body.strip() == b"once"
        if not is_once and directive.name not in (*CONDITIONAL, b"include", b"define", b"undef"):
            return False
    for item in header.items:
        if not item.is_helper and not item.is_assertion:
            return False
    return bool(header.items) and _keeps_its_macros_to_itself(header)


def _keeps_its_macros_to_itself(header: Version) -> bool:
    """A macro that the header has no use for is meant for other code."""
    used = set(WORD.findall(header.text.code))
    for directive in header.text.directives:
        if directive.name in CONDITIONAL:
            used.update(WORD.findall(directive.body))
    used |= header.macros.words(used)
    defined = set()
    for macro in header.source.macros.own:
        if macro.body is not None:
            defined.add(macro.name)
    names = header.macro_names
    return names <= used & defined and b"NDEBUG" not in names and all(map(bytes.isupper, names))


def _brings_nothing_new(header: Version, includer: Version) -> bool:
    """Whether it includes only the standard library, and what the includer has above it anyway."""
    above = _headers_above(header, includer)
    for include in header.includes:
        known = _is_of_a_library(include) or (include.headers and above.issuperset(include.headers))
        if not known or not is_at_top_level(header, include):
            return False
    return True


def _headers_above(header: Version, includer: Version) -> set[str]:
    """Those that the includer has above the header, in each build that has the header."""
    guards_at = includer.source.guards_at
    includes = includer.side.includes
    places = []
    for include in includer.includes:
        if header.path in include.headers:
            places.append(guards_at(include.directive.start))
    above: set[str] = set()
    for include in includer.includes:
        if header.path in include.headers:
            break
        guards = guards_at(include.directive.start)
        if all(covers(guards, place) for place in places):
            above |= includes.closure(include.headers)
    return above


def helper_headers(version: Version, used: Collection[bytes]) -> dict[Directive, Version]:
    """The includes of headers that hold only validators and policies, if the file's code has only the words `used`."""
    found = {}
    for include in version.includes:
        if header := check_header(version, include, used):
            found[include.directive] = header
    return found


def library_includes(version: Version) -> dict[Directive, str]:
    found = {}
    for include in version.includes:
        if _is_of_a_library(include) and is_at_top_level(version, include):
            found[include.directive] = include.spelling
    return found


def table_macros(version: Version, last_include: int) -> set[bytes]:
    """The macros that serve only tables and declarations. One above an #include may be meant for that."""
    source = version.source
    if version.is_header or not source.tables:
        return set()
    names = version.macro_names & source.macros.naming
    for macro in source.macros.own:
        if macro.span.start < last_include:
            names.discard(macro.name)
    used = set(WORD.findall(source.rest))
    for directive in source.text.directives:
        if directive.name not in (b"define", b"undef"):
            used.update(WORD.findall(directive.body))
    return names - used - version.macros.words(used)


def _is_of_a_library(include: Include) -> bool:
    """A tree may have its own copy of GSL."""
    return include.spelling in (GSL_HEADERS if include.headers else LIBRARY_HEADERS)


class Usage(NamedTuple):
    span: Span
    guards: Guards
    owner: str  # the function that it stands in
    expression: bytes  # a table's name, or a class for the entry template
    tables: tuple[Table, ...] = ()  # several where each branch of an #if has its own

    @property
    def is_use(self) -> bool:
        return bool(self.tables) and self.span.start < self.span.end


class UsagePair(NamedTuple):
    before: Usage | None
    after: Usage | None


def owner_name(source: Source, function: Function | None) -> str:
    if function is None:
        return "code outside functions"
    namespace = source.outline.namespace_at(function.item.start)
    prefix = f"{show_namespace(namespace)}::" if namespace else ""
    return prefix + show(function.full_name)


def class_name(kernel: Kernel) -> bytes:
    return b"%b(%b)" % (kernel.macro, kernel.arguments)


def is_specialization(source: Source, reference: Reference) -> bool:
    """Whether the reference is the X of `template <> Info BuildKernelCreateInfo<X>()`."""
    if reference.local:
        return False
    head = source.text.code[source.outline.statement_start(reference.start) : reference.start]
    return re.fullmatch(rb"template\s*<\s*>[^()]*\b%b\s*<\s*" % source.template, head) is not None


def read_usages(source: Source) -> list[Usage]:
    return sorted([*_table_usages(source), *_single_usages(source)], key=lambda usage: usage.span)


def _table_usages(source: Source) -> list[Usage]:
    guards_at = source.preprocessor.guards_at
    found: dict[int, Usage] = {}
    for table in source.tables:
        uses = _uses_at_run_time(source, table)
        for use in uses:
            alternatives = found[use.start].tables if use.start in found else ()
            span = Span(use.start, use.end)
            owner = owner_name(source, use.function)
            found[use.start] = Usage(
                span, guards_at(use.start), owner, use.qualifier + table.name, (*alternatives, table)
            )
        if not uses:
            end = table.end - 1
            found[end] = Usage(Span(end, end), table.guards, _UNUSED, table.name, (table,))
    return list(found.values())


def _uses_at_run_time(source: Source, table: Table) -> list[Use]:
    found = []
    for use in source.uses(table).found:
        if not use.asserted:
            found.append(use)
    return found


def _single_usages(source: Source) -> list[Usage]:
    """The code that names a kernel outside the tables: which class it finds depends on the declarations."""
    named: list[tuple[int, bytes]] = []
    for reference in source.references:
        if reference.kernel and reference.role == "use" and not is_specialization(source, reference):
            qualifier = source.text.qualifier_before(reference.start)
            named.append((reference.start, b"%b %b%b" % (reference.keyword, qualifier, class_name(reference.kernel))))
    prefixes = _pasted_prefixes(source)
    for word in WORD.finditer(source.rest):
        if word[0].startswith(prefixes):
            named.append((word.start(), source.text.qualifier_before(word.start()) + word[0]))
    usages = []
    for offset, expression in named:
        owner = f"{owner_name(source, source.function_at(offset))}, outside the tables,"
        usages.append(Usage(Span(offset, offset), source.preprocessor.guards_at(offset), owner, expression))
    return usages


def _pasted_prefixes(source: Source) -> tuple[bytes, ...]:
    """A kernel class that is written out starts with the first argument of its macro, such as `kCpuProvider_`."""
    prefixes = set()
    for kernel in kernels_in(source):
        provider, _, _ = kernel.arguments.partition(b",")
        prefixes.add(provider + b"_")
    return tuple(prefixes)


def pair_usages(before: list[Usage], after: list[Usage]) -> list[UsagePair]:
    """By function and order. A function that has more or fewer uses than before is left out."""
    old, new = _by_owner(before), _by_owner(after)
    gone = _owners_only_in(old, new)
    added = _owners_only_in(new, old)
    if len(gone) == len(added):  # renamed, which the comparison of the other code reports
        for was, now in zip(gone, added, strict=True):
            new[was] = new.pop(now)
    pairs: list[UsagePair] = []
    for owner in {**old, **new}:
        if len(old[owner]) == len(new[owner]):
            pairs += map(UsagePair, old[owner], new[owner])
        elif owner != _UNUSED and not (old[owner] and new[owner]):
            pairs += _without_counterparts(old[owner], new[owner])
    return pairs


def _owners_only_in(one: dict[str, list[Usage]], other: dict[str, list[Usage]]) -> list[str]:
    found = []
    for owner in one:
        if owner not in other and owner != _UNUSED:
            found.append(owner)
    return found


def _without_counterparts(old: list[Usage], new: list[Usage]) -> list[UsagePair]:
    """Each use of a table is compared with nothing, which shows what is lost or gained."""
    pairs = []
    for usage in old:
        if usage.tables:
            pairs.append(UsagePair(usage, None))
    for usage in new:
        if usage.tables:
            pairs.append(UsagePair(None, usage))
    return pairs


def _by_owner(usages: list[Usage]) -> dict[str, list[Usage]]:
    found = defaultdict(list)
    for usage in usages:
        found[usage.owner].append(usage)
    return found


def is_statement(source: Source, offset: int) -> bool:
    """Whether what starts here can go without giving an `if` or a loop another body."""
    if not source.outline.body_at(offset):
        return True
    return source.text.code.endswith((b";", b"{", b"}"), 0, source.text.previous_code(offset))


def table_assertions(source: Source) -> list[Span]:
    found = set()
    for table in source.tables:
        for use in source.uses(table).found:
            assertion = _assertion_around(source, use.start) if use.asserted else None
            if assertion:
                found.add(assertion)
    return sorted(found)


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


def functions_called(source: Source, assertions: list[Span]) -> set[bytes]:
    """Apart from those of the standard library."""
    names = set()
    for span in assertions:
        for library, name in _CALLED.findall(source.text.code, *span):
            if not library and name not in (_KEYWORD, b"sizeof"):
                names.add(name)
    return names


class MigratedParts:
    counterpart: MigratedParts  # the file on the other side; see `parts_of`

    def __init__(self, version: Version) -> None:
        self.version = version
        self.source = version.source
        self._policies = set().union(*map(version.side.predicates, (version.path, *version.headers)))
        self.usages: list[Usage] = read_usages(self.source) if self.source.tables else []
        self.assertions = table_assertions(self.source)
        self.validators = functions_called(self.source, self.assertions)

    @cached_property
    def tests(self) -> list[Chain]:
        """Those outside the policies. One that is not understood is left out, and so has to stay token for token."""
        source = self.source
        bodies = set()
        for item in closure(self.version.items, self._policies):
            if item.is_function and source.config.type_lookup_name not in item.words:
                bodies.add(source.outline.body_at(item.span.end - 1))
        calls = {source.text.qualifier_before(at) + name for name in self._policies for at in source.mentions(name)}
        found = []
        for chain in find_chains(source, calls):
            if source.outline.body_at(chain.start) not in bodies and not why_unclear(
                chain, source.text, self.version.macros
            ):
                found += chain.runs()
        return found

    @cached_property
    def predicates(self) -> set[bytes]:
        """The policies that the file calls."""
        return {unqualified(name) for test in self.tests for name in test.predicates}

    @cached_property
    def unread_predicates(self) -> set[bytes]:
        """The policies of other files that it names in another way, such as in a macro's argument."""
        return (self._policies & self._used) - self.version.side.predicates(self.version.path)

    @cached_property
    def own_helpers(self) -> list[Item]:
        """The validators and policies that only this version has."""
        wanted = self.validators | self.predicates | self.version.side.predicates(self.version.path)
        for item in self.version.items:
            if self.version.is_header and item.is_function and item.is_constant:
                wanted.add(item.name)
        known = _all_words(self.counterpart.version)
        candidates = closure(self.version.items, wanted - known)
        names = names_of(candidates) - known
        found = []
        for item in candidates:
            if item.name in names or (item.is_assertion and item.words & names):
                found.append(item)
        return found

    @property
    def own_names(self) -> set[bytes]:
        return names_of(self.own_helpers)

    @cached_property
    def _used(self) -> set[bytes]:
        """The words of the code that runs, and of the directives."""
        code = bytearray(self.source.rest)
        for span in self.assertions:
            blank(code, *span)
        for item in self.own_helpers:
            blank(code, *item.span)
        for test in self.tests:
            for term in test.terms:
                blank(code, *term.span)
            code += b" " + self.source.syntax.text(test.terms[0].operand)
        for directive in self.source.text.directives:
            if directive.name != b"include":
                code += b" " + directive.body
        return set(WORD.findall(code))

    def uses_word(self, word: bytes) -> bool:
        return word in self._used

    @cached_property
    def words_from_macros(self) -> set[bytes]:
        return self.version.macros.words(self._used)

    @cached_property
    def macro_directives(self) -> list[Directive]:
        """The directives that may set a macro."""
        found = []
        for directive in self.source.text.directives:
            if directive.name not in CONDITIONAL:
                found.append(directive)
        return found

    @cached_property
    def tables_by_name(self) -> dict[bytes, list[Table]]:
        found: dict[bytes, list[Table]] = {}
        for table in self.source.tables:
            found.setdefault(table.name, []).append(table)
        return found

    @cached_property
    def check_headers(self) -> dict[Directive, Version]:
        """The includes of headers that hold only validators and policies, in each version that includes them."""
        other = self.counterpart
        ordinary = set()
        for include in other.version.includes:
            if include.directive not in other._helper_headers:
                ordinary.update(include.headers)
        found = {}
        for directive, header in self._helper_headers.items():
            if header.path not in ordinary:
                found[directive] = header
        return found

    @cached_property
    def _helper_headers(self) -> dict[Directive, Version]:
        return helper_headers(self.version, self._used)

    @cached_property
    def check_header_paths(self) -> set[str]:
        return {header.path for header in self.check_headers.values()}

    @cached_property
    def check_header_texts(self) -> set[bytes]:
        return {header.text.data for header in self.check_headers.values()}

    @cached_property
    def library_includes(self) -> dict[Directive, str]:
        return library_includes(self.version)

    @cached_property
    def table_macros(self) -> set[bytes]:
        """The macros that serve only tables and declarations, such as wrappers of entries."""
        includes = self._code_includes_above(len(self.source.text.data))
        return table_macros(self.version, includes[-1].directive.start if includes else 0)

    def _code_includes_above(self, offset: int) -> list[Include]:
        """Those that no migration touches."""
        found = []
        for include in self.version.includes:
            is_judged = include.directive in self.check_headers or include.directive in self.library_includes
            if include.directive.start < offset and not is_judged:
                found.append(include)
        return found

    def changed_helpers(self) -> dict[Version, list[Item]]:
        """The helpers that the other side lacks, or has below other includes, by the file that has them."""
        found = {self.version: self.own_helpers}
        known = set(map(self.counterpart._setting, self.counterpart.check_headers))
        for directive, header in self.check_headers.items():
            if self._setting(directive) not in known:
                found[header] = header.items
        return found

    def _setting(self, include: Directive) -> tuple[bytes, int]:
        return self.check_headers[include].text.data, len(self._code_includes_above(include.start))

    def helpers_for(self, names: set[bytes]) -> dict[Version, list[Item]]:
        """The definitions that these names need, by the file that has them."""
        own = closure(self.version.items, names)
        found = {self.version: own} if own else {}
        wanted = set(names)
        for item in own:
            wanted |= item.words & self._policies
        for name in sorted(wanted):
            for path in self.version.headers_naming(name):
                header = self.version.side.version(path)
                if items := closure(header.items, wanted):
                    found[header] = items
        return found


def parts_of(before: Version, after: Version) -> tuple[MigratedParts, MigratedParts]:
    old, new = MigratedParts(before), MigratedParts(after)
    old.counterpart, new.counterpart = new, old
    return old, new


def _all_words(version: Version) -> set[bytes]:
    found = set(WORD.findall(version.source.rest))
    for directive in version.text.directives:
        found.update(WORD.findall(directive.body))
    return found
