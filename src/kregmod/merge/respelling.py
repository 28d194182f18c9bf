"""Gives the migrated versions of a merge one spelling. What kregmod wrote gives way to what a person wrote.

`originals` are base, ours and theirs as git gave them, and `migrated` the same after the codemods. The migrated base
shows what kregmod would write, so a side that differs from it comes from a person, or from another release.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from kregmod.cpp.text import Span, show
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import GENERATED_NAMES, checks_of, is_generated_check
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.rows import changed_layout, laid_out, layout_of
from kregmod.merge.styles import Identity, identities
from kregmod.workspace.settings import VALIDATOR


def reread(source: Source, edits: Iterable[Edit]) -> Source:
    data = splice(source.text.data, flatten(source.text.data, list(edits)))
    return source if data == source.text.data else Source(data, source.config, source.headers)


def with_one_name_and_layout(migrated: Sequence[Source]) -> list[Source]:
    """For each hoisted table that all versions have."""
    tables = [identities(source) for source in migrated]
    edits: list[list[Edit]] = [[] for _ in migrated]
    for key in tables[0].keys() & tables[1].keys() & tables[2].keys():
        versions = [(source, found[key]) for source, found in zip(migrated, tables, strict=True)]
        if any(table.function or not table.entries for _, table in versions):
            continue
        layouts = [layout_of(source, [table]) for source, table in versions]
        changes = [changed_layout(layouts[0], layout) for layout in layouts]
        # Where both sides differ from the base, the one that differs more has the last word.
        other, model = (1, 2) if len(changes[1]) <= len(changes[2]) else (2, 1)
        layout = layouts[other] | layouts[model] | changes[other] | changes[model]
        names = [table.name for _, table in versions]
        name = names[other] if names[model] == names[0] else names[model]
        indents = [len(source.text.indent(table.entries[0].start)) for source, table in versions]
        indent = indents[other] if indents[model] == indents[0] else indents[model]
        for number, (source, table) in enumerate(versions):
            edits[number] += laid_out(source, table, layout, indent - indents[number])
            edits[number] += _renamed(source, table, name)
    return [reread(source, own) for source, own in zip(migrated, edits, strict=True)]


def _renamed(source: Source, table: Table, name: bytes) -> Iterator[Edit]:
    if name == table.name:
        return
    is_elsewhere = any(other.name == name and other.namespace != table.namespace for other in source.tables)
    if source.mentions(name) and not is_elsewhere:
        raise CannotCarry(f"one side calls a table `{show(name)}`, and the other has that name already")
    for end in (table.name_start + len(table.name), *(use.end for use in source.uses(table).found)):
        yield Edit(end - len(table.name), end, name)


def with_one_check(originals: Sequence[Source], migrated: Sequence[Source]) -> tuple[list[Source], set[bytes]]:
    """The versions, and the includes that only kregmod's checks needed."""
    side = max((1, 2), key=lambda side: _weight_of_checks(originals[side]))
    model = originals[side]
    is_by_hand = _weight_of_checks(model)[0] > 0
    patterns = _checked_tables(model, migrated[side])
    spare: set[bytes] = set()
    for original, source in zip(originals, migrated, strict=True) if is_by_hand else ():
        spare |= _include_lines(source).keys() - _include_lines(original).keys()
        spare.update(filter(_is_generated_header, _include_lines(original)))
    spare -= _include_lines(model).keys()
    has_includes = _has_includes_in_place(model, originals[0], migrated[0])
    results = []
    for original, source in zip(originals, migrated, strict=True):
        edits, all_follow = _respelled_checks(migrated[side], patterns, original, source, is_by_hand=is_by_hand)
        if all_follow and (is_by_hand or (source is not original and not has_includes)):
            going = spare if is_by_hand else _include_lines(source).keys() - _include_lines(original).keys()
            edits += _replaced_includes(model, originals[0], source, going)
        results.append(reread(source, edits))
    return results, spare


def _text(source: Source, span: Span) -> bytes:
    return source.text.data[span.start : span.end]


def _is_generated_header(spelling: bytes) -> bool:
    return posixpath.basename(show(spelling[1:-1])) in GENERATED_NAMES


def _weight_of_checks(source: Source) -> tuple[int, int]:
    """How many checks a person wrote, and how many there are."""
    checks = [_text(source, check) for table in source.tables for check in checks_of(source, table)]
    return sum(VALIDATOR in check and not is_generated_check(check) for check in checks), len(checks)


def _checked_tables(original: Source, migrated: Source) -> dict[Identity, Table]:
    """Those of the migrated version whose one check was there before."""
    checked = {key for key, table in identities(original).items() if len(checks_of(original, table)) == 1}
    return {key: table for key, table in identities(migrated).items() if key in checked}


def _respelled_checks(
    model: Source, patterns: dict[Identity, Table], original: Source, source: Source, *, is_by_hand: bool
) -> tuple[list[Edit], bool]:
    """Edits to the checks that give way, and whether the model had a pattern for each."""
    before = _checked_tables(original, source)
    edits = []
    all_follow = True
    for key, table in identities(source).items():
        checks = checks_of(source, table)
        if len(checks) != 1 or not is_generated_check(_text(source, checks[0])) or (key in before and not is_by_hand):
            continue
        candidates = [patterns[key]] if key in patterns else []
        text = _check_like(model, [*candidates, *patterns.values()], table, is_by_hand=is_by_hand)
        if text is None:
            all_follow = False
        else:
            edits.append(Edit(checks[0].start, checks[0].end, text))
    return edits, all_follow


def _check_like(model: Source, candidates: Sequence[Table], table: Table, *, is_by_hand: bool) -> bytes | None:
    """The check of the first candidate whose check would mean the same for `table`."""
    for candidate in candidates:
        for check in checks_of(model, candidate):
            text = _text(model, check)
            if _shape(candidate) == _shape(table) and not (is_by_hand and is_generated_check(text)):
                return re.sub(rb"\b%b\b" % re.escape(candidate.name), table.name, text)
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


def _replaced_includes(model: Source, base: Source, source: Source, going: set[bytes]) -> Iterator[Edit]:
    """Takes out kregmod's includes, and puts in those that the model added."""
    lines = _include_lines(source)
    before = lines.keys() - going
    for name in lines.keys() & going:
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
