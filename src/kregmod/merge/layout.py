"""The rows of tables: gives them one layout in all versions, and merges them apart from the other code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kregmod.cpp.text import Span, Text, squeeze
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.edits import Edit
from kregmod.kernels.model import Table
from kregmod.merge.migrating import Edition, Editions, shared_identities
from kregmod.merge.text_merge import Merged, TextMerger
from kregmod.workspace.grouping import by_key

Layout = dict[bytes, bytes]  # the text of each row, by what it says


def _body(text: Text, table: Table) -> Span | None:
    """The lines below a table's opening brace, down to its closing one; None if the first line has an entry."""
    start, end = text.next_line(table.initializer.start), text.next_line(table.initializer.end - 1)
    return Span(start, end) if start < end and all(start <= entry.start for entry in table.entries) else None


def _rows(text: Text, tables: Iterable[Table]) -> Iterator[tuple[bytes, Edit]]:
    """Each line of the bodies, or all the lines of an entry: its words without layout, and its place and text."""
    for table in tables:
        ends = {text.line_start(entry.start): entry.end - 1 for entry in table.entries}
        start, stop = _body(text, table) or (0, 0)
        while start < stop:
            end = text.next_line(ends.get(start, start))
            written = text.data[start:end]
            # A person may leave a commented-out entry in either spelling.
            words = squeeze(written) if start in ends else b" ".join(split_tokens(written.replace(b"<class ", b"<")))
            yield words, Edit(start, end, written)
            start = end


def _layout(text: Text, tables: Iterable[Table]) -> Layout:
    """Without the rows that stand in several layouts."""
    texts = by_key((words, row.text) for words, row in _rows(text, tables))
    return {words: found[0] for words, found in texts.items() if len(set(found)) == 1}


def _changed(base: Layout, side: Layout) -> Layout:
    return {words: text for words, text in side.items() if base.get(words, text) != text}


def _laid_out(text: Text, tables: Iterable[Table], layout: Layout, shift: int = 0) -> Iterator[Edit]:
    """Edits that give rows the layout's text. Other rows move `shift` columns, but for directives."""
    for words, row in _rows(text, tables):
        if words in layout:
            yield row._replace(text=layout[words])
        elif shift and words and not words.startswith(b"#"):
            yield row._replace(text=re.sub(rb"(?m)^ +", lambda indent: b" " * (len(indent[0]) + shift), row.text))


def _shared_tables(versions: Editions) -> Iterator[list[tuple[Edition, Table]]]:
    """Each table that all versions have, as each of them has it."""
    for key in shared_identities(versions):
        yield [(version, version.tables[key]) for version in versions]


def with_one_layout(versions: Editions) -> Editions:
    """Base, ours and theirs, with one name and layout for each hoisted table that all of them have."""
    edits: dict[Edition, set[Edit]] = defaultdict(set)
    for tables in _shared_tables(versions):
        if any(table.function or not table.entries for _, table in tables):
            continue
        layouts = [_layout(version.text, [table]) for version, table in tables]
        changes = [_changed(layouts[0], layout) for layout in layouts]
        # Where both sides differ from the base, the one that differs more has the last word.
        other, model = (1, 2) if len(changes[1]) <= len(changes[2]) else (2, 1)
        layout = layouts[other] | layouts[model] | changes[other] | changes[model]
        indents = [len(version.text.indent(table.entries[0].start)) for version, table in tables]
        indent = indents[other if indents[model] == indents[0] else model]
        names = [table.name for _, table in tables]
        name = names[other if names[model] == names[0] else model]
        for (version, table), own_indent in zip(tables, indents, strict=True):
            if not version.source.mentions(name):
                ends = table.name_start + len(table.name), *(use.end for use in version.source.uses(table).found)
                edits[version].update(Edit(end - len(table.name), end, name) for end in ends)
            edits[version].update(_laid_out(version.text, [table], layout, indent - own_indent))
    return [version.edited(edits[version]) for version in versions]


def wrapped_like(model: Edition, base: Edition, version: Edition) -> Edition:
    """`version`, with the model's line breaks in the rows that it shares with the base."""
    layout = _changed(_layout(base.text, base.source.tables), _layout(model.text, model.source.tables))
    return version.edited(_laid_out(version.text, version.source.tables, layout))


def merge_tables_apart(versions: Editions, merger: TextMerger) -> Merged:
    """Merges each table's rows by themselves, so that it does not matter where a side has put the table."""
    cuts: dict[Edition, set[Edit]] = defaultdict(set)
    bodies: dict[bytes, Merged] = {}
    for tables in _shared_tables(versions):
        spans = [(version, span) for version, table in tables if (span := _body(version.text, table))]
        if len(spans) == len(versions):
            mark = b"kregmod: the rows of table %d;" % len(bodies) + versions[0].text.newline
            bodies[mark] = merger.merge([span.of(version) for version, span in spans])
            for version, span in spans:
                cuts[version].add(Edit(*span, mark))
    data, conflicts, _, _ = merger.merge([version.edited(cuts[version]) for version in versions])
    if conflicts or any(data.count(mark) != 1 for mark in bodies):
        return merger.merge(versions)
    for mark, body in bodies.items():
        data = data.replace(mark, body.data)
    return Merged(data, sum(body.conflicts for body in bodies.values()))
