"""A table's entries or a file's declarations, as rows under opset headings: where a new row goes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from kregmod.cpp.conditions import Guards, equivalent, implies
from kregmod.cpp.text import Span, Text
from kregmod.kernels.model import Declaration, Entry, Signature

_IN_VIEW = 150  # rows on each side
_HEADING = re.compile(
    rb"""(?P<lead> // \s* opset [ ]? ) (?P<first> \d+ )          # // Opset 22
         (?: \s* (?: - | to ) \s* (?P<last> \d+ ) )?             # // opset 1 to 9
         (?P<stop> [.:]? ) \s* \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_Item = TypeVar("_Item", Entry, Declaration)


class Row(NamedTuple):
    start: int
    end: int
    guards: Guards
    signature: Signature

    @property
    def since(self) -> int:
        return self.signature.since or 0

    @property
    def below(self) -> Anchor:
        return Anchor(self.end, self.signature)

    @property
    def above(self) -> Anchor:
        return Anchor(self.start, self.signature, is_above=True)


class OpsetSection(NamedTuple):
    heading: re.Match[bytes]
    opsets: range
    rows: list[Row]


class Anchor(NamedTuple):
    """Below the code that ends at an offset, or above the code that starts there."""

    offset: int
    kernel: Signature | None = None  # if that code is a row
    is_above: bool = False
    heading: re.Match[bytes] | None = None  # if the row needs a new heading, the one to model that on


class Listing(Generic[_Item]):
    def __init__(self, text: Text, items: Sequence[_Item], span: Span) -> None:
        self._items: dict[int, _Item] = {item.start: item for item in items}
        self.rows = [Row(item.start, item.end, item.guards, item.kernel.signature) for item in items if item.kernel]
        self._text = text
        self._span = span
        self._by_operator: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        for row in self.rows:
            self._by_operator[row.signature[:3]].append(row)

    def anchor(self, signature: Signature, guards: Guards, defined: Sequence[Signature], like: Anchor | None) -> Anchor:
        """There must be a row. `defined` are the kernels of the new one's file, in their order.

        For a declaration, `like` is the anchor of its entry.
        """
        relatives = self._by_operator[signature[:3]]
        siblings = [row for row in relatives if row.signature.since == signature.since]
        section = None if siblings else self._section_for(signature)
        if section and signature.since not in section.opsets:
            return section.rows[-1].below._replace(heading=section.heading)
        for row in self._by_operator[like.kernel[:3]] if like and like.kernel else ():
            if like and row.signature == like.kernel and (row.since == signature.since or not (siblings or section)):
                return row.above if like.is_above else row.below
        if siblings:
            return _among_siblings(siblings, signature, guards, defined)
        if section:
            relatives = [row for row in relatives if section.rows[0].start <= row.start <= section.rows[-1].start]
        if relatives:
            return _in_opset_order(relatives, signature, guards)
        if section:
            return section.rows[-1].below
        of_domain = [row for row in self.rows if row.signature[:2] == signature[:2]] or self.rows
        return _below_last([row for row in of_domain if implies(guards, row.guards)] or of_domain, guards)

    def around(self, offset: int) -> list[Row]:
        """The rows near an offset, from the nearest on."""
        index = self._index_at(offset)
        return sorted(self.rows[max(index - _IN_VIEW, 0) : index + _IN_VIEW], key=lambda row: abs(row.start - offset))

    def model(self, signature: Signature, anchor: Anchor) -> _Item | None:
        """The one whose spelling a new one takes: the nearest of its domain."""
        if not self.rows:
            return None
        own = self.rows[max(self._index_at(anchor.offset + anchor.is_above) - 1, 0)]
        return self._items[min(self.around(own.start), key=lambda row: row.signature[:2] != signature[:2]).start]

    def _index_at(self, offset: int) -> int:
        return bisect_left(self.rows, offset, key=lambda row: row.start)

    def _section_for(self, signature: Signature) -> OpsetSection | None:
        """The latest that starts by its opset. Each domain counts its opsets by itself, and one has the headings."""
        if not self._sections or signature.domain != self._sections[-1].rows[0].signature.domain:
            return None
        earlier = [section for section in self._sections if section.opsets.start <= (signature.since or 0)]
        return max(earlier, key=lambda section: section.opsets.start, default=None)

    @cached_property
    def _sections(self) -> list[OpsetSection]:
        """Those whose heading fits most of their rows: a comment above a single kernel may look like one."""
        text = self._text
        starts = (comment for comment in text.comments_in(*self._span) if text.starts_line(comment.start))
        headings: list[re.Match[bytes]] = list(filter(None, (_HEADING.match(text.data, *span) for span in starts)))
        limits = [*(heading.start() for heading in headings), self._span.end]
        sections = []
        for heading, (first, following) in zip(headings, pairwise(map(self._index_at, limits)), strict=True):
            opsets = range(int(heading["first"]), int(heading["last"] or heading["first"]) + 1)
            rows = self.rows[first:following]
            if rows and 2 * sum(row.since in opsets for row in rows) >= len(rows):
                sections.append(OpsetSection(heading, opsets, rows))
        return sections


def _below_last(rows: list[Row], guards: Guards) -> Anchor:
    """Best is a row under the same guards, whose #if the new one can join."""
    return next((row for row in reversed(rows) if equivalent(row.guards, guards)), rows[-1]).below


def _among_siblings(rows: list[Row], signature: Signature, guards: Guards, defined: Sequence[Signature]) -> Anchor:
    """Among the other types of the same opset: after the one whose definition it follows, else after all."""
    fitting = {row.signature: row for row in rows if equivalent(row.guards, guards)}
    place = defined.index(signature) if signature in defined else len(defined)
    above = [fitting[other] for other in defined[:place] if other in fitting]
    below = [fitting[other] for other in defined[place + 1 :] if other in fitting]
    if not below:
        return _below_last(rows, guards)
    return above[-1].below if above else min(below).above


def _in_opset_order(relatives: list[Row], signature: Signature, guards: Guards) -> Anchor:
    """After the operator's earlier opsets; where each type has a run of its own, after that type's."""
    changes_of_type = sum(one.signature.types != other.signature.types for one, other in pairwise(relatives))
    if changes_of_type < sum(one.since != other.since for one, other in pairwise(relatives)):
        of_type = [row for row in relatives if row.signature.types == signature.types]
        if not of_type:
            return _below_last(relatives, guards)
        relatives = of_type
    earlier = [row for row in relatives if row.since <= (signature.since or 0)]
    return earlier[-1].below if earlier else relatives[0].above
