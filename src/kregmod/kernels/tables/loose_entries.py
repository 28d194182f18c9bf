"""Entries that are in no table that kregmod can read: in another container, or in a file of their own."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.spans import Span
from kregmod.cpp.tokens import punctuation
from kregmod.kernels.model import Reference
from kregmod.kernels.tables.entries import EntryReader

# The `push_back` of `table.push_back(`.
_APPENDS = re.compile(
    rb"""
    \b (?: push\w* | \w*emplace\w* | insert\w* | append | assign | to_array | make_(?:array|tuple|pair) )
    \s* (?: <[^;(){}]*> \s* )? \Z
    """,
    re.VERBOSE,
)
# What stands before the `(` of a constructor, where that shows without knowing any class.
_CONSTRUCTS = re.compile(
    rb"""
    (?: (?: \b (?! (?: \w*return | else | do | throw | not | and | or ) \b ) \w+ \s | (?<!-) > )
        \s* \w+                                                        # `Box<Fn> box`
      | \b new \s+ [\w:]+ \s* (?: <[^;(){}]*> )?                       # `new Box<Fn>`
      | \b make_(?: unique | shared | optional | any ) \s* (?: <[^;(){}]*> )?
      | \b std \s* :: \s* (?: vector | deque | list | tuple | optional | any | function ) \s* (?: <[^;(){}]*> )?
      | \) \s* : \s* (?: \w+ \s* [({] [^;{}]* [)}] \s* , \s* )* \w+    # `Provider() : size_(1), box_`
    ) \s* \Z
    """,
    re.VERBOSE,
)
_CALLEE = re.compile(rb"\b (?P<name> \w+ ) \s* (?: <[^;(){}]*> \s* )? \Z", re.VERBOSE)  # `Box<Fn>`
_VARIABLE = re.compile(rb"\b (?P<type> \w+ ) [\s&]+ \w+ \s* \Z", re.VERBOSE)  # `auto info`
_KEYWORDS = (b"class", b"struct", b"using")
# `class Box`. One pattern for each keyword, because a fixed first word is searched for much faster.
_CLASSES = [re.compile(rb"%b (?<! \w%b ) \s+ (\w+)" % (word, word), re.VERBOSE) for word in _KEYWORDS]
_LOOK_BACK = 120
# The `,` after an element, or the `(),` after one that is called where it is listed.
_ELEMENT_END = re.compile(rb"\s*+ (?P<call> \( [^();]* \) \s*+ )? [,})]", re.VERBOSE)
_LAST_TEMPLATE_ARGUMENT = re.compile(rb"\s*+>")
_IN_TEMPLATE_ARGUMENTS = re.compile(rb"\w \s* < (?: [^<>;(){}]* , )? [\s&\w:]* \Z", re.VERBOSE)  # `List<int, &`
# The `[0] = ` of `table[0] = entry;`, or the `<< ` of `list << entry;`.
_STORES = re.compile(rb"(?:\]\s*=|<<)\s*&?\s*(?:\w*::)*\Z")


class Containers:
    def __init__(self, code: bytes, headers: Sequence[bytes], template: bytes) -> None:
        self._code = code
        self._headers = headers
        self._template = template

    def opens_at(self, opening: int, *, is_called: bool) -> bool:
        """Whether the bracket around a single entry is a container's."""
        if self._code[opening] == ord("{"):
            return not (is_called and self._is_plain_variable(opening))
        if follows(_APPENDS, self._code, opening):
            return True
        if self._is_plain_variable(opening):
            return False
        return follows(_CONSTRUCTS, self._code, opening) or self._names_a_class(opening)

    def _is_plain_variable(self, opening: int) -> bool:
        """Whether it has the type of an entry or of its result, whose names ORT builds on the template's."""
        variable = _VARIABLE.search(self._code, max(opening - _LOOK_BACK, 0), opening)
        if variable is None:
            return False
        written = variable["type"]
        return written == b"auto" or written.startswith(self._template) or self._template.endswith(written)

    def _names_a_class(self, opening: int) -> bool:
        callee = _CALLEE.search(self._code, max(opening - _LOOK_BACK, 0), opening)
        if callee is None or self._template.endswith(callee["name"]):
            return False
        return callee["name"] in self._classes

    @cached_property
    def _classes(self) -> set[bytes]:
        names = set()
        for code in (self._code, *self._headers):
            for pattern in _CLASSES:
                names.update(pattern.findall(code))
        return names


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
    code: bytes, outline: Outline, loose: Iterable[LooseEntry], known: Sequence[Span], containers: Containers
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
        if is_in_doubt and opening is not None and not containers.opens_at(opening, is_called=entry.is_called):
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
