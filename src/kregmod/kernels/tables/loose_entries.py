"""Entries that are in no table that kregmod can read: in another container, or in a file of their own."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.spans import Span
from kregmod.cpp.tokens import punctuation
from kregmod.kernels.model import Reference
from kregmod.kernels.tables.entries import EntryReader

# What stands before a bracket that takes one entry and keeps no list: `registry.Register`, or `auto info`.
_TAKES_ONE = re.compile(rb"(?:(?i:register)\w*|\b(?:Add\w*|move|auto[\s&]+\w+|\w*KernelCreateInfo\w*[\s&]*\w*))\s*\Z")
_LOOK_BACK = 120
# The `,` after an element, or the `(),` after one that is called where it is listed.
_ELEMENT_END = re.compile(rb"\s*+ (?P<call> \( [^();]* \) \s*+ )? [,})]", re.VERBOSE)
_LAST_TEMPLATE_ARGUMENT = re.compile(rb"\s*+>")
_IN_TEMPLATE_ARGUMENTS = re.compile(rb"\w \s* < (?: [^<>;(){}]* , )? [\s&\w:]* \Z", re.VERBOSE)  # `List<int, &`
# The `[0] = ` of `table[0] = entry;`, or the `<< ` of `list << entry;`.
_STORES = re.compile(rb"(?:\]\s*=|<<)\s*&?\s*(?:\w*::)*\Z")


def follows(pattern: re.Pattern[bytes], code: bytes, offset: int) -> bool:
    return pattern.search(code, max(offset - _LOOK_BACK, 0), offset) is not None


class LooseEntry(NamedTuple):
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
) -> Iterator[LooseEntry]:
    """Those that are written out, and the calls of wrapper macros."""
    for match in entry_pattern(template).finditer(code):
        if re.search(rb"<\s*void\s*>", match[0]):  # the sentinel registers nothing, and checks name it
            continue
        if entry := _as_element(code, Span(*match.span())):
            yield entry
        elif follows(_STORES, code, match.start()):
            yield LooseEntry(match.start())
    for reference in references:
        span = Span(reference.start, reference.end)
        entry = _as_element(code, span) if reference.role == "use" else None
        if entry is None:
            continue
        for read in reader.read(code, span):
            if read.kernel:
                yield entry
            elif read.wrapper and entry_pattern(template).search(read.spelling + b","):  # the macro calls it
                yield entry._replace(is_called=True)


def _as_element(code: bytes, entry: Span) -> LooseEntry | None:
    end = _ELEMENT_END.match(code, entry.end)
    if end and end["call"]:
        return LooseEntry(entry.start, is_called=True)
    if _LAST_TEMPLATE_ARGUMENT.match(code, entry.end) or (end and follows(_IN_TEMPLATE_ARGUMENTS, code, entry.start)):
        return LooseEntry(entry.start, is_template_argument=True)
    return LooseEntry(entry.start) if end else None


def loose_entries(
    code: bytes, outline: Outline, loose: Iterable[LooseEntry], known: Sequence[Span]
) -> Iterator[Unreadable]:
    """One problem for each function or variable that holds some. `known` are the initializers of tables."""
    outside = []
    for entry in sorted(set(loose)):
        if not _is_inside(known, entry.start):
            outside.append(entry)
    reported = set()
    seen: set[int | None] = set()
    for entry, opening in _with_enclosing_brackets(code, outside):
        has_company = opening in seen  # a call with several entries takes a list, whatever its name
        seen.add(opening)
        is_in_doubt = not has_company and not entry.is_template_argument
        if (
            is_in_doubt
            and opening is not None
            and (entry.is_called or code[opening] == ord("("))
            and follows(_TAKES_ONE, code, opening)
        ):
            continue
        body = outline.body_at(entry.start)
        if body not in reported:
            reported.add(body)
            where = "no table of this file"
            if body:
                where = "a container, but not in the initializer of an array of the table type"
            yield Unreadable("unsupported-table", entry.start, f"this entry is in {where}")


def _is_inside(spans: Sequence[Span], offset: int) -> bool:
    index = bisect_right(spans, (offset,))
    return index > 0 and spans[index - 1].holds(offset)


def _with_enclosing_brackets(code: bytes, loose: Sequence[LooseEntry]) -> Iterator[tuple[LooseEntry, int | None]]:
    """Each of the sorted entries, with the place of the innermost bracket that is open there."""
    opened: list[int] = []
    position = 0
    for entry in loose:
        for offset, sign, _ in punctuation(code, position, entry.start, b"(){}"):
            if sign in b"({":
                opened.append(offset)
            elif sign in b")}":
                del opened[-1:]
        position = entry.start
        yield entry, opened[-1] if opened else None
