"""What `changes` found, as text, Markdown and JSON."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from click import style

from kregmod.changes.compare import KINDS, Difference
from kregmod.changes.inventory import Inventory
from kregmod.changes.merges import BROUGHT_BACK, LOST, MergeCheck, Slip
from kregmod.changes.reading import Registered
from kregmod.changes.run import Changes
from kregmod.cpp.implication import equivalent, spelled
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.family import short_provider
from kregmod.messages import count
from kregmod.report.markdown import escaped
from kregmod.report.text import finding_lines, printable
from kregmod.workspace.tree import Tree

_HEADINGS = ("Change", "Provider", "Operator", "Opsets", "Types", "Remark")


class Line(NamedTuple):
    """Kernels that differ only in their types share one."""

    kind: str
    provider: str
    operator: str
    opsets: str
    types: str
    remark: str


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


def _lines(changes: Changes) -> tuple[list[Line], list[Line]]:
    """Those of the comparison, and those of the merge."""
    slips = changes.merge.slips if changes.merge else []
    return _grouped(list(map(_of_difference, changes.differences))), _grouped(list(map(_of_slip, slips)))


def _grouped(lines: list[Line]) -> list[Line]:
    types = defaultdict(list)
    for line in lines:
        types[line._replace(types=""), bool(line.types)].append(line.types)
    return [line._replace(types=", ".join(names)) for (line, _), names in types.items()]


def _conclusion(changes: Changes) -> str:
    before, after = changes.before, changes.after
    sides = f"from {before.label} to {after.label}"
    kinds = Counter(difference.kind for difference in changes.differences)
    numbers = ", ".join(f"{kinds[kind]:,} {kind}" for kind in KINDS if kinds[kind])
    if not changes.is_complete:
        return f"Not everything could be compared {sides}. Of the other kernels: {numbers or 'none differs'}."
    if numbers:
        return f"Kernels {sides}: {numbers}."
    kernels = count(len(after.kernels), "kernel")
    return f"Nothing changed {sides}: the same {kernels}, under the same guards, in {count(after.tables, 'table')}."


def _merge_conclusion(merge: MergeCheck, *, is_complete: bool) -> str:
    subject = f"The merge {merge.merge.label} of {' and '.join(parent.label for parent in merge.parents)}"
    kinds = Counter(slip.kind for slip in merge.slips)
    if kinds:
        parts = [f"{kind} {count(kinds[kind], 'kernel')}" for kind in (LOST, BROUGHT_BACK) if kinds[kind]]
        return f"{subject} {' and '.join(parts)}."
    if not is_complete:
        return f"{subject} could be checked only in part."
    return f"{subject} keeps the kernels of each side."


def text_lines(changes: Changes, tree: Tree) -> Iterator[str]:
    differing, slips = _lines(changes)
    yield from finding_lines(tree, changes.findings, verbose=False)
    if changes.findings:
        yield ""
    yield from _text_rows(differing)
    yield style(_conclusion(changes), bold=True)
    if changes.merge:
        yield ""
        yield from _text_rows(slips)
        yield style(_merge_conclusion(changes.merge, is_complete=changes.is_complete), bold=True)


def _text_rows(lines: list[Line]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line[:4], widths, strict=False) if width]
        cells += [line.types] if line.types else []
        cells += [f"[{line.remark}]"] if line.remark else []
        yield printable("  ".join(cells).rstrip())
    if lines:
        yield ""


def markdown_lines(changes: Changes) -> Iterator[str]:
    differing, slips = _lines(changes)
    yield from ("## Kernel changes", "", f"**{_conclusion(changes)}**")
    yield from _markdown_rows(differing)
    if changes.merge:
        yield from ("", f"**{_merge_conclusion(changes.merge, is_complete=changes.is_complete)}**")
        yield from _markdown_rows(slips)
    if changes.findings:
        yield from ("", "Not compared:", "")
    for finding in changes.findings:
        yield "- " + escaped(f"{finding.path}:{finding.line}: {finding.cause}")


def _markdown_rows(lines: list[Line]) -> Iterator[str]:
    if lines:
        yield from ("", f"| {' | '.join(_HEADINGS)} |", "|" + "---|" * len(_HEADINGS))
    for line in lines:
        cells = [escaped(cell.replace(" -> ", " \N{RIGHTWARDS ARROW} ")) for cell in line]
        yield f"| {' | '.join(cells)} |".replace("\N{RIGHTWARDS ARROW}", "&rarr;")


def json_fields(changes: Changes) -> dict[str, Any]:
    kinds = Counter(difference.kind for difference in changes.differences)
    return {
        "base": changes.base,
        "revision": changes.revision,
        "complete": changes.is_complete,
        "before": _size(changes.before),
        "after": _size(changes.after),
        "totals": {kind: kinds[kind] for kind in KINDS},
        "changes": list(map(_difference_object, changes.differences)),
        "merge": _merge_object(changes.merge, changes.commits) if changes.merge else None,
    }


def _size(inventory: Inventory) -> dict[str, int]:
    return {"tables": inventory.tables, "kernels": len(inventory.kernels)}


def _kernel_object(kernel: Registered) -> dict[str, Any]:
    return {**kernel.signature._asdict(), "guards": kernel.guards, "path": kernel.path, "line": kernel.line}


def _difference_object(difference: Difference) -> dict[str, Any]:
    fields = {"kind": difference.kind, **_kernel_object(difference.kernel), "duplicate": difference.is_duplicate}
    if difference.old and difference.new:
        fields["was"] = _kernel_object(difference.old)
    return fields


def _merge_object(merge: MergeCheck, commits: dict[str, str]) -> dict[str, Any]:
    slips: dict[str, list[dict[str, Any]]] = {LOST: [], BROUGHT_BACK: []}
    for slip in merge.slips:
        parents = [commits[label] for label in slip.parents]
        slips[slip.kind].append({**_kernel_object(slip.kernel), "parents": parents, "partial": slip.is_partial})
    return {
        "commit": commits[merge.merge.label],
        "parents": [commits[parent.label] for parent in merge.parents],
        "lost": slips[LOST],
        "brought_back": slips[BROUGHT_BACK],
    }
