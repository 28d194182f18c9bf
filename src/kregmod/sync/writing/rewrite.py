"""Carries out the steps for one file."""

from __future__ import annotations

import re
from collections import Counter

from kregmod.cpp.conditions import Guards, beyond, equivalent
from kregmod.cpp.spans import Span
from kregmod.engine.codemod import Codemod
from kregmod.engine.draft import Draft
from kregmod.engine.rows import RowText
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.provider import Place, Registration
from kregmod.kernels.signature import title
from kregmod.kernels.source import Source
from kregmod.sync.steps import Addition, Refused, Step
from kregmod.sync.writing.comments import entry_indent, realign_comments, reindent_comments
from kregmod.sync.writing.declarations import Declarations
from kregmod.sync.writing.lines import Gap, Lines, NewRow, tidied
from kregmod.sync.writing.listing import Anchor, FileMates, Listing, Row, nearest
from kregmod.sync.writing.rows import commented_row, heading_lines, laid_out, listing_of, order_of, replace_row
from kregmod.sync.writing.spelling import Speller, entry_text, may_declare, model_entry
from kregmod.workspace.patterns import matches

_EMPTY_ELEMENT = re.compile(rb"[{,](?=\s*,)")


class Rewrite(Codemod):
    """A codemod for one file and one run, so that the engine checks it like any other."""

    name = "sync"
    summary = "Makes a file's entries follow the definitions."

    def __init__(self, draft: Draft, steps: list[Step], mates: FileMates) -> None:
        self._draft = draft
        self._text = draft.text
        self._steps = steps
        self._mates = mates
        self._lines = Lines(draft)
        self._declarations = Declarations(draft, self._lines)
        self._speller = Speller(draft.source)
        self._listings: dict[Table, Listing] = {}
        self._deleted: set[Entry] = set()
        self._handed_over: set[int] = set()  # the starts of the entries whose comments a new one has
        self.refused: tuple[Step, str] | None = None  # the draft is then of no use

    def plan(self, draft: Draft) -> None:
        for step, former in zip(self._steps, self._release_declarations(), strict=True):
            try:
                self._carry_out(step, former)
            except Refused as refusal:
                self.refused = step, str(refusal)
                return
        spans = {Span(entry.start, entry.end) for entry in self._deleted}  # the entries of one macro share theirs
        for start, end in spans:
            self._lines.remove(start, end, keeps_comments=start not in self._handed_over)
        self._add_missing_commas()
        self._lines.write()
        reindent_comments(draft, draft.source.tables)
        realign_comments(draft)

    def _release_declarations(self) -> list[list[Declaration]]:
        """For each step, the declarations of a kernel whose last entry it removes."""
        staying: Counter[bytes] = Counter()
        for table in self._draft.source.tables:
            for entry in table.entries:
                if entry.kernel:
                    staying[entry.kernel.key] += 1
        released = []
        for step in self._steps:
            former: list[Declaration] = []
            removal, _ = step.part_in(self._draft.path)
            if removal:
                staying[removal.kernel.key] -= 1
                if not staying[removal.kernel.key]:
                    former = self._declarations.release(removal.kernel)
            released.append(former)
        return released

    def check(self, draft: Draft, result: Source) -> str | None:
        additions = []
        for step in self._steps:
            _, addition = step.part_in(draft.path)
            if addition:
                additions.append(addition)
        return misnamed_class(result, additions) or misplaced_comma(draft.source, result)

    def _carry_out(self, step: Step, former: list[Declaration]) -> None:
        draft = self._draft
        removal, addition = step.part_in(draft.path)
        if removal:
            draft.will_remove(removal.table, removal.entry)
            self._deleted.add(removal.entry)
        if addition:
            self._add(addition, removal, former)
        self._declarations.remove(former)
        if removal and addition:
            draft.counts["entries_replaced"] += 1
        else:
            draft.counts["entries_added" if addition else "entries_removed"] += 1

    def _add(self, addition: Addition, removal: Registration | None, former: list[Declaration]) -> None:
        table = addition.place.table
        listing = self._listing(addition.place)
        guards = table.guards + addition.guards
        old = removal.entry if removal and removal.table is table else None
        commented = commented_row(self._text, addition.commented) if addition.commented else None
        if removal and old:
            anchor: Anchor | None = Anchor(Row(old.start, old.end, old.guards, removal.kernel, removal.signature))
        elif commented:
            anchor = Anchor(commented, is_before=True)
            self._lines.remove(commented.start, commented.end, keeps_comments=False)
        else:
            anchor = listing.anchor(addition.kernel.signature, guards, self._mates(addition.definition))
        call = entry_text(addition, old or model_entry(listing, addition, anchor))
        if old and _stands_alone(old, table) and equivalent(old.guards, guards):
            self._deleted.remove(old)
            replace_row(self._draft, Span(old.start, old.end), call, listing, kept_tail=b",")
            guards = old.guards
        else:
            comments = self._lines.comments_of(old.start, old.end) if old and old.start not in self._handed_over else []
            self._handed_over.update([old.start] if old else [])
            guards = self._insert(addition, call, anchor, self._gap(addition, anchor), comments)
        self._draft.will_add(table, str(addition.kernel).encode(), guards)
        self._declare(addition, call, anchor, former)

    def _declare(self, addition: Addition, call: RowText, anchor: Anchor | None, former: list[Declaration]) -> None:
        table = addition.place.table
        entry = self._speller.read_back(call, anchor.row.start if anchor else table.initializer.start)
        if entry is None:
            raise Refused("the entry would not be understood")
        # A tool reads the kernels of a scraped file from its text, and cannot see through a macro.
        is_scraped = matches(self._draft.path, self._draft.config.scraped_files)
        is_hidden = is_scraped and bool(entry.wrapper or entry.alias)
        declares_itself = bool(entry.keyword) and may_declare(addition)
        if declares_itself and not is_hidden and not self._declarations.is_shadowed(addition):
            former += self._declarations.release(addition.kernel)
        elif not self._declarations.is_declared(addition):
            self._declarations.add(addition, anchor, former, self._mates(addition.definition))

    def _gap(self, addition: Addition, anchor: Anchor | None) -> Gap:
        table = addition.place.table
        guards = table.guards + addition.guards
        if anchor:
            return self._lines.gap_at(anchor, guards, table.start)
        end = table.initializer.start + 1
        for entry in table.entries:
            if entry.kind == "sentinel":
                end = max(end, entry.end)
        return self._lines.gap_after(end, guards, table.start)

    def _insert(
        self, addition: Addition, call: RowText, anchor: Anchor | None, gap: Gap, comments: list[bytes]
    ) -> Guards:
        """Gives the guards that the entry will have."""
        table = addition.place.table
        neighbours = self._listing(addition.place).around(gap.offset)
        indent = entry_indent(self._text, table, gap.offset)
        lines = laid_out(self._draft, call.between(b"", b","), indent, neighbours)
        lines = [indent + comment for comment in comments] + lines
        missing = tidied(beyond(addition.guards, gap.guards))
        heading = heading_lines(self._text, anchor, addition, indent)
        self._lines.add(
            gap, NewRow(order_of(addition, anchor), lines, missing, heading, self._text.indent(table.start))
        )
        return gap.guards + missing

    def _add_missing_commas(self) -> None:
        """The last entry may lack one."""
        for table in self._listings:
            last_gap = max(filter(table.initializer.holds, self._lines.gaps), default=0)
            ends = set()
            for entry in table.entries:
                if entry not in self._deleted and entry.end <= last_gap:
                    ends.add(entry.end)
            for end in sorted(ends):
                if not self._text.code.startswith(b",", self._text.next_code(end)):
                    self._draft.insert(end, b",")

    def _listing(self, place: Place) -> Listing:
        if place.table not in self._listings:
            self._listings[place.table] = listing_of(place)
        return self._listings[place.table]


