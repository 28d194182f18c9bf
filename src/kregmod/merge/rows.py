"""The rows of a table's body: gives them one layout in all versions, and merges them apart from the code around."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kregmod.cpp.text import Span, squeeze
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.merge.styles import identities
from kregmod.merge.text_merge import Merged, TextMerger, Versions


def body_of(source: Source, table: Table) -> Span | None:
    """The lines below a table's opening brace, down to its closing one; None if the first line has an entry."""
    text, braces = source.text, table.initializer
    body = Span(text.next_line(braces.start), text.next_line(braces.end - 1))
    is_whole = all(body.start <= entry.start for entry in table.entries)
    return body if is_whole and body.start < body.end else None


def _rows(source: Source, table: Table) -> Iterator[tuple[bytes, Span]]:
    """Each line of the body, or all the lines of an entry, after what it says whatever its layout."""
    text, body = source.text, body_of(source, table)
    ends = {text.line_start(entry.start): entry.end for entry in table.entries}
    start = body.start if body else 0
    while body and start < body.end:
        row = Span(start, text.next_line(ends.get(start, start + 1) - 1))
        words = text.data[row.start : row.end]
        if start not in ends:  # a person may leave a commented-out entry in either spelling
            words = words.replace(b"<class ", b"<")
        yield b" ".join(split_tokens(words)) if start not in ends else squeeze(words), row
        start = row.end


Layout = dict[bytes, bytes]  # the text of each row, by what it says


def layout_of(source: Source, tables: Iterable[Table]) -> Layout:
    """Without the rows that stand in several layouts."""
    texts: dict[bytes, set[bytes]] = defaultdict(set)
    for table in tables:
        for words, row in _rows(source, table):
            texts[words].add(source.text.data[row.start : row.end])
    return {words: found.pop() for words, found in texts.items() if len(found) == 1}


def changed_layout(base: Layout, side: Layout) -> Layout:
    return {words: text for words, text in side.items() if base.get(words, text) != text}


def laid_out(source: Source, table: Table, layout: Layout, shift: int = 0) -> Iterator[Edit]:
    """Edits that give rows the layout's text. Other rows move `shift` columns, but for directives."""
    for words, row in _rows(source, table):
        text = source.text.data[row.start : row.end]
        if words in layout:
            text = layout[words]
        elif shift and words and not words.startswith(b"#"):
            text = re.sub(rb"(?m)^ +", lambda indent: b" " * (len(indent[0]) + shift), text)
        if text != source.text.data[row.start : row.end]:
            yield Edit(row.start, row.end, text)


def wrapped_like(model: Source, base: Source, source: Source) -> bytes:
    """`source`, with the model's line breaks in the rows that it shares with the base."""
    layout = changed_layout(layout_of(base, base.tables), layout_of(model, model.tables))
    return splice(source.text.data, [edit for table in source.tables for edit in laid_out(source, table, layout)])


def merge_tables_apart(sources: Sequence[Source], merger: TextMerger) -> Merged:
    """Merges each table's rows by themselves, so that it does not matter where a side has put the table."""
    tables = [identities(source) for source in sources]
    cuts: list[list[Edit]] = [[] for _ in sources]
    bodies: dict[bytes, Merged] = {}
    for key in tables[0].keys() & tables[1].keys() & tables[2].keys():
        spans = [span for source, found in zip(sources, tables, strict=True) if (span := body_of(source, found[key]))]
        if len(spans) == len(sources):
            mark = b"kregmod: the rows of table %d;" % len(bodies) + sources[0].text.newline
            texts = [source.text.data[span.start : span.end] for source, span in zip(sources, spans, strict=True)]
            bodies[mark] = merger.merge(Versions(*texts))
            for edits, span in zip(cuts, spans, strict=True):
                edits.append(Edit(span.start, span.end, mark))
    frames = [splice(source.text.data, sorted(edits)) for source, edits in zip(sources, cuts, strict=True)]
    data, conflicts, _, _ = merger.merge(Versions(*frames))
    if conflicts or any(data.count(mark) != 1 for mark in bodies):
        return merger.merge(Versions(*(source.text.data for source in sources)))
    for mark, body in bodies.items():
        data = data.replace(mark, body.data)
    return Merged(data, sum(body.conflicts for body in bodies.values()))
