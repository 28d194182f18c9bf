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
    \b (?: push_back | emplace_back | emplace | insert | make_array | to_array )
    \s* \Z
    """,
    re.VERBOSE,
)
_LONGEST_APPEND = 40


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
        if _ELEMENT_END.match(code, match.end()):
            yield match.start()
    for reference in references:
        if reference.role == "use" and _ELEMENT_END.match(code, reference.end):
            entries = reader.read(code, Span(reference.start, reference.end))
            if any(entry.kernel for entry in entries):
                yield reference.start


def stray_entries(code: bytes, outline: Outline, starts: Iterable[int], known: Sequence[Span]) -> Iterator[Unreadable]:
    """One problem for each function or variable that holds some. `known` are the initializers of tables."""
    starts = [start for start in sorted(starts) if not _is_inside(known, start)]
    reported = set()
    for start, opening in _with_enclosing_brackets(code, starts):
        if opening is not None and not _fills_a_container(code, opening):
            continue
        body = outline.body_at(start)
        if body not in reported:
            reported.add(body)
            where = "a container that is not an array of the table type" if body else "no table of this file"
            yield Unreadable("unsupported-table", start, f"this entry is in {where}")


def _fills_a_container(code: bytes, opening: int) -> bool:
    if code[opening] == ord("{"):
        return True
    return _APPENDS.search(code, max(opening - _LONGEST_APPEND, 0), opening) is not None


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
