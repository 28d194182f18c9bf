"""Which table of one version is which of another, how far each is migrated, and the form that a merge should have."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from kregmod.cpp.text import Span, squeeze
from kregmod.cpp.tokens import split_tokens
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of, is_generated_check
from kregmod.merge.text_merge import Merged, TextMerger, Versions
from kregmod.workspace.settings import VALIDATOR

VALIDATION = "validate-tables"
Identity = tuple[object, int]  # a table's function, and its number among that function's tables
Layout = dict[bytes, bytes]  # the text of each row, by what it says


def versions_of(sources: Iterable[Source]) -> Versions:
    return Versions(*(source.text.data for source in sources))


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


def lacks(one: Style, other: Style) -> bool:
    """Whether some table is migrated further in `other` than in `one`."""
    shared = one.keys() & other.keys()
    return any(other[key].codemods - one[key].codemods for key in shared)


def codemods_anywhere(style: Style) -> set[str]:
    """Those that some table has been through."""
    return {name for form in style.values() for name in form.codemods}


def codemods_of(style: Style, key: Identity) -> Set[str]:
    """For a table that the style lacks, those of any table."""
    return style[key].codemods if key in style else codemods_anywhere(style)


def target_style(base: Style, ours: Style, theirs: Style) -> Style:
    """Each table takes every codemod that a side shows, and the name that a side gave it."""
    target = {}
    # A table that a side does not have takes the form that all of a side's tables have.
    usual = TableForm(common_codemods(ours) | common_codemods(theirs), None)
    for key in {*base, *ours, *theirs}:
        one, other = ours.get(key, usual), theirs.get(key, usual)
        names = {one.name, other.name} - {None}
        # Of two names, the one that kregmod would give has to show, so that it can give way.
        target[key] = TableForm(one.codemods | other.codemods, names.pop() if len(names) == 1 else None)
    for migrated, unmigrated in ((ours, theirs), (theirs, ours)):
        gone = (base.keys() & migrated.keys()) - unmigrated.keys()
        new = unmigrated.keys() - base.keys() - migrated.keys()
        if len(gone) == len(new) == 1:  # that side renamed the function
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


def _rows(source: Source, table: Table) -> Iterator[tuple[bytes, bytes, Span]]:
    """Each line of the body, or all the lines of an entry: its words without layout, its text and its place."""
    text, body = source.text, body_of(source, table)
    ends = {text.line_start(entry.start): entry.end for entry in table.entries}
    start = body.start if body else 0
    while body and start < body.end:
        row = Span(start, text.next_line(ends.get(start, start + 1) - 1))
        written = text.data[start : row.end]
        # A person may leave a commented-out entry in either spelling.
        words = squeeze(written) if start in ends else b" ".join(split_tokens(written.replace(b"<class ", b"<")))
        yield words, written, row
        start = row.end


def layout_of(source: Source, tables: Iterable[Table]) -> Layout:
    """Without the rows that stand in several layouts."""
    texts: dict[bytes, set[bytes]] = defaultdict(set)
    for table in tables:
        for words, text, _ in _rows(source, table):
            texts[words].add(text)
    return {words: found.pop() for words, found in texts.items() if len(found) == 1}


def changed_layout(base: Layout, side: Layout) -> Layout:
    return {words: text for words, text in side.items() if base.get(words, text) != text}


def laid_out(source: Source, table: Table, layout: Layout, shift: int = 0) -> Iterator[Edit]:
    """Edits that give rows the layout's text. Other rows move `shift` columns, but for directives."""
    for words, text, row in _rows(source, table):
        if words in layout:
            yield Edit(*row, layout[words])
        elif shift and words and not words.startswith(b"#"):
            yield Edit(*row, re.sub(rb"(?m)^ +", lambda indent: b" " * (len(indent[0]) + shift), text))


def _shared_tables(sources: Sequence[Source]) -> Iterator[list[tuple[Source, Table]]]:
    """Each table that all versions have, as each of them has it."""
    tables = [identities(source) for source in sources]
    for key in tables[0].keys() & tables[1].keys() & tables[2].keys():
        yield [(source, found[key]) for source, found in zip(sources, tables, strict=True)]


def with_one_layout(sources: Sequence[Source]) -> list[bytes]:
    """Base, ours and theirs, with one name and layout for each hoisted table that all of them have."""
    edits: list[list[Edit]] = [[] for _ in sources]
    for versions in _shared_tables(sources):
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
    cuts: list[list[Edit]] = [[] for _ in sources]
    bodies: dict[bytes, Merged] = {}
    for versions in _shared_tables(sources):
        spans = [span for source, table in versions if (span := body_of(source, table))]
        if len(spans) == len(sources):
            mark = b"kregmod: the rows of table %d;" % len(bodies) + sources[0].text.newline
            texts = [source.text.data[start:end] for source, (start, end) in zip(sources, spans, strict=True)]
            bodies[mark] = merger.merge(Versions(*texts))
            for edits, span in zip(cuts, spans, strict=True):
                edits.append(Edit(*span, mark))
    frames = [splice(source.text.data, sorted(edits)) for source, edits in zip(sources, cuts, strict=True)]
    data, conflicts, _, _ = merger.merge(Versions(*frames))
    if conflicts or any(data.count(mark) != 1 for mark in bodies):
        return merger.merge(versions_of(sources))
    for mark, body in bodies.items():
        data = data.replace(mark, body.data)
    return Merged(data, sum(body.conflicts for body in bodies.values()))
