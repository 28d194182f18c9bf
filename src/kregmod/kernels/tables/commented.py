"""Entries and declarations that are commented out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kregmod.cpp.text import Span, Text, Unreadable
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.names.references import DECLARATION
from kregmod.kernels.source import Source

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
    spans: list[Span] = []
    for comment in text.comments_in(within.start, within.end):
        if not text.starts_line(comment.start) or not text.ends_line(comment.end):
            continue
        if spans and _continues(text, spans[-1], comment):
            spans[-1] = Span(spans[-1].start, comment.end)
        else:
            spans.append(comment)
    for span in spans:
        written = text.data[span.start : span.end]
        if b"(" in written:
            yield _CommentRun(span.start, _MARKERS.sub(_blanks, written))


def _blanks(match: re.Match[bytes]) -> bytes:
    return b" " * len(match[0])


def _continues(text: Text, run: Span, comment: Span) -> bool:
    if not text.data.startswith(b"//", run.start) or not text.data.startswith(b"//", comment.start):
        return False
    return text.next_line(run.end) == text.line_start(comment.start)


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
    try:
        for entry in source.entry_reader.read(run.code, Span(start, len(run.code)), run.start):
            if entry.kernel is None:
                return
            yield entry
    except Unreadable:  # prose that only starts like a macro call
        return


def _placed_in_file(entry: Entry, run: _CommentRun) -> Entry:
    site = -1
    if entry.kernel and not entry.wrapper:
        bracket = run.code.index(b"<", entry.start)
        site = run.start + run.code.index(entry.alias or entry.kernel.macro, bracket)
    return entry._replace(start=run.start + entry.start, end=run.start + entry.end, site=site)


def commented_declarations(source: Source) -> Iterator[Declaration]:
    """Each spans its comment markers. A block comment counts only if it holds nothing else."""
    for stretch in source.outline.between_bodies():
        for run in _runs(source.text, stretch):
            yield from _declarations_in(source, run)


def _declarations_in(source: Source, run: _CommentRun) -> Iterator[Declaration]:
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
