"""Keeps the forward declarations of a file in step with its entries."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from kregmod.cpp.conditions import Guards, beyond, equivalent, implies
from kregmod.cpp.outline import Namespace
from kregmod.cpp.spans import Span
from kregmod.engine.draft import Draft
from kregmod.engine.rows import RowText
from kregmod.kernels.model import Declaration, Kernel, Table
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.sync.steps import Addition, Refused
from kregmod.sync.writing.lines import Gap, Lines, NewRow, tidied
from kregmod.sync.writing.listing import Anchor, Listing, Mates, Row
from kregmod.sync.writing.rows import heading_lines, laid_out, order_of, replace_row
from kregmod.sync.writing.spelling import Speller, macro_of_declaration


class Declarations:
    def __init__(self, draft: Draft, lines: Lines) -> None:
        self._draft = draft
        self._source = draft.source
        self._text = draft.text
        self._lines = lines
        self._speller = Speller(draft.source)
        self._listings: dict[tuple[Table, Namespace], Listing] = {}
        self._gone: set[int] = set()  # by their starts

    def is_declared(self, addition: Addition) -> bool:
        """Whether the entry finds its class, in the right namespace, wherever it is on."""
        table = addition.place.table
        for place in self._draft.lookup.declared.get(addition.kernel.key, ()):
            is_visible = place.offset < table.start and place.offset not in self._gone
            is_right = place.namespace == addition.definition.namespace
            if is_visible and is_right and implies(_full_guards(addition), place.guards):
                return True
        return False

    def is_shadowed(self, addition: Addition) -> bool:
        """Whether `class X` in the entry might find a class of another namespace."""
        draft = self._draft
        return draft.surroundings.namesake(draft.lookup, addition.kernel, addition.definition.namespace) is not None

    def release(self, kernel: Kernel) -> list[Declaration]:
        """Gives up the declarations of a kernel whose entries go, unless other code needs them."""
        released = self._releasable.pop(kernel.key, [])
        self._gone.update(declaration.start for declaration in released)
        return released

    @cached_property
    def _releasable(self) -> dict[bytes, list[Declaration]]:
        used = {item.kernel.key for item in self._source.references if item.kernel and item.role in ("use", "alias")}
        found = defaultdict(list)
        for declaration in self._source.declarations:
            if declaration.kernel.key not in used:
                found[declaration.kernel.key].append(declaration)
        return found

    def remove(self, declarations: list[Declaration]) -> None:
        for declaration in declarations:
            self._lines.remove(declaration.start, declaration.end)

    def add(self, addition: Addition, entry_anchor: Anchor | None, former: list[Declaration], mates: Mates) -> None:
        """In place of one of `former`, which it takes off that list, or where the entry stands among the entries."""
        listing = self._listing(addition)
        for old in former:
            row = listing.find(old.kernel.key)
            if row and row.start == old.start and self._fits(old, addition):
                former.remove(old)
                replace_row(self._draft, row, self._call(addition, row), listing)
                return
        if addition.commented and self._revive(addition, listing):
            return
        anchor = self._anchor(addition, entry_anchor, listing, mates)
        if anchor is None:
            self._add_above_table(addition)
            return
        guards = _full_guards(addition)
        block = self._source.outline.block_at(anchor.row.start)
        gap = self._lines.gap_at(anchor, guards, block.head if block.path else -1)
        if not implies(guards, gap.guards) or gap.offset > addition.place.table.start:
            self._add_above_table(addition)
            return
        indent = self._text.indent(anchor.row.start)
        neighbours = listing.around(anchor.row.start)
        lines = laid_out(self._draft, self._call(addition, neighbours[0]), indent, neighbours)
        heading = heading_lines(self._text, anchor, addition, indent)
        missing = tidied(beyond(guards, gap.guards))
        self._lines.add(gap, NewRow(order_of(addition, anchor), lines, missing, heading))

    def _fits(self, old: Declaration, addition: Addition) -> bool:
        table_guards = addition.place.table.guards
        guards = _full_guards(addition)
        return implies(guards, old.guards) and equivalent(table_guards + old.guards, guards)

    def _anchor(self, addition: Addition, entry_anchor: Anchor | None, listing: Listing, mates: Mates) -> Anchor | None:
        signature = addition.kernel.signature
        guards = _full_guards(addition)
        mirrored = listing.find(entry_anchor.row.kernel.key) if entry_anchor else None
        if entry_anchor and mirrored and mirrored.signature[:4] == signature[:4]:
            return Anchor(mirrored, entry_anchor.is_before)
        headed = listing.beside_siblings(signature, guards, mates) or listing.under_heading(signature, guards)
        if headed and (not mirrored or headed.heading or mirrored.signature.since != signature.since):
            return headed
        if entry_anchor and mirrored:
            return Anchor(mirrored, entry_anchor.is_before)
        return listing.anchor(signature, guards, mates)

    def _revive(self, addition: Addition, listing: Listing) -> bool:
        """Replaces the commented-out declaration, if there is one in a fit place."""
        for old in self._commented:
            is_visible = old.namespace == addition.definition.namespace and old.start < addition.place.table.start
            if old.kernel.key == addition.kernel.key and is_visible and self._fits(old, addition):
                neighbours = listing.around(old.start)
                call = self._call(addition, neighbours[0] if neighbours else None)
                replace_row(self._draft, Span(old.start, old.end), call, listing)
                return True
        return False

    def _add_above_table(self, addition: Addition) -> None:
        table = addition.place.table
        item = table.function.item.start if table.function else table.start
        start = self._text.lead_start(item)
        if self._source.namespace_at(item) != addition.definition.namespace or not self._text.starts_line(start):
            raise Refused("it needs a forward declaration, and the file has no place for one in its namespace")
        gap = Gap(self._text.line_start(start), self._source.guards_at(start))
        lines = laid_out(self._draft, self._call(addition, None), self._text.indent(item), [])
        guards = tidied(beyond(_full_guards(addition), gap.guards))
        self._lines.add(gap, NewRow(order_of(addition, None), lines, guards))

    def _call(self, addition: Addition, model: Row | None) -> RowText:
        keyword, alias = macro_of_declaration(self._text, model) if model else (b"class", b"")
        offset = model.start if model else addition.place.table.start
        return self._speller.class_name(addition.kernel, offset, alias).between(keyword + b" ", b";")

    def _listing(self, addition: Addition) -> Listing:
        """The declarations above the table, in the kernel's namespace."""
        table = addition.place.table
        namespace = addition.definition.namespace
        if (table, namespace) not in self._listings:
            rows = _rows(self._source.declarations, table, namespace)
            span = Span(self._text.lead_start(rows[0].start), rows[-1].end) if rows else Span(0, 0)
            self._listings[table, namespace] = Listing(self._text, rows, span)
        return self._listings[table, namespace]

    @cached_property
    def _commented(self) -> list[Declaration]:
        """Not those in a longer block comment, where no code can go."""
        return list(commented_declarations(self._source))


def _rows(declarations: list[Declaration], table: Table, namespace: Namespace) -> list[Row]:
    rows = []
    for item in declarations:
        if item.namespace == namespace and item.start < table.start:
            rows.append(Row(item.start, item.end, item.guards, item.kernel, item.kernel.signature))
    return rows


def _full_guards(addition: Addition) -> Guards:
    return addition.place.table.guards + addition.guards