def _stands_alone(entry: Entry, table: Table) -> bool:
    """Whether its text is its own, and not that of a macro which stands for several entries."""
    if not entry.wrapper:
        return True
    return [other.start for other in nearest(table.entries, entry.start)].count(entry.start) == 1


def misnamed_class(result: Source, additions: list[Addition]) -> str | None:
    """A new entry must name the class in the namespace of its definition."""
    found = set()
    for table, all_homes in Lookup(result).homes.items():
        for entry, homes in zip(table.entries, all_homes, strict=True):
            if entry.kernel:
                found.add((entry.kernel.key, homes))
    for addition in additions:
        if (addition.kernel.key, frozenset([addition.definition.namespace])) not in found:
            return f"the entry for {title(addition.kernel.signature)} would not name the defined class"
    return None


def misplaced_comma(before: Source, after: Source) -> str | None:
    """The reader of entries is lenient about commas, as each branch of an #if may have its own."""
    if _odd_commas(after) > _odd_commas(before):
        return "a table would have a comma too many or too few"
    return None


def _odd_commas(source: Source) -> int:
    text = source.text
    number = 0
    for table in source.tables:
        number += len(_EMPTY_ELEMENT.findall(text.code, *table.initializer))
        ends = {entry.end for entry in table.entries}  # the entries of one macro share theirs
        for end in ends:
            if text.code[text.next_code(end)] not in b",}":
                number += 1
    return number
