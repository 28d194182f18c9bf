"""A table's entries or a file's declarations, as rows under opset headings: where a new row belongs."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from kregmod.cpp.implication import equivalent, implies
from kregmod.cpp.preprocessor import Guards
from kregmod.cpp.text import Span, Text
from kregmod.kernels.model import Kernel
from kregmod.kernels.signature import Signature

_HEADING = re.compile(
    rb"""(?P<lead> // \s* opset [ ]? ) (?P<first> \d+ )          # // Opset 22
         (?: \s* (?: - | to ) \s* (?P<last> \d+ ) )?             # // opset 1 to 9
         (?P<stop> [.:]? ) \s* \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_FEWEST_SORTED = 5  # operators; fewer may be in order by chance
_SORTED_SHARE = 0.9


class Row(NamedTuple):
    start: int
    end: int
    guards: Guards
    kernel: Kernel
    signature: Signature


class Heading(NamedTuple):
    start: int
    first: int
    last: int
    lead: bytes
    stop: bytes

    def worded_for(self, opset: int) -> bytes:
        return b"%b%d%b" % (self.lead, opset, self.stop)


class Spot(NamedTuple):
    """Beside a row, and perhaps under a new heading."""

    row: Row
    is_before: bool = False
    heading: Heading | None = None  # the one to model the new heading on


class Mates(NamedTuple):
    """The keys of the kernels that one file defines, above and below a new one."""

    above: list[bytes]
    below: list[bytes]


class Listing:
    def __init__(self, text: Text, rows: list[Row], span: Span, commented: list[Row]) -> None:
        self.rows = rows
        self._commented = commented
        self._text = text
        self._span = span
        self._by_operator: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        for row in rows:
            self._by_operator[row.signature[:3]].append(row)

    def spot(self, signature: Signature, guards: Guards, mates: Mates) -> Spot | None:
        """None if there is no row."""
        spot = self.beside_siblings(signature, guards, mates) or self.under_heading(signature, guards)
        if spot or not self.rows:
            return spot
        relatives = self._by_operator[signature[:3]]
        if relatives:
            return _in_opset_order(relatives, signature, guards)
        placeholder = self.beside_placeholder(signature)
        if placeholder:
            return placeholder
        rows = [row for row in self.rows if row.signature[:2] == signature[:2]] or self.rows
        keys = {*mates.above, *mates.below}
        of_file = [row for row in rows if row.kernel.key in keys]
        return _alphabetical(rows, signature) or Spot(_last_fitting(of_file or _open_to(rows, guards), guards))

    def beside_placeholder(self, signature: Signature) -> Spot | None:
        """Above the operator's commented-out rows."""
        for row in self._commented:
            if row.signature[:3] == signature[:3]:
                return Spot(row, is_before=True)
        return None

    def beside_siblings(self, signature: Signature, guards: Guards, mates: Mates) -> Spot | None:
        """Among the other types of the same opset: after the one whose definition it follows, else after all."""
        siblings = [row for row in self._by_operator[signature[:3]] if row.signature.since == signature.since]
        if not siblings:
            return None
        fitting = {row.kernel.key: row for row in siblings if equivalent(row.guards, guards)}
        above = [fitting[key] for key in mates.above if key in fitting]
        below = [fitting[key] for key in mates.below if key in fitting]
        if above and below:
            return Spot(above[-1])
        if below:
            return Spot(min(below), is_before=True)
        return Spot(_last_fitting(siblings, guards))

    def under_heading(self, signature: Signature, guards: Guards) -> Spot | None:
        since = signature.since or 0
        if not self._sections or signature.domain != self._headed_domain:
            return None
        earlier = [(heading, rows) for heading, rows in self._sections if heading.first <= since]
        if not earlier:
            return None
        heading, rows = max(earlier, key=lambda section: section[0].first)
        if since > heading.last:
            return Spot(rows[-1], heading=heading)
        relatives = [row for row in rows if row.signature[:3] == signature[:3]]
        if relatives:
            return _in_opset_order(relatives, signature, guards)
        return _alphabetical(rows, signature) or Spot(rows[-1])

    def find(self, key: bytes) -> Row | None:
        for row in self.rows:
            if row.kernel.key == key:
                return row
        return None

    def around(self, offset: int) -> list[Row]:
        """The rows, from the nearest on."""
        return sorted(self.rows, key=lambda row: abs(row.start - offset))

    @cached_property
    def _sections(self) -> list[tuple[Heading, list[Row]]]:
        """The headings that head something: a comment above a single kernel may look like one."""
        headings = []
        for comment in self._text.comments_in(*self._span):
            match = _HEADING.match(self._text.data, *comment)
            if match and self._text.starts_line(comment.start):
                first = int(match["first"])
                headings.append(
                    Heading(comment.start, first, int(match["last"] or first), match["lead"], match["stop"])
                )
        starts = [row.start for row in self.rows]
        limits = [*(heading.start for heading in headings), self._span.end]
        sections = []
        for heading, (start, end) in zip(headings, pairwise(limits), strict=True):
            rows = self.rows[bisect_left(starts, start) : bisect_left(starts, end)]
            fitting = [row for row in rows if heading.first <= (row.signature.since or 0) <= heading.last]
            if rows and 2 * len(fitting) >= len(rows):
                sections.append((heading, rows))
        return sections

    @cached_property
    def _headed_domain(self) -> str:
        """Each domain counts its opsets by itself."""
        _, rows = self._sections[-1]
        return rows[0].signature.domain


def _last_fitting(rows: list[Row], guards: Guards) -> Row:
    """Best is a row under the same guards, whose #if the new one can join."""
    alike = [row for row in rows if equivalent(row.guards, guards)]
    return (alike or rows)[-1]


def _open_to(rows: list[Row], guards: Guards) -> list[Row]:
    return [row for row in rows if implies(guards, row.guards)] or rows


def _in_opset_order(relatives: list[Row], signature: Signature, guards: Guards) -> Spot:
    """After the operator's earlier opsets; where each type has a run of its own, after that type's."""
    changes_of_type = sum(one.signature.types != other.signature.types for one, other in pairwise(relatives))
    changes_of_opset = sum(one.signature.since != other.signature.since for one, other in pairwise(relatives))
    if changes_of_type < changes_of_opset:
        of_type = [row for row in relatives if row.signature.types == signature.types]
        if not of_type:
            return Spot(_last_fitting(relatives, guards))
        relatives = of_type
    earlier = [row for row in relatives if (row.signature.since or 0) <= (signature.since or 0)]
    return Spot(earlier[-1]) if earlier else Spot(relatives[0], is_before=True)


def _alphabetical(rows: list[Row], signature: Signature) -> Spot | None:
    names = list(dict.fromkeys(row.signature.operator.lower() for row in rows))
    in_order = sum(one < other for one, other in pairwise(names))
    if len(names) < _FEWEST_SORTED or in_order < _SORTED_SHARE * (len(names) - 1):
        return None
    for number, row in enumerate(rows):
        if row.signature.operator.lower() > signature.operator.lower():
            return Spot(rows[number - 1]) if number else Spot(row, is_before=True)
    return Spot(rows[-1])
