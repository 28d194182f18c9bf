"""Entries that are in no table that kregmod can read: in another container, or in a file of their own."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import Span
from kregmod.kernels.containers import Containers, follows
from kregmod.kernels.entries import EntryReader
from kregmod.kernels.model import Reference

_BRACKET = re.compile(rb"[(){}]")
# The `,` after an element, or the `(),` after one that is called where it is listed.
_ELEMENT_END = re.compile(rb"\s*+ (?P<call> \( [^();]* \) \s*+ )? [,})]", re.VERBOSE)
_LAST_TEMPLATE_ARGUMENT = re.compile(rb"\s*+>")
_IN_TEMPLATE_ARGUMENTS = re.compile(rb"\w \s* < (?: [^<>;(){}]* , )? [\s&\w:]* \Z", re.VERBOSE)  # `List<int, &`
# The `[0] = ` of `table[0] = entry;`, or the `<< ` of `list << entry;`.
_STORES = re.compile(rb"(?:\]\s*=|<<)\s*&?\s*(?:\w*::)*\Z")
_IN_A_FUNCTION = "a container, but not in the initializer of an array of the table type"


class Stray(NamedTuple):
    """An entry that stands like an element of a list."""

    start: int
    is_called: bool = False
    is_template_argument: bool = False


@cache
def entry_pattern(template: bytes) -> re.Pattern[bytes]:
    """`BuildKernelCreateInfo<Abs>`, unless it is declared, defined, or called as a statement of its own."""
    pattern = rb"""
        %b \s*+
        < [^<>;{}]{0,2000}+ >
        (?: (?! \s*+ \( ) | (?= \s*+ \( [^();]* \) \s*+ [,})] ) )
    """
    return re.compile(pattern % template, re.VERBOSE)


def entries_outside_tables(
    code: bytes, template: bytes, references: Sequence[Reference], reader: EntryReader
) -> Iterator[Stray]:
    """Those that are written out, and the calls of wrapper macros."""
    for match in entry_pattern(template).finditer(code):
        if stray := _as_element(code, Span(*match.span())):
            yield stray
        elif follows(_STORES, code, match.start()):
            yield Stray(match.start())
    for reference in references:
        span = Span(reference.start, reference.end)
        stray = _as_element(code, span) if reference.role == "use" else None
        if stray is None:
            continue
        for entry in reader.read(code, span):
            if entry.kernel:
                yield stray
            elif entry.wrapper and entry_pattern(template).search(entry.spelling + b","):  # the macro calls it
                yield stray._replace(is_called=True)


def _as_element(code: bytes, entry: Span) -> Stray | None:
    end = _ELEMENT_END.match(code, entry.end)
    if end and end["call"]:
        return Stray(entry.start, is_called=True)
    if _LAST_TEMPLATE_ARGUMENT.match(code, entry.end) or (end and follows(_IN_TEMPLATE_ARGUMENTS, code, entry.start)):
        return Stray(entry.start, is_template_argument=True)
    return Stray(entry.start) if end else None


def stray_entries(
    code: bytes, outline: Outline, strays: Iterable[Stray], known: Sequence[Span], containers: Containers
) -> Iterator[Unreadable]:
    """One problem for each function or variable that holds some. `known` are the initializers of tables."""
    outside = []
    for stray in sorted(set(strays)):
        if not _is_inside(known, stray.start):
            outside.append(stray)
    reported = set()
    seen: set[int | None] = set()
    for stray, opening in _with_enclosing_brackets(code, outside):
        has_company = opening in seen  # a call with several entries takes a list, whatever its name
        seen.add(opening)
        is_in_doubt = not has_company and not stray.is_template_argument
        if is_in_doubt and opening is not None and not containers.opens_at(opening, is_called=stray.is_called):
            continue
        body = outline.body_at(stray.start)
        if body not in reported:
            reported.add(body)
            where = _IN_A_FUNCTION if body else "no table of this file"
            yield Unreadable("unsupported-table", stray.start, f"this entry is in {where}")


def _is_inside(spans: Sequence[Span], offset: int) -> bool:
    index = bisect_right(spans, (offset,))
    return index > 0 and spans[index - 1].holds(offset)


def _with_enclosing_brackets(code: bytes, strays: Sequence[Stray]) -> Iterator[tuple[Stray, int | None]]:
    """Each of the sorted entries, with the place of the innermost bracket that is open there."""
    opened: list[int] = []
    position = 0
    for stray in strays:
        for bracket in _BRACKET.finditer(code, position, stray.start):
            if bracket[0] in b"({":
                opened.append(bracket.start())
            elif opened:
                opened.pop()
        position = stray.start
        yield stray, opened[-1] if opened else None
