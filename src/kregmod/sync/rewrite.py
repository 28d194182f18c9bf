"""Turns the steps into a checked plan for each file: entries and declarations, spelled as their neighbours are."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from kregmod.cpp.conditions import equivalent, implies
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD, Span, show, squeeze
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.engine.rows import RowText
from kregmod.kernels.index import Index, Place, ProviderFile, Registration
from kregmod.kernels.model import Declaration, Entry, Kernel, Table, title
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.messages import Finding
from kregmod.sync.gate import fixed_size, included_entries, odd_comma
from kregmod.sync.lines import Anchor, Lines, Listing
from kregmod.sync.steps import NOT_SYNCED, Addition, Declined, ProvidedOperator, Step
from kregmod.workspace.memo import remembered


class Rewrite(Codemod):
    """A codemod for one file and one run, so that the engine checks it like any other."""

    name = "sync"
    summary = "Makes a file's entries follow the definitions."

    def __init__(self, draft: Draft, index: Index, steps: list[Step]) -> None:
        self.draft = draft
        self.refused: dict[ProvidedOperator, Finding] = {}  # the draft is then of no use
        self._text = draft.text
        self._source = draft.source
        self._index = index
        self._steps = steps
        self._lines = Lines(draft)
        self._spare: dict[bytes, list[Declaration]] = {}  # by their class: those that go, unless they are rewritten

    def plan(self, draft: Draft) -> None:
        leaving = {removal.entry: removal.kernel.key for removal, _ in self._steps if removal}
        staying = {entry.kernel.key for entry in draft.source.entries if entry.kernel and entry not in leaving}
        for key in set(leaving.values()) - staying:
            self._release(key)
        for step in self._steps:
            try:
                self._carry_out(step)
            except Declined as declined:
                place = step.removal or self._index.places[step.target.table]
                cause = f"{title(step.target.signature)}: {declined.cause}"
                self.refused.setdefault(step.operator, NOT_SYNCED.at(place.path, place.position, cause))
        for declaration in chain(*self._spare.values()):
            self._lines.remove(declaration)
        self._lines.write()

    def check(self, draft: Draft, result: Source) -> str | None:
        """A new entry must name the class in the namespace of its definition, and the commas must be right."""
        named = {(item.kernel.key, item.homes) for item in ProviderFile(draft.path, result).registrations}
        for _, addition in self._steps:
            if addition and (addition.kernel.key, frozenset([addition.definition.namespace])) not in named:
                return f"the entry for {title(addition.signature)} would not name the defined class"
        for old, new in zip(draft.source.tables, result.tables, strict=True):
            if (fault := odd_comma(result.text, new)) and not odd_comma(draft.text, old):
                return fault
        return None

    def _carry_out(self, step: Step) -> None:
        removal, addition = step
        for part in step.parts:
            if fault := self._fault(part.table):
                raise Declined(fault)
        spare = []
        if removal:
            table, entry = removal.table, removal.entry
            if entry.wrapper and sum(other.start == entry.start for other in table.entries) > 1:
                raise Declined(f"`{show(entry.wrapper)}` stands for other entries too")
            self.draft.will_remove(table, entry)
            self._lines.remove(entry)  # unless it is then replaced where it stands
            spare = self._spare.get(removal.kernel.key, [])
        if addition:
            old = removal.entry if removal and removal.table is addition.table else None
            if self._needs_declaration(addition, self._add(addition, old)):
                self._add_declaration(addition, spare)
        self.draft.counts["entries_replaced" if all(step) else "entries_added" if addition else "entries_removed"] += 1

    @remembered
    def _fault(self, table: Table) -> str | None:
        """Why no entry of a table can be changed."""
        parts = [part for step in self._steps for part in step.parts if part.table is table]
        if len(parts) == len(table.entries) and all(isinstance(part, Registration) for part in parts):
            return f"`{show(table.name)}` would be empty, which C++ does not allow"
        place = self._index.places[table]
        return included_entries(place) or odd_comma(self._text, table) or fixed_size(self._index, place)

    def _add(self, addition: Addition, old: Entry | None) -> Entry:
        """Gives the new entry as it will be read. `old` is the one in the same table that it replaces."""
        table, guards = addition.table, addition.guards
        listing = self._entries(table)
        anchor = Anchor(old.end) if old else self._entry_anchor(addition)
        row = spelled_entry(addition, old or listing.model(addition.signature, anchor))
        entry = read_back(self._source, row, anchor.offset)
        if entry is None:
            raise Declined("the entry would not be understood")
        comma = b"" if entry.has_comma else b","
        if old and equivalent(old.guards, guards) and old.has_comma == entry.has_comma:
            self._lines.replace(old, row, listing, comma)
            guards = old.guards
        else:
            gap = self._lines.gap_at(anchor, guards, table.start)
            guards = self._lines.add(addition, row.between(b"", comma), listing, anchor, gap, old)
        self.draft.will_add(table, str(addition.kernel).encode(), guards)
        return entry

    def _entry_anchor(self, addition: Addition) -> Anchor:
        table, text = addition.table, self._text
        if entry := addition.commented:  # its place is taken if `//` comments hold nothing else
            start, end = text.line_start(entry.start), text.line_end(entry.end)
            comments = text.comments_in(start, end)
            if comments and squeeze(text.data[start : entry.start] + text.data[entry.end : end]) in (b"//", b"//,"):
                self._lines.removed[comments[0].start] = end
                return Anchor(comments[0].start)
        sentinels = [entry.end for entry in table.entries if entry.kind == "sentinel"]
        return self._entries(table).anchor(addition) or Anchor(max(sentinels, default=table.initializer.start + 1))

    @remembered
    def _entries(self, table: Table) -> Listing[Entry]:
        return Listing(self._index, self._text, table.entries, table.initializer)

    def _release(self, key: bytes) -> None:
        """Gives up the declarations of a class, unless other code needs them."""
        if not any(
            item.kernel and item.kernel.key == key and item.role in ("use", "alias") for item in self._source.references
        ):
            self._spare.setdefault(key, [item for item in self._source.declarations if item.kernel.key == key])

    def _needs_declaration(self, addition: Addition, entry: Entry) -> bool:
        """To find its class wherever it is on. If the entry declares that, any old declaration goes."""
        draft, kernel, namespace = self.draft, addition.kernel, addition.definition.namespace
        # A tool reads the kernels of a scraped file from its text, and cannot see through a macro.
        is_hidden = draft.is_scraped and (entry.wrapper or entry.alias)
        declares_itself = entry.keyword and addition.may_declare and not is_hidden
        if declares_itself and draft.surroundings.namesake(draft.lookup, kernel, namespace) is None:
            self._release(kernel.key)
            return False
        limit = 0 if kernel.key in self._spare else addition.table.start  # a header's declarations come before 0
        return not any(
            place.offset < limit and place.namespace == namespace and implies(addition.guards, place.guards)
            for place in draft.lookup.declared.get(kernel.key, ())
        )

    def _add_declaration(self, addition: Addition, spare: list[Declaration]) -> None:
        """In place of a spare one, which it takes off that list, or of its commented-out form; else anew."""
        table, namespace = addition.table, addition.definition.namespace
        listing = self._declarations(table, namespace)
        commented = commented_declarations(self._source) if addition.commented else []
        for old in spare + [item for item in commented if item.kernel.key == addition.kernel.key]:
            is_in_reach = old.namespace == namespace and old.start < table.start
            if is_in_reach and equivalent(table.guards + old.guards, addition.guards):
                if old in spare:
                    spare.remove(old)
                self._lines.replace(old, spelled_declaration(addition, listing, Anchor(old.end)), listing)
                return
        anchor, gap = self._declaration_gap(addition, listing)
        self._lines.add(addition, spelled_declaration(addition, listing, anchor), listing, anchor, gap)

    def _declaration_gap(self, addition: Addition, listing: Listing[Any]) -> tuple[Anchor, int]:
        """Among the others, if it is on there wherever its entry is; else just above the table or its function."""
        source, table = self._source, addition.table
        if anchor := listing.anchor(addition):
            block = source.outline.block_at(anchor.offset)
            gap = self._lines.gap_at(anchor, addition.guards, block.head if block.path else -1)
            if implies(addition.guards, source.guards_at(gap)) and gap <= table.start:
                return anchor, gap
        start = self._text.lead_start(table.function.item.start if table.function else table.start)
        if source.namespace_at(start) != addition.definition.namespace or not self._text.starts_line(start):
            raise Declined("it needs a forward declaration, and its namespace has no place for one here")
        return Anchor(start), self._text.line_start(start)

    @remembered
    def _declarations(self, table: Table, namespace: Namespace) -> Listing[Declaration]:
        """Those above the table."""
        items = [item for item in self._source.declarations if item.namespace == namespace and item.start < table.start]
        span = Span(self._text.lead_start(items[0].start), items[-1].end) if items else Span(0, 0)
        return Listing(self._index, self._text, items, span)


def read_back(source: Source, row: RowText, offset: int) -> Entry | None:
    """The one entry that this text would be at `offset`."""
    text = row.on_one_line()
    entries = list(source.entry_reader.read(text, Span(0, len(text)), offset))
    return entries[0] if len(entries) == 1 else None


def spelled_entry(addition: Addition, model: Entry | None) -> RowText:
    """Without its comma."""
    source = addition.place.source
    offset = (model or addition.table.initializer).start
    if model and (call := _macro_call(addition, offset, model.wrapper)):
        return call
    name = _class_name(addition, offset, model.alias if model else b"")
    opening = (model and model.spelling) or source.template + b"<"
    entry = read_back(source, name.between(opening, b">"), offset)
    if entry and addition.may_declare and not entry.keyword and not entry.is_qualified:
        opening += _keyword(addition.place, model)
    return name.between(opening, b">")


def _keyword(place: Place, model: Entry | None) -> bytes:
    """With its blank. Empty where the table's entries rely on forward declarations."""
    if not place.registrations:
        return b"" if place.source.declarations else b"class "
    return next((entry.keyword + b" " for entry in (model, *place.table.entries) if entry and entry.keyword), b"")


