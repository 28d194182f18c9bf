"""Brings the declarations of a backport's result into line with its entries."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.preprocessor import Guards, covers
from kregmod.cpp.text import Span
from kregmod.engine.edits import Edit, flatten, splice
from kregmod.engine.tidy import deletions
from kregmod.kernels.lookup import Lookup
from kregmod.kernels.model import Declaration, Kernel, Table
from kregmod.kernels.source import Source
from kregmod.merge.remarks import prose_of, wording_of


def with_declarations(result: Source, base: Source, old: Source, new: Source) -> bytes:
    """Declares what the change from `base` to `new` needs, and drops the declarations and comments that it removed."""
    edits = list(_Declarer(result, base, old, new).additions())
    edits += deletions(result, _removals(result, base, old, new))
    return splice(result.text.data, flatten(result.text.data, edits))


def comments_above(source: Source, declaration: Declaration) -> list[Span]:
    text = source.text
    above = text.comments_in(text.previous_code(declaration.start), declaration.start)
    return [comment for comment in above if text.starts_line(comment.start)]


class _Declarer:
    def __init__(self, result: Source, base: Source, old: Source, new: Source) -> None:
        self._result = result
        self._lookup = Lookup(result)
        self._declared = {declaration.kernel.key: declaration for declaration in result.declarations}
        self._old_entries: set[tuple[Kernel | None, Guards]] = set()
        for table in old.tables:
            self._old_entries.update((entry.kernel, entry.guards) for entry in table.entries)
        known = self._declared.keys() | _declared(base)
        self._added = [item for item in new.declarations if item.kernel.key not in known]

    def additions(self) -> Iterator[Edit]:
        text = self._result.text
        for table in self._result.tables:
            start = table.function.item.start if table.function else table.start
            head = text.line_start(text.lead_start(start))
            for anchor, kernel in self._wanted(table):
                place = text.next_line(anchor.end) if anchor else head
                yield Edit(place, place, f"class {kernel};".encode() + text.newline)

    def _wanted(self, table: Table) -> list[tuple[Declaration | None, Kernel]]:
        """Each kernel to declare, with the declaration that it should follow."""
        levels = self._lookup.levels_of(table)
        anchor = self._first_declaration(table)
        wanted = []
        for entry in table.entries:
            if not entry.kernel:
                continue
            own = self._declared.get(entry.kernel.key)
            if own and covers(own.guards, table.guards):
                anchor = own
            elif (entry.kernel, entry.guards) not in self._old_entries:
                _, found = self._lookup.find(entry.kernel.key, levels, entry.start, entry.guards)
                if not (found and own):
                    wanted.append((anchor, entry.kernel))
        # Declarations that the change itself added go to the first table of their namespace.
        namespace = anchor.namespace if anchor else table.namespace
        listed = {kernel for _, kernel in wanted}
        for declaration in list(self._added):
            if declaration.namespace == namespace:
                self._added.remove(declaration)
                if declaration.kernel not in listed:
                    wanted.append((anchor, declaration.kernel))
        return wanted

    def _first_declaration(self, table: Table) -> Declaration | None:
        for declaration in self._result.declarations:
            if covers(declaration.guards, table.guards) and declaration.namespace == self._lookup.context(table):
                return declaration
        return None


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
        for comment in (*comments_above(result, declaration), *beside):
            if wording_of(text.data[comment.start : comment.end]) in unsaid:
                yield comment


def _registered(source: Source) -> set[bytes]:
    keys = set()
    for table in source.tables:
        for entry in table.entries:
            if entry.kernel:
                keys.add(entry.kernel.key)
    return keys


def _declared(source: Source) -> set[bytes]:
    return {declaration.kernel.key for declaration in source.declarations}
