"""Entries that are in no table that kregmod can read: in another container, or in a file of their own."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import Span
from kregmod.kernels.entries import EntryReader
from kregmod.kernels.model import Reference

_BRACKET = re.compile(rb"[(){}]")
_ELEMENT_END = re.compile(rb"\s*+[,})]")
# The `push_back` of `table.push_back(`.
_APPENDS = re.compile(
    rb"""
    \b (?: push\w* | \w*emplace\w* | insert\w* | append | assign | to_array | make_(?:array|tuple|pair) )
    \s* (?: <[^;(){}]*> \s* )? \Z
    """,
    re.VERBOSE,
)
# The `[0] = ` of `table[0] = entry;`, or the `<< ` of `list << entry;`.
_STORES = re.compile(rb"(?:\]\s*=|<<)\s*&?\s*(?:\w*::)*\Z")
_LONGEST_APPEND = 120


def entry_pattern(template: bytes) -> re.Pattern[bytes]:
    """An entry that is not called: `BuildKernelCreateInfo<Abs>,` but not `BuildKernelCreateInfo<Abs>()`."""
    pattern = rb"""
        %b \s*+
        < [^<>;{}]{0,2000}+ >
        (?! \s*+ \( )
    """
    return re.compile(pattern % template, re.VERBOSE)


def entries_outside_tables(
    code: bytes, template: bytes, references: Sequence[Reference], reader: EntryReader
) -> Iterator[int]:
    """Where an entry, or a wrapper macro for one, stands like an element of a list."""
    for match in entry_pattern(template).finditer(code):
        if _ELEMENT_END.match(code, match.end()) or _follows(_STORES, code, match.start()):
            yield match.start()
    for reference in references:
        if reference.role == "use" and _ELEMENT_END.match(code, reference.end):
            entries = reader.read(code, Span(reference.start, reference.end))
            if any(entry.kernel for entry in entries):
                yield reference.start


def stray_entries(code: bytes, outline: Outline, starts: Iterable[int], known: Sequence[Span]) -> Iterator[Unreadable]:
    """One problem for each function or variable that holds some. `known` are the initializers of tables."""
    starts = [start for start in sorted(set(starts)) if not _is_inside(known, start)]
    reported = set()
    seen: set[int | None] = set()
    for start, opening in _with_enclosing_brackets(code, starts):
        has_company = opening in seen  # a call with several entries takes a list, whatever its name
        seen.add(opening)
        if opening is not None and not has_company and not _fills_a_container(code, opening):
            continue
        body = outline.body_at(start)
        if body not in reported:
            reported.add(body)
            where = (
                "a container, but not in the initializer of an array of the table type"
                if body
                else "no table of this file"
            )
            yield Unreadable("unsupported-table", start, f"this entry is in {where}")


def _fills_a_container(code: bytes, opening: int) -> bool:
    if code[opening] == ord("{"):
        return True
    return _follows(_APPENDS, code, opening)


def _follows(pattern: re.Pattern[bytes], code: bytes, offset: int) -> bool:
    return pattern.search(code, max(offset - _LONGEST_APPEND, 0), offset) is not None


def _is_inside(spans: Sequence[Span], offset: int) -> bool:
    index = bisect_right(spans, (offset,))
    return index > 0 and spans[index - 1].holds(offset)


def _with_enclosing_brackets(code: bytes, offsets: Sequence[int]) -> Iterator[tuple[int, int | None]]:
    """Each of the sorted offsets, with the place of the innermost bracket that is open there."""
    opened: list[int] = []
    position = 0
    for offset in offsets:
        for bracket in _BRACKET.finditer(code, position, offset):
            if bracket[0] in b"({":
                opened.append(bracket.start())
            elif opened:
                opened.pop()
        position = offset
        yield offset, opened[-1] if opened else None
