"""Keeps declarations out of a backport's merge, and brings those of the result into line with its entries."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.text import Span
from kregmod.engine.draft import Draft, EditBuffer
from kregmod.engine.rows import declaration_text, declare
from kregmod.kernels.model import Declaration, Entry, Kernel, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.merge.checks import prose_of, wording_of
from kregmod.merge.migrating import CannotCarry, Migrator
from kregmod.merge.styles import kernel_keys


def without_declarations(undone: Source, given: Source, base: Source) -> bytes:
    """Also without the comments that the base has at its own, and the commented-out ones that `undo` added."""
    buffer = EditBuffer(undone)
    known = set()
    for declaration in base.declarations:
        for start, end in _comments_above(base, declaration):
            known.add(base.text.data[start:end])
    for declaration in undone.declarations:
        buffer.delete(declaration.start, declaration.end)
        for start, end in _comments_above(undone, declaration):
            if undone.text.data[start:end] in known:
                buffer.delete(start, end)
    commented = {declaration.kernel for declaration in commented_declarations(given)}
    for declaration in commented_declarations(undone):
        if declaration.kernel not in commented:
            buffer.delete(declaration.start, declaration.end)
    return buffer.result()


def with_declarations(migrator: Migrator, result: Source, base: Source, old: Source, new: Source) -> bytes:
    """Declares what the change from `base` to `new` needs, and drops the declarations and comments that it removed."""
    draft = Draft(migrator.project, migrator.path, result)
    settled: set[tuple[Kernel | None, Guards]] = set()
    for table in old.tables:
        for entry in table.entries:
            settled.add((entry.kernel, entry.guards))
    known = _declared(result) | _declared(base)
    for table in result.tables:
        wanted = _undeclared(draft, table, settled)
        declare(draft, table, wanted)
        known |= kernel_keys(wanted)
    for declaration in new.declarations:
        if declaration.kernel.key not in known:
            _add(draft, declaration)
    for span in _removals(result, base, old, new):
        draft.delete(*span)
    return draft.result()


def _comments_above(source: Source, declaration: Declaration) -> list[Span]:
    text = source.text
    above = []
    for comment in text.comments_in(text.previous_code(declaration.start), declaration.start):
        if text.starts_line(comment.start):
            above.append(comment)
    return above


def _undeclared(draft: Draft, table: Table, settled: set[tuple[Kernel | None, Guards]]) -> set[Entry]:
    """The new entries that have no declaration of their own. Adds them to `settled`."""
    levels = draft.lookup.levels_of(table)
    declared = _declared(draft.source)
    wanted = set()
    for entry in table.entries:
        if entry.kernel is None or entry.keyword or (entry.kernel, entry.guards) in settled:
            continue
        _, is_found = draft.lookup.find(entry.kernel.key, levels, entry.start, entry.guards)
        if not (is_found and entry.kernel.key in declared):
            wanted.add(entry)
            settled.add((entry.kernel, entry.guards))
    return wanted


def _add(draft: Draft, declaration: Declaration) -> None:
    """One that the change itself added goes after the first of its namespace, above all code that may need it."""
    text = draft.text
    for other in draft.source.declarations:
        if other.namespace == declaration.namespace and covers(other.guards, declaration.guards):
            line = declaration_text(declaration.keyword, str(declaration.kernel).encode()).on_one_line()
            draft.insert_lines(text.next_line(text.trail_end(other.end)), [line])
            return
    raise CannotCarry(f"the declaration of {declaration.kernel} has no place on this branch")


def _removals(result: Source, base: Source, old: Source, new: Source) -> Iterator[Span]:
    text = result.text
    needed = _registered(result) | _declared(new)
    for reference in result.references:
        if reference.kernel:
            needed.add(reference.kernel.key)
    gone = (_registered(old) | _declared(base)) - needed
    unsaid = prose_of(base) - prose_of(new)
    for declaration in result.declarations:
        if declaration.kernel.key in gone:
            yield Span(declaration.start, declaration.end)
        beside = text.comments_in(declaration.end, text.trail_end(declaration.end))
        for comment in (*_comments_above(result, declaration), *beside):
            if wording_of(text.data[comment.start : comment.end]) in unsaid:
                yield comment


def _registered(source: Source) -> set[bytes]:
    keys = set()
    for table in source.tables:
        keys |= kernel_keys(table.entries)
    return keys


def _declared(source: Source) -> set[bytes]:
    return {declaration.kernel.key for declaration in source.declarations}