def spelled_declaration(addition: Addition, listing: Listing[Declaration], anchor: Anchor) -> RowText:
    model = listing.model(addition.signature, anchor)
    if model is None:
        return _class_name(addition, addition.table.start, b"").between(b"class ", b";")
    keyword, macro = WORD.findall(addition.place.source.text.code, model.start, model.end)[:2]
    alias = b"" if macro == model.kernel.macro else macro
    return _class_name(addition, model.start, alias).between(keyword + b" ", b";")


def _class_name(addition: Addition, offset: int, alias: bytes) -> RowText:
    """Through an alias macro, if the neighbour has one, and one fits."""
    call = _macro_call(addition, offset, alias, addition.place.source.template + b"<", b">")
    return call or RowText(addition.kernel.macro, addition.kernel.arguments.split(b","))


def _macro_call(
    addition: Addition, offset: int, preferred: bytes, before: bytes = b"", after: bytes = b""
) -> RowText | None:
    """A call that is the kernel's entry between two texts. What a macro makes of its parameters tells them apart."""
    source, kernel = addition.place.source, addition.kernel

    def read(name: bytes, arguments: Iterable[bytes]) -> Kernel | None:
        entry = read_back(source, RowText(name, list(arguments)).between(before, after), offset)
        return entry.kernel if entry else None

    for name in [preferred, *sorted(source.macros.naming)] if preferred else ():
        macro = source.macros.definition(name, offset)
        if not macro or not macro.parameters or macro.is_variadic or source.macros.is_class_name(name):
            continue
        if (pattern := read(name, macro.parameters)) and pattern.macro == kernel.macro:
            given = dict(zip(pattern.arguments.split(b","), kernel.arguments.split(b","), strict=False))
            arguments = [given[parameter] for parameter in macro.parameters if parameter in given]
            if (found := read(name, arguments)) and found.key == kernel.key:
                return RowText(name, arguments)
    return None
