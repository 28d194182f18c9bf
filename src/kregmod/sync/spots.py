"""Rows and headings, and the spot that keeps some rows in their order."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from kregmod.cpp.implication import equivalent, implies
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.model import Kernel
from kregmod.kernels.signature import Signature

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


def last_fitting(rows: list[Row], guards: Guards) -> Row:
    """Best is a row under the same guards, whose #if the new one can join."""
    for row in reversed(rows):
        if equivalent(row.guards, guards):
            return row
    return rows[-1]


def open_to(rows: list[Row], guards: Guards) -> list[Row]:
    """The rows that are on wherever a row under these guards is; all of them if none is."""
    found = []
    for row in rows:
        if implies(guards, row.guards):
            found.append(row)
    return found or rows


def in_opset_order(relatives: list[Row], signature: Signature, guards: Guards) -> Spot:
    """After the operator's earlier opsets; where each type has a run of its own, after that type's."""
    if _are_grouped_by_type(relatives):
        of_type = []
        for row in relatives:
            if row.signature.types == signature.types:
                of_type.append(row)
        if not of_type:
            return Spot(last_fitting(relatives, guards))
        relatives = of_type
    for row in reversed(relatives):
        if (row.signature.since or 0) <= (signature.since or 0):
            return Spot(row)
    return Spot(relatives[0], is_before=True)


def _are_grouped_by_type(rows: list[Row]) -> bool:
    changes_of_type = changes_of_opset = 0
    for one, other in pairwise(rows):
        if one.signature.types != other.signature.types:
            changes_of_type += 1
        if one.signature.since != other.signature.since:
            changes_of_opset += 1
    return changes_of_type < changes_of_opset


def alphabetical(rows: list[Row], signature: Signature) -> Spot | None:
    """None unless the rows are in the order of their operators' names."""
    if not _are_sorted(rows):
        return None
    for number, row in enumerate(rows):
        if row.signature.operator.lower() > signature.operator.lower():
            return Spot(rows[number - 1]) if number else Spot(row, is_before=True)
    return Spot(rows[-1])


def _are_sorted(rows: list[Row]) -> bool:
    names = dict.fromkeys(row.signature.operator.lower() for row in rows)
    in_order = 0
    for one, other in pairwise(names):
        if one < other:
            in_order += 1
    return len(names) >= _FEWEST_SORTED and in_order >= _SORTED_SHARE * (len(names) - 1)
