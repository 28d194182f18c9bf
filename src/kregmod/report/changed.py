"""What `changes` found, as text, Markdown and JSON. Kernels that differ only in their types share a line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from click import style

from kregmod.changes.inventory import Inventory
from kregmod.changes.run import BROUGHT_BACK, KINDS, LOST, Changes, Difference, MergeCheck, MergeMistake
from kregmod.cpp.conditions import Guards, equivalent, spelled
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.report.text import column_widths, escaped, finding_lines, printable, table_row
from kregmod.workspace.tree import Tree

_HEADINGS = ("Change", "Provider", "Operator", "Opsets", "Types", "Remark")
_ALIGNED = _HEADINGS.index("Types")  # the columns before it
_ARROW = "\N{RIGHTWARDS ARROW}"  # stands in for `->`, which would be escaped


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


def mistake_lines(merge: MergeCheck) -> list[Line]:
    lines = [_of_mistake(mistake) for mistake in merge.mistakes]
    return _grouped(lines)


def _line(kind: str, kernel: RegisteredKernel, opsets: str, remarks: list[str]) -> Line:
    signature = kernel.signature
    operator = signature.operator
    if signature.domain != "kOnnxDomain":
        operator += f" ({signature.domain})"
    types = "_".join(signature.types)
    return Line(kind, short_provider(signature.provider), operator, opsets, types, "; ".join(remarks))


def _condition(guards: Guards) -> str:
    return f"if {spelled(guards)}" if guards else "always"


def _of_difference(difference: Difference) -> Line:
    kind, old, new, is_duplicate, gained, lost = difference
    kernel = difference.kernel
    opsets = kernel.signature.opsets
    if old and kind == "re-ranged":
        opsets = f"{old.signature.opsets} -> {opsets}"
    remarks = ["a second registration"] if is_duplicate else []
    for verb, pairs in (("gains", gained), ("loses", lost)):
        for name, types in _by_variable(pairs).items():
            remarks.append(f"{name} {verb} {short_types(types)}")
    if old and new and not equivalent(old.guards, new.guards):
        remarks.append(f"{_condition(old.guards)} -> {_condition(new.guards)}")
    elif kernel.guards:
        remarks.append(_condition(kernel.guards))
    return _line(kind, kernel, opsets, remarks)


def _by_variable(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name, listed in pairs:
        found[name].append(listed)
    return found


def _of_mistake(mistake: MergeMistake) -> Line:
    parents = " and ".join(mistake.parents)
    own = _condition(mistake.kernel.guards)
    other = _condition(mistake.other_guards)
    if not mistake.is_partial:
        remark = f"registered in {parents}" if mistake.kind == LOST else f"removed in {parents}"
    elif mistake.kind == LOST:
        remark = f"{own} in {parents}, but {other} in the merge"
    else:
        remark = f"{other} in {parents}, but {own} in the merge"
    return _line(mistake.kind, mistake.kernel, mistake.kernel.signature.opsets, [remark])


def _grouped(lines: list[Line]) -> list[Line]:
    types = defaultdict(list)
    for line in lines:
        types[line._replace(types=""), bool(line.types)].append(line.types)
    grouped = []
    for (line, _), names in types.items():
        grouped.append(line._replace(types=", ".join(names)))
    return grouped


def _totals(changes: Changes) -> dict[str, int]:
    totals = dict.fromkeys(KINDS, 0)
    for difference in changes.differences:
        totals[difference.kind] += 1
    return totals


def _conclusion(changes: Changes) -> str:
    before, after = changes.before, changes.after
    sides = f"from {before.label} to {after.label}"
    parts = []
    for kind, number in _totals(changes).items():
        if number:
            parts.append(f"{number:,} {kind}")
    numbers = ", ".join(parts)
    if not changes.is_complete:
        return f"Not everything could be compared {sides}. Of the other kernels: {numbers or 'none differs'}."
    if numbers:
        return f"Kernels {sides}: {numbers}."
    kernels = count(sum(map(len, after.kernels.values())), "kernel")
    entries = sum(len(file.registrations) for file in after.index.files if not after.index.tree.is_excluded(file.path))
    ending = f"in {count(after.tables, 'table')}"
    if others := sum(map(len, after.kernels.values())) - entries:
        ending = (
            f"of which {entries:,} are entries {ending}"
            if others > 0
            else f"{ending}, not counting those under `#if 0`"
        )
    return f"Nothing changed {sides}: the same {kernels}, under the same guards, {ending}."


def _mistakes_by_kind(merge: MergeCheck) -> dict[str, list[MergeMistake]]:
    by_kind: dict[str, list[MergeMistake]] = {LOST: [], BROUGHT_BACK: []}
    for mistake in merge.mistakes:
        by_kind[mistake.kind].append(mistake)
    return by_kind


def _merge_conclusion(merge: MergeCheck, *, is_complete: bool) -> str:
    parents = " and ".join(parent.label for parent in merge.parents)
    subject = f"The merge {merge.merge.label} of {parents}"
    parts = []
    for kind, mistakes in _mistakes_by_kind(merge).items():
        if mistakes:
            parts.append(f"{kind} {count(len(mistakes), 'kernel')}")
    if parts:
        return f"{subject} {' and '.join(parts)}."
    if not is_complete:
        return f"{subject} could be checked only in part."
    return f"{subject} keeps the kernels of each side."


def text_lines(changes: Changes, tree: Tree) -> Iterator[str]:
    yield from finding_lines(tree, changes.findings, verbose=False)
    if changes.findings:
        yield ""
    yield from _text_rows(difference_lines(changes.differences))
    yield style(_conclusion(changes), bold=True)
    if changes.merge:
        yield ""
        yield from _text_rows(mistake_lines(changes.merge))
        yield style(_merge_conclusion(changes.merge, is_complete=changes.is_complete), bold=True)


def _text_rows(lines: list[Line]) -> Iterator[str]:
    widths = column_widths(lines)
    for line in lines:
        cells = []
        for cell, width in zip(line[:_ALIGNED], widths, strict=False):
            if width:
                cells.append(cell.ljust(width))
        if line.types:
            cells.append(line.types)
        if line.remark:
            cells.append(f"[{line.remark}]")
        yield printable("  ".join(cells).rstrip())
    if lines:
        yield ""


def markdown_lines(changes: Changes) -> Iterator[str]:
    yield from ("## Kernel changes", "", f"**{_conclusion(changes)}**")
    yield from _markdown_rows(difference_lines(changes.differences))
    if changes.merge:
        yield from ("", f"**{_merge_conclusion(changes.merge, is_complete=changes.is_complete)}**")
        yield from _markdown_rows(mistake_lines(changes.merge))
    if changes.findings:
        yield from ("", "Not compared:", "")
    for finding in changes.findings:
        yield "- " + escaped(f"{finding.path}:{finding.line}: {finding.cause}")


def _markdown_rows(lines: list[Line]) -> Iterator[str]:
    if lines:
        yield from ("", table_row(_HEADINGS), "|" + "---|" * len(_HEADINGS))
    for line in lines:
        cells = []
        for cell in line:
            cells.append(escaped(cell.replace(" -> ", f" {_ARROW} ")))
        yield table_row(cells).replace(_ARROW, "&rarr;")


def json_fields(changes: Changes) -> dict[str, Any]:
    return {
        "base": changes.base,
        "revision": changes.revision,
        "complete": changes.is_complete,
        "before": _size(changes.before),
        "after": _size(changes.after),
        "totals": _totals(changes),
        "changes": list(map(_difference_object, changes.differences)),
        "merge": _merge_object(changes.merge, changes.commits) if changes.merge else None,
    }


def _size(inventory: Inventory) -> dict[str, int]:
    return {"tables": inventory.tables, "kernels": sum(map(len, inventory.kernels.values()))}


def _kernel_object(kernel: RegisteredKernel) -> dict[str, Any]:
    return {**kernel.signature._asdict(), "guards": kernel.guards, "path": kernel.path, "line": kernel.line}


def _difference_object(difference: Difference) -> dict[str, Any]:
    fields = {"kind": difference.kind, **_kernel_object(difference.kernel), "duplicate": difference.is_duplicate}
    if difference.old and difference.new:
        fields["was"] = _kernel_object(difference.old)
    if difference.kind == "re-typed":
        fields |= {"gained": _by_variable(difference.gained), "lost": _by_variable(difference.lost)}
    return fields


def _merge_object(merge: MergeCheck, commits: dict[str, str]) -> dict[str, Any]:
    mistakes: dict[str, list[dict[str, Any]]] = {LOST: [], BROUGHT_BACK: []}
    for mistake in merge.mistakes:
        parents = [commits[label] for label in mistake.parents]
        mistakes[mistake.kind].append(
            {**_kernel_object(mistake.kernel), "parents": parents, "partial": mistake.is_partial}
        )
    all_parents = [commits[parent.label] for parent in merge.parents]
    return {
        "commit": commits[merge.merge.label],
        "parents": all_parents,
        "lost": mistakes[LOST],
        "brought_back": mistakes[BROUGHT_BACK],
    }
