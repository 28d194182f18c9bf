"""Reads the elements of a table's initializer, through alias and wrapper macros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span, end_of
from kregmod.cpp.text import WORD, squeeze
from kregmod.cpp.tokens import Arguments, call_arguments, list_items
from kregmod.kernels.model import Entry
from kregmod.kernels.names.macros import SITE, Macros, without_sites

_QUALIFIER = rb"(?:::\s*)?(?:\w++\s*+::\s*+)*"  # `::a::b::`, or nothing
_SEPARATOR = re.compile(rb"[\s,]*")
_NULL = frozenset({b"nullptr", b"NULL", b"0", b"{}"})
_ENTRY_END = rb"(?=\s*+(?:[,\w&:]|\Z))"  # an entry that ends an #if branch may lack its comma
_ENDS = re.compile(_ENTRY_END)


@cache
def _entry_pattern(template: bytes) -> re.Pattern[bytes]:
    """Matches `, &ns::BuildKernelCreateInfo<class ns::CLASS_NAME(a, b)>`."""
    parts = {b"qualifier": _QUALIFIER, b"template": template, b"site": SITE, b"end": _ENTRY_END}
    pattern = rb"""
        [\s,]*+
        (?P<entry>
            (?: & \s* )? (?P<outer> %(qualifier)b ) %(template)b \s*
            < \s* %(site)b
            (?: (?P<keyword> class | struct ) \s+ )?
            (?P<inner> %(qualifier)b ) (?P<name> \w+ ) \s*
            (?: \( (?P<arguments> [^()]*+ ) \) )? \s*
            >
        )
        %(end)b
    """
    return re.compile(pattern % parts, re.VERBOSE)


class _WrapperCall(NamedTuple):
    entries: list[Entry]
    end: int


class EntryReader:
    def __init__(self, template: bytes, macros: Macros, preprocessor: Preprocessor) -> None:
        self._template = template
        self._macros = macros
        self._guards_at = preprocessor.guards_at
        self._entry = _entry_pattern(template)

    def read(self, code: bytes, span: Span, origin: int | None = None, depth: int = 0) -> Iterator[Entry]:
        """The entries in `span`. For the text of an expansion, `origin` is the place of the macro call."""
        position, stop = span
        while True:
            match = self._entry.match(code, position, stop)
            if match:
                position = match.end()
                yield self._direct(match, origin)
                continue
            start = end_of(_SEPARATOR, code, position)
            if start >= stop:
                return
            wrapped = self._wrapped(code, Span(start, stop), origin, depth)
            if wrapped:
                position = wrapped.end
                yield from wrapped.entries
            else:
                position = next(list_items(code, start, stop)).end
                yield self._other(code, Span(start, position), origin)

    def _direct(self, match: re.Match[bytes], origin: int | None) -> Entry:
        written, outer, marked_site, keyword, inner, name, arguments = match.groups()
        start, end = match.span("entry")
        if origin is None:
            place = start
            site = match.start("inner")
        else:
            place = origin
            site = int(marked_site or -1)
        guards = self._guards_at(place)
        spelling = b""
        if outer or inner:
            spelling = squeeze(outer + self._template + b"<" + inner)
        if name == b"void" and arguments is None:
            return Entry(start, end, guards, "sentinel", site=site, spelling=spelling)
        named = self._macros.kernel(name, arguments, place)
        if named is None:
            return Entry(start, end, guards, "other", site=site, spelling=_on_one_line(without_sites(written)))
        implied_keyword, kernel = named
        alias = b"" if name == kernel.macro else name
        return Entry(start, end, guards, "kernel", kernel, keyword or implied_keyword, site, spelling, b"", alias)

    def _wrapped(self, code: bytes, span: Span, origin: int | None, depth: int) -> _WrapperCall | None:
        """The entries that a macro call at the start of `span` stands for."""
        place = span.start if origin is None else origin
        word = WORD.match(code, span.start)
        if word is None:
            return None
        name = word[0]
        macro = self._macros.definition(name, place)
        if macro is None:
            return None
        call = Arguments([], word.end()) if macro.parameters is None else call_arguments(code, word.end())
        if call is None or not _ENDS.match(code, call.end, span.end) or name in macro.words:
            return None
        expansion = self._macros.expand(macro, call.arguments, place, depth)
        if expansion is None:
            return None
        inner = list(self.read(expansion, Span(0, len(expansion)), place, depth + 1))
        has_comma = expansion.rstrip().endswith(b",") or any(entry.has_comma for entry in inner[-1:])
        entries = [entry._replace(start=span.start, end=call.end, wrapper=name, has_comma=has_comma) for entry in inner]
        return _WrapperCall(entries, call.end)

    def _other(self, code: bytes, element: Span, origin: int | None) -> Entry:
        """An element that does not name the template."""
        written = without_sites(code[element.start : element.end]).rstrip()
        end = element.start + len(written)
        guards = self._guards_at(element.start if origin is None else origin)
        is_null = squeeze(written) in _NULL
        return Entry(element.start, end, guards, "null" if is_null else "other", spelling=_on_one_line(written))


def _on_one_line(text: bytes) -> bytes:
    return b" ".join(text.split())
