"""Reads the elements of a table's initializer, through alias and wrapper macros."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.macros import call_arguments
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Span, end_of, squeeze
from kregmod.kernels.macros import SITE, Macros, without_sites
from kregmod.kernels.model import Entry

_QUALIFIER = rb"((?:::\s*)?(?:\w++\s*+::\s*+)*)"
_SEPARATOR = re.compile(rb"[\s,]*")
_BRACKETS = re.compile(rb"[(){}<>\[\],]")
_NULL = frozenset({b"nullptr", b"NULL", b"0", b"{}"})
_ENTRY_END = rb"(?=\s*+(?:[,\w&:]|\Z))"  # an entry that ends an #if branch may lack its comma
_ENDS = re.compile(_ENTRY_END)


class EntryReader:
    def __init__(self, template: bytes, macros: Macros, preprocessor: Preprocessor) -> None:
        self._template = template
        self._macros = macros
        self._guards_at = preprocessor.guards_at
        self._entry = re.compile(
            rb"[\s,]*+((?:&\s*)?%b%b\s*<\s*%b(?:(class|struct)\s+)?%b(\w+)\s*(?:\(([^()]*+)\))?\s*>)%b"
            % (_QUALIFIER, template, SITE, _QUALIFIER, _ENTRY_END)
        )

    def read(self, code: bytes, span: Span, origin: int | None = None, depth: int = 0) -> Iterator[Entry]:
        """The entries in `span`. For the text of an expansion, `origin` is the place of the macro call."""
        position, stop = span
        while True:
            if match := self._entry.match(code, position, stop):
                position = match.end()
                yield self._direct(match, origin)
                continue
            start = end_of(_SEPARATOR, code, position)
            if start >= stop:
                return
            if wrapped := self._wrapped(code, Span(start, stop), origin, depth):
                position, entries = wrapped
                yield from entries
                continue
            position = _element_end(code, start, stop)
            text = without_sites(code[start:position]).rstrip()
            guards = self._guards_at(start if origin is None else origin)
            spelling, null = b" ".join(text.split()), squeeze(text) in _NULL
            yield Entry(start, start + len(text), guards, "null" if null else "other", spelling=spelling)

    def _direct(self, match: re.Match[bytes], origin: int | None) -> Entry:
        _, outer, marked, keyword, inner, name, arguments = match.groups()
        start, end = match.span(1)
        place = start if origin is None else origin
        guards = self._guards_at(place)
        spelling = squeeze(b"%b%b<%b" % (outer, self._template, inner)) if outer or inner else b""
        site = match.start(5) if origin is None else int(marked or -1)
        if name == b"void" and arguments is None:
            return Entry(start, end, guards, "sentinel", site=site, spelling=spelling)
        if named := self._macros.kernel(name, arguments, place):
            implied, kernel = named
            alias = b"" if name == kernel.macro else name
            return Entry(start, end, guards, "kernel", kernel, keyword or implied, site, spelling, b"", alias)
        text = b" ".join(without_sites(match[1]).split())
        return Entry(start, end, guards, "other", site=site, spelling=text)

    def _wrapped(self, code: bytes, span: Span, origin: int | None, depth: int) -> tuple[int, list[Entry]] | None:
        place = span.start if origin is None else origin
        name = WORD.match(code, span.start)
        if not name or not (macro := self._macros.definition(name[0], place)):
            return None
        call = ([], name.end()) if macro.parameters is None else call_arguments(code, name.end())
        if not call or not _ENDS.match(code, call[1], span.end) or name[0] in macro.words:
            return None
        if (text := self._macros.expand(macro, call[0], place, depth)) is None:
            return None
        entries = self.read(text, Span(0, len(text)), place, depth + 1)
        return call[1], [entry._replace(start=span.start, end=call[1], wrapper=name[0]) for entry in entries]


def _element_end(code: bytes, start: int, stop: int) -> int:
    depth = 0
    for mark in _BRACKETS.finditer(code, start, stop):
        if mark[0] == b",":
            if depth <= 0:
                return mark.start()
        else:
            depth += 1 if mark[0] in b"({[<" else -1
    return stop
