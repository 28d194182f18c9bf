"""Entries and declarations that are commented out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import Span
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.references import DECLARATION
from kregmod.kernels.source import Source

_DECLARATION = re.compile(rb"(?m)^[ \t]*(class|struct)" + DECLARATION + rb"(?=[ \t]*(?:\r?$|/[/*]))")
_MARKERS = re.compile(rb"(?m)^[ \t]*//+(?:[ \t]*//+)*|\A/\*|\*/\Z")
_LINE_START = re.compile(rb"(?m)^[ \t]*(?=[\w&:])")


def _runs(source: Source, span: Span) -> Iterator[tuple[int, bytes]]:
    """Each block comment or run of line comments that stands alone, with its markers blank."""
    text, runs = source.text, list[Span]()
    for comment in text.comments_in(*span):
        if not (text.starts_line(comment.start) and text.ends_line(comment.end)):
            continue
        follows = runs and text.next_line(runs[-1].end) == text.line_start(comment.start)
        if follows and text.data.startswith(b"//", comment.start) and text.data.startswith(b"//", runs[-1].start):
            runs[-1] = Span(runs[-1].start, comment.end)
        else:
            runs.append(comment)
    for start, end in runs:
        if text.data.find(b"(", start, end) >= 0:
            yield start, _MARKERS.sub(lambda marker: b" " * len(marker[0]), text.data[start:end])


def commented_entries(source: Source, table: Table) -> Iterator[Entry]:
    for base, code in _runs(source, table.initializer):
        position = 0
        for line in _LINE_START.finditer(code):
            if line.end() < position:
                continue
            try:
                for entry in source.entry_reader.read(code, Span(line.end(), len(code)), base):
                    if entry.kernel is None:
                        break
                    position = entry.end
                    site = -1
                    if not entry.wrapper:
                        site = base + code.index(entry.alias or entry.kernel.macro, code.index(b"<", entry.start))
                    yield entry._replace(start=base + entry.start, end=base + entry.end, site=site)
            except Unreadable:  # prose that only starts like a macro call
                continue


def commented_declarations(source: Source) -> Iterator[Declaration]:
    """Each spans its comment markers. A block comment counts only if it holds nothing else."""
    text, outline = source.text, source.outline
    position = 0
    for body in (*outline.bodies, Span(len(text.data), 0)):
        for base, code in _runs(source, Span(position, body.start)):
            for match in _DECLARATION.finditer(code):
                start = base + match.start()
                start, end = start + (len(text.indent(start)) if match.start() else 0), base + match.end()
                if text.data.startswith(b"/*", base):
                    if code.strip() != match[0].strip():
                        continue
                    start, end = base, base + len(code)
                if named := source.macros.kernel(match[2], match[3], start):
                    guards = source.preprocessor.guards_at(start)
                    yield Declaration(start, end, guards, outline.namespace_at(start), named[1], match[1], True)
        position = body.end
