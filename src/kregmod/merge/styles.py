"""Which table of one version is which of another, how far each is migrated, and the form that a merge should have."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kregmod.cpp.text import Span, squeeze
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.codemod import Codemod
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of, is_generated_check
from kregmod.merge.text_merge import Merged, TextMerger, Versions
from kregmod.workspace.settings import VALIDATOR

VALIDATION = "validate-tables"
Identity = tuple[object, int]  # a table's function, and its number among that function's tables
Layout = dict[bytes, bytes]  # the text of each row, by what it says


def identities(source: Source) -> dict[Identity, Table]:
    found: dict[Identity, Table] = {}
    numbers: Counter[object] = Counter()
    for table in source.tables:
        owner: object = table.name
        function = source.owner(table)
        if function:
            owner = (source.outline.namespace_at(function.item.start), function.full_name)
        numbers[owner] += 1
        found[owner, numbers[owner]] = table
    return found


def kernel_keys(entries: Iterable[Entry]) -> set[bytes]:
    return {entry.kernel.key for entry in entries if entry.kernel}


class TableForm(NamedTuple):
    codemods: frozenset[str]  # those that the table has been through
    name: bytes | None  # None while it is inside its function


Style = dict[Identity, TableForm]


def style_of(source: Source, codemods: Sequence[Codemod]) -> Style:
    style = {}
    for key, table in identities(source).items():
        shown = [codemod.name for codemod in codemods if codemod.shown_by(source, table)]
        style[key] = TableForm(frozenset(shown), None if table.function else table.name)
    return style


def lacks(one: Style, other: Style) -> bool:
    """Whether some table is migrated further in `other` than in `one`."""
    shared = one.keys() & other.keys()
    return any(other[key].codemods - one[key].codemods for key in shared)


def codemods_anywhere(style: Style) -> set[str]:
    """Those that some table has been through."""
    return {name for form in style.values() for name in form.codemods}


def target_style(base: Style, ours: Style, theirs: Style) -> Style:
    """Each table takes every codemod that a side shows, and the name that a side gave it."""
    target = {}
    usual = common_codemods(ours) | common_codemods(theirs)
    for key in {*base, *ours, *theirs}:
        codemods: frozenset[str] = frozenset()
        names = set()
        for side in (ours, theirs):
            # A table that a side does not have takes the form that all of a side's tables have.
            form = side.get(key, TableForm(usual, None))
            codemods |= form.codemods
            names.add(form.name)
        names.discard(None)
        # Of two names, the one that kregmod would give has to show, so that it can give way.
        target[key] = TableForm(codemods, names.pop() if len(names) == 1 else None)
    for migrated, other in ((ours, theirs), (theirs, ours)):
        gone = (base.keys() & migrated.keys()) - other.keys()
        new = other.keys() - base.keys() - migrated.keys()
        if len(gone) == len(new) == 1:  # the other side renamed the function
            target[new.pop()] = target[gone.pop()]
    return target


def common_codemods(style: Style) -> frozenset[str]:
    return frozenset(codemods_anywhere(style)).intersection(*(form.codemods for form in style.values()))


def has_generated_checks(source: Source) -> bool:
    return any(map(is_generated_check, _checks(source)))


def has_own_checks(source: Source) -> bool:
    return not all(map(is_generated_check, _checks(source)))


def _checks(source: Source) -> list[bytes]:
    checks = [source.text.data[start:end] for table in source.tables for start, end in checks_of(source, table)]
    return [check for check in checks if VALIDATOR in check]


def without_checks(style: Style) -> Style:
    """kregmod adds no checks beside those of a person."""
    return {key: form._replace(codemods=form.codemods - {VALIDATION}) for key, form in style.items()}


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


def with_one_layout(sources: Sequence[Source]) -> list[bytes]:
    """Base, ours and theirs, with one name and layout for each hoisted table that all of them have."""
    tables = [identities(source) for source in sources]
    edits: list[list[Edit]] = [[] for _ in sources]
    for key in tables[0].keys() & tables[1].keys() & tables[2].keys():
        versions = [(source, found[key]) for source, found in zip(sources, tables, strict=True)]
        if any(table.function or not table.entries for _, table in versions):
            continue
        layouts = [layout_of(source, [table]) for source, table in versions]
        changes = [changed_layout(layouts[0], layout) for layout in layouts]
        # Where both sides differ from the base, the one that differs more has the last word.
        other, model = (1, 2) if len(changes[1]) <= len(changes[2]) else (2, 1)
        layout = layouts[other] | layouts[model] | changes[other] | changes[model]
        indents = [len(source.text.indent(table.entries[0].start)) for source, table in versions]
        indent = indents[other] if indents[model] == indents[0] else indents[model]
        names = [table.name for _, table in versions]
        name = names[other] if names[model] == names[0] else names[model]
        for number, (source, table) in enumerate(versions):
            if not source.mentions(name):
                ends = table.name_start + len(table.name), *(use.end for use in source.uses(table).found)
                edits[number] += [Edit(end - len(table.name), end, name) for end in ends]
            edits[number] += laid_out(source, table, layout, indent - indents[number])
    return [splice(source.text.data, sorted(own)) for source, own in zip(sources, edits, strict=True)]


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
