"""Spells what this release just migrated as the migrated side of the merge spells it.

That side may come from another release, or from a person: with another check, include or wrapping of entries.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kregmod.cpp.spans import Span
from kregmod.cpp.text import squeeze
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import checks_of
from kregmod.merge.styles import identities


def follow_migrated_side(model: Source, originals: Sequence[Source], migrated: Sequence[Source]) -> list[bytes]:
    """`originals` are base, ours and theirs as git gave them, and `migrated` the same after the codemods."""
    wrappings = _wrappings(migrated[0], model)
    same_includes = _has_includes_in_place(model, originals[0], migrated[0])
    results = []
    for original, source in zip(originals, migrated, strict=True):
        data = source.text.data
        if data == original.text.data:
            results.append(data)
            continue
        edits = list(_rewrapped_entries(source, wrappings))
        checks, all_follow = _respelled_checks(model, original, source)
        edits += checks
        if all_follow and not same_includes:
            edits += _replaced_includes(model, originals[0], original, source)
        results.append(splice(data, flatten(data, edits)))
    return results


def wrapped_like(model: Source, base: Source, source: Source) -> bytes:
    """`source`, with the model's line breaks in the entries that it shares with the base."""
    return splice(source.text.data, _rewrapped_entries(source, _wrappings(base, model)))


def _text(source: Source, span: Span) -> bytes:
    return source.text.data[span.start : span.end]


def _entry_spans(source: Source) -> list[Span]:
    """Of the entries that hold no comment."""
    spans = set()
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel and not source.text.comments_in(entry.start, entry.end):
                spans.add(Span(entry.start, entry.end))
    return sorted(spans)


def _wrappings(base: Source, model: Source) -> dict[bytes, bytes]:
    """The model's text for each entry of the base that differs from it in white space only."""
    in_model = {}
    texts = set()
    for span in _entry_spans(model):
        text = _text(model, span)
        in_model[squeeze(text)] = text
        texts.add(text)
    wrappings = {}
    for span in _entry_spans(base):
        text = _text(base, span)
        if text not in texts and squeeze(text) in in_model:
            wrappings[text] = in_model[squeeze(text)]
    return wrappings


def _rewrapped_entries(source: Source, wrappings: dict[bytes, bytes]) -> Iterator[Edit]:
    for span in _entry_spans(source):
        text = _text(source, span)
        if text in wrappings:
            yield Edit(span.start, span.end, wrappings[text])


def _respelled_checks(model: Source, original: Source, source: Source) -> tuple[list[Edit], bool]:
    """Edits to the checks that the codemods added, and whether the model had a pattern for each."""
    before = identities(original)
    in_model = identities(model)
    edits = []
    all_follow = True
    for key, table in identities(source).items():
        added = checks_of(source, table)
        if len(added) != 1 or (key in before and checks_of(original, before[key])):
            continue
        candidates = [in_model[key]] if key in in_model else []
        text = _check_like(model, [*candidates, *model.tables], table)
        if text is None:
            all_follow = False
        else:
            edits.append(Edit(added[0].start, added[0].end, text))
    return edits, all_follow


def _check_like(model: Source, candidates: Sequence[Table], table: Table) -> bytes | None:
    """The check of the first candidate whose check would mean the same for `table`."""
    for candidate in candidates:
        checks = checks_of(model, candidate)
        if len(checks) == 1 and _shape(candidate) == _shape(table):
            return re.sub(rb"\b%b\b" % re.escape(candidate.name), table.name, _text(model, checks[0]))
    return None


def _shape(table: Table) -> tuple[object, ...]:
    sentinel = table.entries[0].spelling if table.has_sentinel else None
    return table.namespace, sentinel


def _include_lines(source: Source) -> dict[bytes, Span]:
    """By what they include, in file order."""
    text = source.text
    lines: dict[bytes, Span] = {}
    for directive in text.directives:
        if directive.name == b"include":
            line = Span(text.line_start(directive.start), text.next_line(directive.end))
            lines.setdefault(directive.body.strip(), line)
    return lines


def _has_includes_in_place(model: Source, original: Source, migrated: Source) -> bool:
    """Whether the model has the includes that the codemods added, in the same order among the others."""
    in_model = _include_lines(model)
    after = _include_lines(migrated)
    added = after.keys() - _include_lines(original).keys()
    if not added <= in_model.keys():
        return False
    return _shared_names(after, in_model) == _shared_names(in_model, after)


def _shared_names(lines: dict[bytes, Span], others: dict[bytes, Span]) -> list[bytes]:
    """In the order of `lines`."""
    return [name for name in lines if name in others]


def _replaced_includes(model: Source, base: Source, original: Source, source: Source) -> Iterator[Edit]:
    """Takes out the includes that the codemods added, and puts in those that the model added."""
    before = _include_lines(original)
    lines = _include_lines(source)
    for name in lines.keys() - before.keys():
        yield Edit(lines[name].start, lines[name].end, b"")
    in_base = _include_lines(base)
    previous = None
    for name, line in _include_lines(model).items():
        if name in in_base:
            previous = name
        elif name not in before and previous in before:
            place = lines[previous].end
            guards = model.preprocessor.guards_at(line.start)
            if guards == source.preprocessor.guards_at(place):
                yield Edit(place, place, _text(model, line))
