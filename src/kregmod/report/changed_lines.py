"""The differences and the slips of `changes`, in words: one line for the kernels that differ only in their types."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from kregmod.changes.compare import Difference
from kregmod.changes.merges import LOST, MergeCheck, Slip
from kregmod.changes.reading import Registered
from kregmod.cpp.implication import equivalent, spelled
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.family import short_provider


class Line(NamedTuple):
    kind: str
    provider: str
    operator: str
    opsets: str
    types: str
    remark: str


def difference_lines(differences: list[Difference]) -> list[Line]:
    lines = [_of_difference(difference) for difference in differences]
    return _grouped(lines)


def slip_lines(merge: MergeCheck) -> list[Line]:
    lines = [_of_slip(slip) for slip in merge.slips]
    return _grouped(lines)


def _line(kind: str, kernel: Registered, opsets: str, remarks: list[str]) -> Line:
    signature = kernel.signature
    operator = signature.operator
    if signature.domain != "kOnnxDomain":
        operator += f" ({signature.domain})"
    types = "_".join(signature.types)
    return Line(kind, short_provider(signature.provider), operator, opsets, types, "; ".join(remarks))


def _condition(guards: Guards) -> str:
    return f"if {spelled(guards)}" if guards else "always"


def _of_difference(difference: Difference) -> Line:
    kind, old, new, is_duplicate = difference
    kernel = difference.kernel
    opsets = kernel.signature.opsets
    if old and kind == "re-ranged":
        opsets = f"{old.signature.opsets} -> {opsets}"
    remarks = ["a second registration"] if is_duplicate else []
    if old and new and not equivalent(old.guards, new.guards):
        remarks.append(f"{_condition(old.guards)} -> {_condition(new.guards)}")
    elif kernel.guards:
        remarks.append(_condition(kernel.guards))
    return _line(kind, kernel, opsets, remarks)


def _of_slip(slip: Slip) -> Line:
    parents = " and ".join(slip.parents)
    own = _condition(slip.kernel.guards)
    other = _condition(slip.other_guards)
    if not slip.is_partial:
        remark = f"registered in {parents}" if slip.kind == LOST else f"removed in {parents}"
    elif slip.kind == LOST:
        remark = f"{own} in {parents}, but {other} in the merge"
    else:
        remark = f"{other} in {parents}, but {own} in the merge"
    return _line(slip.kind, slip.kernel, slip.kernel.signature.opsets, [remark])


def _grouped(lines: list[Line]) -> list[Line]:
    types = defaultdict(list)
    for line in lines:
        types[line._replace(types=""), bool(line.types)].append(line.types)
    grouped = []
    for (line, _), names in types.items():
        grouped.append(line._replace(types=", ".join(names)))
    return grouped
