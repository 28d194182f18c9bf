"""Spells entries and declarations as their neighbours are spelled, and keeps the two in step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kregmod.cpp.conditions import Guards, beyond, equivalent, implies
from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD, Span, Text
from kregmod.engine.draft import Draft
from kregmod.engine.rows import RowText
from kregmod.kernels.model import Declaration, Entry, Kernel, Table
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.sync.lines import Gap, Lines, NewRow, tidied
from kregmod.sync.listing import (
    Anchor,
    DefinitionOrder,
    Listing,
    Row,
    heading_lines,
    laid_out,
    nearest,
    order_of,
    replace_row,
)
from kregmod.sync.steps import Addition, Refused


class Speller:
    def __init__(self, source: Source) -> None:
        self._source = source

    def read_back(self, call: RowText, offset: int) -> Entry | None:
        """The one entry that this text would be at `offset`."""
        text = call.on_one_line()
        entries = list(self._source.entry_reader.read(text, Span(0, len(text)), offset))
        return entries[0] if len(entries) == 1 else None

    def wrapper_call(self, kernel: Kernel, offset: int, preferred: bytes) -> RowText | None:
        """A call of a macro that stands for the whole entry."""
        for macro in self._macros(offset, preferred):
            pattern = self.read_back(_with_own_parameters(macro), offset)
            if pattern is None or pattern.kernel is None:
                continue
            call = _fitted(macro, pattern.kernel, kernel)
            if call is None:
                continue
            entry = self.read_back(call, offset)
            if entry and entry.kernel and entry.kernel.key == kernel.key:
                return call
        return None

    def class_name(self, kernel: Kernel, offset: int, alias: bytes) -> RowText:
        """Through an alias macro, if the neighbour has one, and one fits."""
        in_full = RowText(kernel.macro, kernel.arguments.split(b","))
        if not alias:
            return in_full
        for macro in self._macros(offset, alias):
            pattern = self._named(_with_own_parameters(macro), offset)
            if pattern is None:
                continue
            call = _fitted(macro, pattern, kernel)
            if call is None:
                continue
            named = self._named(call, offset)
            if named and named.key == kernel.key:
                return call
        return in_full

    def _named(self, call: RowText, offset: int) -> Kernel | None:
        named = self._source.macros.kernel(call.head, b",".join(call.arguments), offset)
        return named[1] if named else None

    def _macros(self, offset: int, preferred: bytes) -> Iterator[Macro]:
        """The macros with parameters that lead to a class name, and hold at `offset`."""
        macros = self._source.macros
        for name in [preferred, *sorted(macros.naming - {preferred})]:
            macro = macros.definition(name, offset)
            if macro and macro.parameters and b"..." not in macro.parameters and not macros.is_class_name(name):
                yield macro


def _with_own_parameters(macro: Macro) -> RowText:
    return RowText(macro.name, list(macro.parameters or ()))


def _fitted(macro: Macro, pattern: Kernel, kernel: Kernel) -> RowText | None:
    """The call that makes `kernel`, of a macro that makes `pattern` of its own parameters."""
    slots = pattern.arguments.split(b",")
    values = kernel.arguments.split(b",")
    if pattern.macro != kernel.macro or len(slots) != len(values):
        return None
    given = dict(zip(slots, values, strict=True))
    arguments = []
    for parameter in macro.parameters or ():
        if parameter not in given:
            return None
        arguments.append(given[parameter])
    return RowText(macro.name, arguments)


def macro_of_declaration(text: Text, row: Row) -> tuple[bytes, bytes]:
    """Its keyword, and its alias macro if it has one."""
    keyword, name = WORD.findall(text.code, row.start, row.end)[:2]
    return keyword, b"" if name == row.kernel.macro else name


def may_declare(addition: Addition) -> bool:
    """`class X` in an entry declares X in the table's own scope."""
    table = addition.place.table
    return table.function is None and table.namespace == addition.definition.namespace


def model_entry(listing: Listing, addition: Addition, anchor: Anchor | None) -> Entry | None:
    """The entry whose spelling the new one takes: the nearest of its domain."""
    if anchor is None or not listing.rows:
        return None
    return nearest(listing.of_domain(addition.kernel.signature), anchor.row.start)[0].entry


def entry_text(addition: Addition, model: Entry | None) -> RowText:
    """Without its comma."""
    source = addition.place.source
    speller = Speller(source)
    offset = model.start if model else addition.place.table.initializer.start
    if model and model.wrapper:
        wrapped = speller.wrapper_call(addition.kernel, offset, model.wrapper)
        if wrapped:
            return wrapped
    name = speller.class_name(addition.kernel, offset, model.alias if model else b"")
    opening = model.spelling if model and model.spelling else source.template + b"<"
    plain = name.between(opening, b">")
    entry = speller.read_back(plain, offset)
    keyword = _keyword(addition, model)
    if not keyword or entry is None or entry.keyword or entry.is_qualified:
        return plain
    return name.between(b"%b%b " % (opening, keyword), b">")


def _keyword(addition: Addition, model: Entry | None) -> bytes:
    """Empty where the table's entries rely on forward declarations."""
    place = addition.place
    if not may_declare(addition):
        return b""
    if model and model.keyword:
        return model.keyword
    for item in place.registrations:
        if item.entry.keyword:
            return item.entry.keyword
    return b"" if place.registrations or place.source.declarations else b"class"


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

    def add(
        self, addition: Addition, entry_anchor: Anchor | None, former: list[Declaration], order: DefinitionOrder
    ) -> None:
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
        anchor = self._anchor(addition, entry_anchor, listing, order)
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

    def _anchor(
        self, addition: Addition, entry_anchor: Anchor | None, listing: Listing, order: DefinitionOrder
    ) -> Anchor | None:
        signature = addition.kernel.signature
        guards = _full_guards(addition)
        mirrored = listing.find(entry_anchor.row.kernel.key) if entry_anchor else None
        if entry_anchor and mirrored and mirrored.signature[:4] == signature[:4]:
            return Anchor(mirrored, entry_anchor.is_before)
        headed = listing.beside_siblings(signature, guards, order) or listing.under_heading(signature, guards)
        if headed and (not mirrored or headed.heading or mirrored.signature.since != signature.since):
            return headed
        if entry_anchor and mirrored:
            return Anchor(mirrored, entry_anchor.is_before)
        return listing.anchor(signature, guards, order)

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
