"""The parts of one version of a file that a migration may change. The compiler judges each of them."""

from __future__ import annotations

import re
from functools import cached_property

from kregmod.cpp.includes import Include
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.spans import Directive, Span, blank
from kregmod.cpp.text import WORD
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.chains import Chain, find_chains, unqualified, why_unclear
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.verify.text.check_headers import helper_headers, library_includes, table_macros
from kregmod.verify.text.items import Item, closure, names_of
from kregmod.verify.text.probes import Probe, read_probes
from kregmod.verify.text.versions import Version

_KEYWORD = b"static_assert"
_CALLED = re.compile(rb"(std::)?\b(\w+)\s*(?:<[^<>()]*>\s*)?\(")  # `IsValid<3>(`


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


class Account:
    counterpart: Account  # the file on the other side; see `accounts`

    def __init__(self, version: Version) -> None:
        self.version = version
        self.source = version.source
        self._policies = set().union(*map(version.side.predicates, (version.path, *version.headers)))
        self.probes: list[Probe] = read_probes(self.source) if self.source.tables else []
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


def accounts(before: Version, after: Version) -> tuple[Account, Account]:
    old, new = Account(before), Account(after)
    old.counterpart, new.counterpart = new, old
    return old, new


def _all_words(version: Version) -> set[bytes]:
    found = set(WORD.findall(version.source.rest))
    for directive in version.text.directives:
        found.update(WORD.findall(directive.body))
    return found
