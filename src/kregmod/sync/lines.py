"""Where a new row goes among entries or declarations, and how rows come and go between the lines of a file."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, zip_longest
from typing import Any, Generic, NamedTuple, TypeVar

from kregmod.cpp.conditions import Guards, beyond, equivalent, implies
from kregmod.cpp.text import BLANKS, Span, Text, end_of
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH, RowText, row_lines, width
from kregmod.kernels.index import Index
from kregmod.kernels.model import Declaration, Entry, Signature
from kregmod.sync.steps import Addition
from kregmod.workspace.grouping import by_key, runs_of
from kregmod.workspace.memo import remembered

_IN_VIEW = 150  # rows on each side
_HEADING = re.compile(
    rb"""^ [ \t]* (?P<lead> // [ \t]* opset [ ]? ) (?P<first> \d+ )    # // Opset 22
         (?: [ ]* (?: - | to ) [ ]* (?P<last> \d+ ) )?                # // opset 1 to 9
         (?P<stop> [.:]? ) [ \t\r]* $
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_Item = TypeVar("_Item", Entry, Declaration)
_DEFINED = re.compile(r"(!?)defined\((\w+)\)")
_NEGATED = re.compile(r"^!\((!?defined\(\w+\))\)$")  # the guard of an #else, such as !(defined(A))
_INDENT = b"    "
_LONG_ROWS_ASKED = 10
_NEARBY = 40  # rows
_A_LITTLE = 4  # columns
_RARELY = 4  # long lines for each wrapped one


class Row(NamedTuple):
    start: int
    end: int
    guards: Guards
    signature: Signature

    @property
    def since(self) -> int:
        return self.signature.since or 0


class Anchor(NamedTuple):
    offset: int  # the start of the code that a new row goes above, or the end of the code that it goes below
    heading: re.Match[bytes] | None = None  # if the row needs a new heading, the one to model that on


class Listing(Generic[_Item]):
    def __init__(self, index: Index, text: Text, items: Sequence[_Item], span: Span) -> None:
        self._items: dict[int, _Item] = {item.start: item for item in items}
        self._rows = [Row(item.start, item.end, item.guards, item.kernel.signature) for item in items if item.kernel]
        self.by_operator = by_key((row.signature[:3], row) for row in self._rows)
        self._definitions = index.definitions
        self._text = text
        self._span = span

    def anchor(self, addition: Addition) -> Anchor | None:
        """None if there is no row."""
        signature, since = addition.signature, addition.signature.since or 0
        relatives = self.by_operator[signature[:3]]
        if siblings := [row for row in relatives if row.since == since]:
            return self._among_siblings(siblings, addition)
        if end_of_section := self._end_of_section(signature.domain, since):
            return end_of_section
        if relatives:
            return Anchor(max((row.end for row in relatives if row.since < since), default=relatives[0].start))
        return self._end_of(signature[:2], addition.guards) if self._rows else None

    @remembered
    def _end_of_section(self, domain: str, since: int) -> Anchor | None:
        """Of the latest that starts by an opset. Each domain counts its opsets by itself, and one has the headings."""
        text, (start, end) = self._text, self._span
        headings = list(_HEADING.finditer(text.data, text.line_start(start), end))
        firsts = [self._index_at(heading.start()) for heading in headings]
        anchors: dict[int, Anchor] = {}
        headed_domain = None
        for heading, first, following in zip_longest(headings, firsts, firsts[1:]):
            opsets = range(int(heading["first"]), int(heading["last"] or heading["first"]) + 1)
            rows = self._rows[first:following]
            # A comment above a single kernel may look like a heading, but a heading fits most of its rows.
            if rows and 2 * sum(row.since in opsets for row in rows) >= len(rows):
                headed_domain = rows[0].signature.domain
                if opsets.start <= since:
                    anchors.setdefault(opsets.start, Anchor(rows[-1].end, None if since in opsets else heading))
        return anchors[max(anchors)] if anchors and domain == headed_domain else None

    def _among_siblings(self, rows: list[Row], addition: Addition) -> Anchor:
        """Among the other types of the same opset: after the one whose definition it follows, else after all."""
        fitting = {row.signature: row for row in rows if equivalent(row.guards, addition.guards)}
        defined = [item.signature for item in self._definitions.of_file(addition.definition.path).definitions]
        own = defined.index(addition.signature) if addition.signature in defined else len(defined)
        above = list(filter(None, map(fitting.get, defined[:own])))
        below = list(filter(None, map(fitting.get, defined[own + 1 :])))
        if not below:
            return _below_last(rows, addition.guards)
        return Anchor(above[-1].end if above else min(below).start)

    @remembered
    def _end_of(self, domain: tuple[str, str], guards: Guards) -> Anchor:
        return _below_last([row for row in self._rows if row.signature[:2] == domain] or self._rows, guards)

    def around(self, offset: int) -> list[Row]:
        """The rows near an offset, from the nearest on."""
        index = self._index_at(offset)
        return sorted(self._rows[max(index - _IN_VIEW, 0) : index + _IN_VIEW], key=lambda row: abs(row.start - offset))

    def model(self, signature: Signature, anchor: Anchor) -> _Item | None:
        """The one whose spelling a new one takes: the nearest of its domain."""
        if not self._rows:
            return None
        own = self._rows[max(self._index_at(anchor.offset + 1) - 1, 0)]
        return self._items[min(self.around(own.start), key=lambda row: row.signature[:2] != signature[:2]).start]

    def _index_at(self, offset: int) -> int:
        return bisect_left(self._rows, offset, key=lambda row: row.start)


def _below_last(rows: list[Row], guards: Guards) -> Anchor:
    """Best is a row under the same guards, whose #if the new one can join."""
    return Anchor(max([row for row in rows if equivalent(row.guards, guards)] or rows).end)


class NewRow(NamedTuple):
    order: tuple[object, ...]  # among the rows of one gap
    lines: list[bytes]
    guards: Guards = ()  # that it needs besides the gap's
    heading: bytes = b""  # the line of a new heading that it stands under


class Lines:
    """A gap is where new rows go: the start of a line, unless code shares the line."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._text = draft.text
        self._source = draft.source
        self._gaps: dict[int, list[NewRow]] = defaultdict(list)
        self.removed: dict[int, int] = {}  # the end of each row that goes, by its start
        self._succeeded: set[int] = set()  # the starts of those whose comments a new row has

    def gap_at(self, anchor: Anchor, guards: Guards, within: int) -> int:
        """It leaves the #if blocks that start after `within`, and that `guards` do not imply."""
        text, guards_at, (offset, heading) = self._text, self._source.guards_at, anchor
        if heading:  # the new one stands in no block that its model is outside of
            shared = [guard for guard in guards_at(heading.start()) if implies(guards, (guard,))]
            guards = (*guards_at(max(within, 0)), *shared)
        is_above, gap = text.starts_line(offset), self._with_trail(offset)
        if is_above:
            gap = text.line_start(offset)
        elif text.ends_line(gap):
            gap = text.next_line(gap)
        for conditional in self._source.preprocessor.conditionals:
            start, end = conditional.span
            if within < start < gap < end and not implies(guards, guards_at(gap)):
                gap = text.line_start(start) if is_above else text.next_line(end)
        return gap

    def _with_trail(self, end: int) -> int:
        """Past the comma of a row, and the comments and blanks that follow on its line."""
        text = self._text
        following = text.next_code(end)
        has_comma = text.code.startswith(b",", following) and not text.directives_in(end, following)
        return end_of(BLANKS, text.data, text.trail_end(following + 1 if has_comma else end))

    def add(
        self,
        addition: Addition,
        row: RowText,
        listing: Listing[Any],
        anchor: Anchor,
        gap: int,
        old: Entry | None = None,
    ) -> Guards:
        """The row gets the comments of `old`, a removed one. Gives the guards that it will have."""
        text, signature, table = self._text, addition.signature, addition.table
        is_entry, since = table.initializer.holds(gap), signature.since or 0
        neighbours = listing.around(gap)
        indents = (text.indent(other.start) for other in neighbours if text.starts_line(other.start))
        indent = next(indents, text.indent(table.start) + _INDENT if is_entry else text.indent(gap))
        lines = self._laid_out(row, indent, neighbours)
        if old:
            lines[:0] = self._comments(old.start, self.removed[old.start])
            self._succeeded.add(old.start)
        present = self._source.guards_at(gap)
        guards = tuple(map(_tidied, beyond(addition.guards, present)))
        heading = b""
        if model := anchor.heading:
            # clang-format indents a comment above a directive like the table's head.
            heading = text.indent(table.start) if guards and is_entry else indent
            heading += b"%b%d%b" % (model["lead"], since, model["stop"])

        # Operators that have rows come first, new sections last, and each operator stays together.
        order = (
            since if heading else 0,
            not listing.by_operator[signature[:3]],
            signature.operator,
            since,
            len(addition.guards),
        )
        self._gaps[gap].append(NewRow((*order, addition.definition.position), lines, guards, heading))
        return present + guards

    def _laid_out(self, row: RowText, indent: bytes, neighbours: list[Row]) -> list[bytes]:
        """The lines of a row. One that is too long is wrapped, unless the nearest long rows rarely are."""
        text, limit = self._text, self._draft.config.get(LINE_LENGTH)
        line = indent + row.on_one_line()
        if width(line) <= limit:
            return [line]
        wraps_nearby = any(text.line_end(other.start) < other.end for other in neighbours[:_NEARBY])
        # Where lines are wrapped, one that is a little too long does not excuse one that is far too long.
        least = max(width(line) - _A_LITTLE, limit) if wraps_nearby else limit
        written = (
            text.data[text.line_start(other.start) : other.end] for other in neighbours if text.starts_line(other.start)
        )
        long = list(islice((lines for lines in written if b"\n" in lines or width(lines) >= least), _LONG_ROWS_ASKED))
        wrapped = [lines.splitlines()[0] for lines in long if b"\n" in lines]
        if len(long) - len(wrapped) > _RARELY * len(wrapped):
            return [line]
        return row_lines(row, indent, limit, may_align=not (wrapped and wrapped[0].endswith(b"(")))

    def replace(self, old: Entry | Declaration, row: RowText, listing: Listing[Any], kept_tail: bytes = b"") -> None:
        """Writes a row where one stands. `kept_tail` counts for the width, but is in the file already."""
        text, (start, end) = self._text, old[:2]
        self.removed.pop(start, None)
        indent = text.indent(start)
        lines = self._comments(start, end) + self._laid_out(row.between(b"", kept_tail), indent, listing.around(start))
        self._draft.replace(start, end, text.newline.join(lines).removeprefix(indent).removesuffix(kept_tail))

    def remove(self, old: Entry | Declaration) -> None:
        """A row with its comma."""
        self.removed[old.start] = self._with_trail(old.end)

    def _comments(self, start: int, end: int) -> list[bytes]:
        """Those inside a row that goes stay, on lines of their own."""
        return [self._text.indent(start) + item.of(self._text.data) for item in self._text.comments_in(start + 1, end)]

    def write(self) -> None:
        """Rows that only removed lines divide become one run, so that they share their #if blocks."""
        text, past_removal = self._text, {}
        for start, end in self.removed.items():
            above = text.line_start(start) if text.starts_line(start) else start
            if start not in self._succeeded and (comments := self._comments(start, end)):
                self._gaps[above].append(NewRow((-1,), comments))
            if text.has_own_lines(start, end):
                past_removal[above] = text.next_line(end)
        runs: dict[int, list[NewRow]] = defaultdict(list)
        for gap, rows in sorted(self._gaps.items()):
            while gap in past_removal:
                gap = past_removal[gap]
            runs[gap] += sorted(rows, key=lambda row: row.order)
        self._gaps = runs
        self._add_missing_commas()
        for gap, rows in runs.items():
            self._insert(gap, rows)
        for start, end in self.removed.items():
            self._delete(start, end)

    def _add_missing_commas(self) -> None:
        """The last entry may lack one."""
        text = self._text
        for table in self._source.tables:
            last_gap = max(filter(table.initializer.holds, self._gaps), default=0)
            for end in {item.end for item in table.entries if not item.has_comma and item.start not in self.removed}:
                if end <= last_gap and not text.code.startswith(b",", text.next_code(end)):
                    self._draft.insert(end, b",")

    def _with_directives(self, rows: Iterable[NewRow], depth: int) -> Iterator[bytes]:
        """The rows stand inside their first `depth` guards already."""
        for guard, block in groupby(rows, key=lambda row: row.guards[depth : depth + 1]):
            if guard:
                yield from (self._directive(*guard), *self._with_directives(block, depth + 1), b"#endif")
            else:
                yield from (line for row in block for line in row.lines)

    def _directive(self, guard: str) -> bytes:
        """`#ifdef A` or `#if defined(A)`: as the file writes this condition, else as it writes others."""
        if simple := _DEFINED.fullmatch(guard):
            macro = simple[2].encode()
            tests = [item for item in self._text.directives if item.name.startswith(b"if")]
            names = [item.name for item in [item for item in tests if macro in item.body] or tests]
            if 2 * names.count(b"if") <= len(names):
                return (b"#ifndef " if simple[1] else b"#ifdef ") + macro
        return b"#if " + guard.encode()

    def _insert(self, gap: int, rows: list[NewRow]) -> None:
        text = self._text
        lines: list[bytes] = []
        for section in runs_of(rows, lambda one, other: one.heading.strip() == other.heading.strip()):
            if heading := section[0].heading:
                lines += b"", heading
            lines += self._with_directives(section, 0)
        if gap == text.line_start(gap):
            self._draft.insert_lines(gap, lines)
        else:
            is_vacated = any(end == gap and text.starts_line(start) for start, end in self.removed.items())
            opening = b"" if is_vacated else text.newline
            start = gap if gap in self.removed.values() else text.before_blanks(gap)
            self._draft.replace(start, gap, opening + text.newline.join([*lines, self._indent_for(gap)]))

    def _indent_for(self, offset: int) -> bytes:
        """For the code at `offset`, once it starts a line. A table's closing brace stands under its head."""
        heads = (table.start for table in self._source.tables if offset == table.initializer.end - 1)
        return self._text.indent(next(heads, offset))

    def _delete(self, start: int, end: int) -> None:
        text, draft, branches_at = self._text, self._draft, self._source.preprocessor.branches_at
        block = branches_at(start)
        shares_block = (branches_at(gap)[: len(block)] == block for gap in self._gaps)
        if not text.starts_line(start):
            is_last = text.ends_line(end) and start not in (*self.removed.values(), *self._gaps)
            draft.replace(text.before_blanks(start) if is_last else start, end, b"")
        elif not text.ends_line(end):  # as in `entry};`
            draft.replace(text.line_start(start), end, b"" if end in self._gaps else self._indent_for(end))
        elif text.next_line(end) in self._gaps or (block and any(shares_block)):
            # The engine would tidy away a blank line or an #if block that the new rows need.
            draft.replace(text.line_start(start), text.next_line(end), b"")
        else:
            draft.delete(start, end)


def _tidied(guard: str) -> str:
    """`!defined(A)` for the `!(defined(A))` of an #else."""
    return _NEGATED.sub(r"!\1", guard).replace("!!defined", "defined")
