"""A table's entries or a file's declarations, as rows under opset headings: where a new row goes, and how."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

from kregmod.cpp.conditions import Guards, equivalent, implies
from kregmod.cpp.text import Span, Text
from kregmod.engine.draft import Draft
from kregmod.engine.rows import LINE_LENGTH, RowText, row_lines, width
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Place
from kregmod.kernels.model import Entry, Kernel, Signature
from kregmod.sync.steps import Addition

_IN_VIEW = 150  # rows on each side
_HEADING = re.compile(
    rb"""(?P<lead> // \s* opset [ ]? ) (?P<first> \d+ )          # // Opset 22
         (?: \s* (?: - | to ) \s* (?P<last> \d+ ) )?             # // opset 1 to 9
         (?P<stop> [.:]? ) \s* \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LONG_ROWS_ASKED = 10
_NEARBY = 40  # rows
_A_LITTLE = 4  # columns
_RARELY = 4  # long lines for each wrapped one


class Row(NamedTuple):
    start: int
    end: int
    guards: Guards
    kernel: Kernel
    signature: Signature
    entry: Entry | None = None  # for a row of a table


_Placed = TypeVar("_Placed", Row, Entry)


class Heading(NamedTuple):
    start: int
    first: int
    last: int
    lead: bytes
    stop: bytes

    def worded_for(self, opset: int) -> bytes:
        return b"%b%d%b" % (self.lead, opset, self.stop)


class Anchor(NamedTuple):
    """Beside a row, and perhaps under a new heading."""

    row: Row
    is_before: bool = False
    heading: Heading | None = None  # the one to model the new heading on


class DefinitionOrder(NamedTuple):
    """The keys of the kernels that one file defines, above and below a new one."""

    above: list[bytes]
    below: list[bytes]


def last_fitting(rows: list[Row], guards: Guards) -> Row:
    """Best is a row under the same guards, whose #if the new one can join."""
    for row in reversed(rows):
        if equivalent(row.guards, guards):
            return row
    return rows[-1]


def last_open_to(rows: list[Row], guards: Guards) -> Row:
    """The last row under these guards; else the last that is on wherever they hold; else the last of all."""
    last = {row.guards: row for row in rows}
    candidates = sorted(row for row in last.values() if implies(guards, row.guards))
    return last_fitting(candidates or sorted(last.values()), guards)


def nearest(items: Sequence[_Placed], offset: int) -> list[_Placed]:
    """Of rows or entries in their order, those around an offset, from the nearest on."""
    index = bisect_left(items, offset, key=lambda item: item.start)
    return sorted(items[max(index - _IN_VIEW, 0) : index + _IN_VIEW], key=lambda item: abs(item.start - offset))


def in_opset_order(relatives: list[Row], signature: Signature, guards: Guards) -> Anchor:
    """After the operator's earlier opsets; where each type has a run of its own, after that type's."""
    if _are_grouped_by_type(relatives):
        of_type = []
        for row in relatives:
            if row.signature.types == signature.types:
                of_type.append(row)
        if not of_type:
            return Anchor(last_fitting(relatives, guards))
        relatives = of_type
    for row in reversed(relatives):
        if (row.signature.since or 0) <= (signature.since or 0):
            return Anchor(row)
    return Anchor(relatives[0], is_before=True)


def _are_grouped_by_type(rows: list[Row]) -> bool:
    changes_of_type = changes_of_opset = 0
    for one, other in pairwise(rows):
        if one.signature.types != other.signature.types:
            changes_of_type += 1
        if one.signature.since != other.signature.since:
            changes_of_opset += 1
    return changes_of_type < changes_of_opset


OrderInFile = Callable[[Definition], DefinitionOrder]


class Listing:
    def __init__(self, text: Text, rows: list[Row], span: Span) -> None:
        self.rows = rows
        self._text = text
        self._span = span
        self._by_operator: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        self._by_domain: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._by_key: dict[bytes, Row] = {}
        for row in rows:
            self._by_operator[row.signature[:3]].append(row)
            self._by_domain[row.signature[:2]].append(row)
            self._by_key.setdefault(row.kernel.key, row)

    def anchor(self, signature: Signature, guards: Guards, order: DefinitionOrder) -> Anchor | None:
        """None if there is no row."""
        anchor = self.beside_siblings(signature, guards, order) or self.under_heading(signature, guards)
        if anchor or not self.rows:
            return anchor
        relatives = self._by_operator[signature[:3]]
        if relatives:
            return in_opset_order(relatives, signature, guards)
        return Anchor(last_open_to(self.of_domain(signature), guards))

    def of_domain(self, signature: Signature) -> list[Row]:
        """All rows, if none is."""
        return self._by_domain.get(signature[:2]) or self.rows

    def beside_siblings(self, signature: Signature, guards: Guards, order: DefinitionOrder) -> Anchor | None:
        """Among the other types of the same opset: after the one whose definition it follows, else after all."""
        siblings = []
        fitting = {}
        for row in self._by_operator[signature[:3]]:
            if row.signature.since == signature.since:
                siblings.append(row)
                if equivalent(row.guards, guards):
                    fitting[row.kernel.key] = row
        if not siblings:
            return None
        above = _rows_of(order.above, fitting)
        below = _rows_of(order.below, fitting)
        if above and below:
            return Anchor(above[-1])
        if below:
            return Anchor(min(below), is_before=True)
        return Anchor(last_fitting(siblings, guards))

    def under_heading(self, signature: Signature, guards: Guards) -> Anchor | None:
        since = signature.since or 0
        if not self._sections or signature.domain != self._headed_domain:
            return None
        earlier = []
        for heading, rows in self._sections:
            if heading.first <= since:
                earlier.append((heading, rows))
        if not earlier:
            return None
        heading, rows = max(earlier, key=lambda section: section[0].first)
        if since > heading.last:
            return Anchor(rows[-1], heading=heading)
        relatives = [row for row in self._by_operator[signature[:3]] if rows[0].start <= row.start <= rows[-1].start]
        if relatives:
            return in_opset_order(relatives, signature, guards)
        return Anchor(rows[-1])

    def find(self, key: bytes) -> Row | None:
        return self._by_key.get(key)

    def around(self, offset: int) -> list[Row]:
        """The rows, from the nearest on."""
        return nearest(self.rows, offset)

    @cached_property
    def _sections(self) -> list[tuple[Heading, list[Row]]]:
        """The headings that head something: a comment above a single kernel may look like one."""
        headings = self._headings()
        starts = [row.start for row in self.rows]
        limits = [heading.start for heading in headings]
        limits.append(self._span.end)
        sections = []
        for heading, (start, end) in zip(headings, pairwise(limits), strict=True):
            rows = self.rows[bisect_left(starts, start) : bisect_left(starts, end)]
            if _fits_most(heading, rows):
                sections.append((heading, rows))
        return sections

    def _headings(self) -> list[Heading]:
        headings = []
        for comment in self._text.comments_in(*self._span):
            match = _HEADING.match(self._text.data, *comment)
            if match and self._text.starts_line(comment.start):
                first = int(match["first"])
                last = int(match["last"] or first)
                headings.append(Heading(comment.start, first, last, match["lead"], match["stop"]))
        return headings

    @cached_property
    def _headed_domain(self) -> str:
        """Each domain counts its opsets by itself."""
        _, rows = self._sections[-1]
        return rows[0].signature.domain


def _rows_of(keys: list[bytes], by_key: dict[bytes, Row]) -> list[Row]:
    return [by_key[key] for key in keys if key in by_key]


def _fits_most(heading: Heading, rows: list[Row]) -> bool:
    fitting = 0
    for row in rows:
        if heading.first <= (row.signature.since or 0) <= heading.last:
            fitting += 1
    return bool(rows) and 2 * fitting >= len(rows)


def laid_out(draft: Draft, row: RowText, indent: bytes, neighbours: list[Row]) -> list[bytes]:
    """The lines of a row. One that is too long is wrapped, unless the nearest long rows rarely are."""
    text, limit = draft.text, draft.config.get(LINE_LENGTH)
    line = indent + row.on_one_line()
    if width(line) <= limit:
        return [line]
    wrapped, unwrapped = _long_rows(text, neighbours, width(line), limit)
    if len(unwrapped) > _RARELY * len(wrapped):
        return [line]
    breaks_at_once = bool(wrapped) and text.data[wrapped[0].start : text.line_end(wrapped[0].start)].endswith(b"(")
    return row_lines(row, indent, limit, may_align=not breaks_at_once)


def _long_rows(text: Text, neighbours: list[Row], length: int, limit: int) -> tuple[list[Row], list[Row]]:
    """The nearest rows that are wrapped, and those that run past the limit."""
    wraps_at_all = any(text.line_end(row.start) < row.end for row in neighbours[:_NEARBY])
    # Where lines are wrapped, one that is a little too long does not excuse one that is far too long.
    least = max(length - _A_LITTLE, limit) if wraps_at_all else limit
    wrapped, unwrapped = [], []
    for row in neighbours:
        if text.line_end(row.start) < row.end:
            wrapped.append(row)
        elif text.starts_line(row.start) and width(text.data[text.line_start(row.start) : row.end]) >= least:
            unwrapped.append(row)
        if len(wrapped) + len(unwrapped) == _LONG_ROWS_ASKED:
            break
    return wrapped, unwrapped


def replace_row(draft: Draft, old: Row | Span, call: RowText, listing: Listing, *, kept_tail: bytes = b"") -> None:
    """Writes a call where a row stands. `kept_tail` counts for the width, but is in the file already."""
    text = draft.text
    indent = text.indent(old.start)
    lines = laid_out(draft, call.between(b"", kept_tail), indent, listing.around(old.start))
    written = text.newline.join(lines).removeprefix(indent).removesuffix(kept_tail)
    for start, end in reversed(text.comments_in(old.start + 1, old.end)):
        written = text.data[start:end] + text.newline + indent + written
    draft.replace(old.start, old.end, written)


def listing_of(place: Place) -> Listing:
    text = place.source.text
    rows = []
    for item in place.registrations:
        rows.append(Row(item.entry.start, item.entry.end, item.entry.guards, item.kernel, item.signature, item.entry))
    return Listing(text, rows, place.table.initializer)


def commented_row(text: Text, entry: Entry) -> Row | None:
    """The lines of a commented-out entry, if they are `//` comments that hold nothing else."""
    start = text.line_start(entry.start) + len(text.indent(entry.start))
    end = text.line_end(entry.end)
    comments = text.comments_in(start, end)
    if entry.kernel is None or not comments or comments[0].start != start or not text.data.startswith(b"//", start):
        return None
    if text.data[start : entry.start].strip(b"/ \t") or text.data[entry.end : end].strip(b", \t"):
        return None
    return Row(start, end, entry.guards, entry.kernel, entry.kernel.signature)


def order_of(addition: Addition, anchor: Anchor | None) -> tuple[object, ...]:
    """For the rows of one gap: relatives of the row above first, new sections last, and each operator together."""
    signature = addition.kernel.signature
    definition = addition.definition
    section = (signature.since or 0) if anchor and anchor.heading else 0
    is_stranger = anchor is None or anchor.row.signature[:3] != signature[:3]
    return section, is_stranger, signature.operator, signature.since or 0, len(addition.guards), definition.position


def heading_lines(text: Text, anchor: Anchor | None, addition: Addition, indent: bytes) -> tuple[bytes, ...]:
    """The new heading that an anchor asks for, after a blank line if its model has one."""
    if anchor is None or anchor.heading is None:
        return ()
    heading = indent + anchor.heading.worded_for(addition.kernel.signature.since or 0)
    line = text.line_start(anchor.heading.start)
    above = text.data[text.line_start(max(line - 1, 0)) : line].strip()
    is_first = above.endswith(b"{") or b"<void>" in above
    return (heading,) if above and not is_first else (b"", heading)
