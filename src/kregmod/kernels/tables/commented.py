"""Entries and declarations that are commented out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from kregmod.cpp.text import Span, Text, Unreadable
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.names.references import DECLARATION
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import runs_of

# `class CLASS_NAME(a, b);` on a line of its own, perhaps with a remark after it.
_DECLARATION = re.compile(
    rb"""
    ^ [ \t]* (?P<keyword> class | struct ) %b
    (?= [ \t]* (?: \r?$ | /[/*] ) )
    """
    % DECLARATION,
    re.VERBOSE | re.MULTILINE,
)
# `// //` at the start of a line, or the ends of a block comment.
_MARKERS = re.compile(
    rb"""
    ^ [ \t]* //+ (?: [ \t]* //+ )*
    | \A /\*
    | \*/ \Z
    """,
    re.VERBOSE | re.MULTILINE,
)
_LINE_START = re.compile(rb"(?m)^[ \t]*(?=[\w&:])")


class _CommentRun(NamedTuple):
    """A block comment or a run of line comments that stands alone."""

    start: int
    code: bytes  # its text, with the markers blank


def _runs(text: Text, within: Span) -> Iterator[_CommentRun]:
    """The runs that may hold a macro call."""
    alone = [comment for comment in text.comments_in(*within) if text.has_own_lines(*comment)]
    for run in runs_of(alone, partial(_continues, text)):
        written = text.data[run[0].start : run[-1].end]
        if b"(" in written:
            yield _CommentRun(run[0].start, _MARKERS.sub(lambda marker: b" " * len(marker[0]), written))


def _continues(text: Text, last: Span, comment: Span) -> bool:
    are_lines = all(text.data.startswith(b"//", item.start) for item in (last, comment))
    return are_lines and text.next_line(last.end) == text.line_start(comment.start)


def commented_entries(source: Source, table: Table) -> Iterator[Entry]:
    """The entries of kernels that stand in the comments of a table."""
    for run in _runs(source.text, table.initializer):
        position = 0
        for line in _LINE_START.finditer(run.code):
            if line.end() < position:
                continue
            for entry in _entries_from(source, run, line.end()):
                position = entry.end
                yield _placed_in_file(entry, run)


def _entries_from(source: Source, run: _CommentRun, start: int) -> Iterator[Entry]:
    """The entries of kernels that follow `start` without anything else between them."""
    with suppress(Unreadable):  # prose that only starts like a macro call
        yield from takewhile(
            attrgetter("kernel"), source.entry_reader.read(run.code, Span(start, len(run.code)), run.start)
        )


def _placed_in_file(entry: Entry, run: _CommentRun) -> Entry:
    site = -1
    if entry.kernel and not entry.wrapper:
        bracket = run.code.index(b"<", entry.start)
        site = run.start + run.code.index(entry.alias or entry.kernel.macro, bracket)
    return entry._replace(start=run.start + entry.start, end=run.start + entry.end, site=site)


def commented_declarations(source: Source) -> Iterator[Declaration]:
    """Each spans its comment markers. A block comment counts only if it holds nothing else."""
    for run in (run for stretch in source.outline.between_bodies() for run in _runs(source.text, stretch)):
        for match in _DECLARATION.finditer(run.code):
            span = _declaration_span(source.text, run, match)
            if span and (named := source.macros.kernel(match["name"], match["arguments"], span.start)):
                guards, namespace = source.guards_at(span.start), source.namespace_at(span.start)
                yield Declaration(*span, guards, namespace, named[1], match["keyword"], commented=True)


def _declaration_span(text: Text, run: _CommentRun, match: re.Match[bytes]) -> Span | None:
    if text.data.startswith(b"/*", run.start):
        if run.code.strip() != match[0].strip():
            return None
        return Span(run.start, run.start + len(run.code))
    start = run.start + match.start()
    if match.start():  # a later line of the run, which starts before its marker
        start += len(text.indent(start))
    return Span(start, run.start + match.end())
