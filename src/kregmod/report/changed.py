"""What `changes` found, as text, Markdown and JSON. Kernels that differ only in their types share a line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kregmod.changes import BROUGHT_BACK, KINDS, LOST, Changes, Difference, MergeCheck, label
from kregmod.cpp.conditions import equivalent, spelled
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.report.listing import kernel_object
from kregmod.report.text import bold, column_widths, escaped, escaped_table, finding_lines, padded, printable
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import Tree

_HEADINGS = ("Change", "Provider", "Operator", "Opsets", "Types", "Remark")
Line = Sequence[str]  # the cells under those


def _sections(changes: Changes) -> Iterator[tuple[list[Line], str]]:
    """The lines and the conclusion of the comparison, and of the check of a merge."""
    yield _lines(changes.differences), _conclusion(changes)
    if merge := changes.merge:
        numbers = Counter(mistake.kind for mistake in merge.mistakes)
        verdict = " and ".join(f"{kind} {count(number, 'kernel')}" for kind, number in numbers.items())
        verdict = verdict or (
            "keeps the kernels of each side" if changes.is_complete else "could be checked only in part"
        )
        yield _lines(merge.mistakes), f"The merge {label(merge.commit)} of {_labels(merge.parents)} {verdict}."


def _labels(commits: Iterable[str | None]) -> str:
    return " and ".join(map(label, commits))


def _lines(differences: list[Difference]) -> list[Line]:
    types = defaultdict(list)
    for item in differences:
        signature = item.kernel.signature
        operator = signature.operator + (f" ({signature.domain})" if signature.domain != "kOnnxDomain" else "")
        was = f"{item.other.signature.opsets} -> " if item.other and item.kind == "re-ranged" else ""
        remark = _disagreement(item) if item.parents else "; ".join(_remarks(item))
        cells = item.kind, short_provider(signature.provider) or "plugin", operator, was + signature.opsets
        types[cells, remark, bool(signature.types)].append("_".join(signature.types))
    return [(*cells, ", ".join(names), remark) for (cells, remark, _), names in types.items()]


def _condition(kernel: RegisteredKernel) -> str:
    return f"if {spelled(kernel.guards)}" if kernel.guards else "always"


def _remarks(difference: Difference) -> Iterator[str]:
    kernel, other = difference.kernel, difference.other
    if difference.is_duplicate:
        yield "a second registration"
    for verb, by_variable in (("gains", difference.gained), ("loses", difference.lost)):
        yield from (f"{name} {verb} {short_types(types)}" for name, types in by_variable.items())
    if other and not equivalent(other.guards, kernel.guards):
        yield f"{_condition(other)} -> {_condition(kernel)}"
    elif kernel.guards:
        yield _condition(kernel)


def _disagreement(mistake: Difference) -> str:
    parents, is_lost = _labels(mistake.parents), mistake.kind == LOST
    if not mistake.other:
        return f"registered in {parents}" if is_lost else f"removed in {parents}"
    old, new = (mistake.kernel, mistake.other) if is_lost else (mistake.other, mistake.kernel)
    return f"{_condition(old)} in {parents}, but {_condition(new)} in the merge"


def _conclusion(changes: Changes) -> str:
    after = changes.after
    sides = f"from {label(changes.before.commit)} to {label(after.commit)}"
    totals = Counter(item.kind for item in changes.differences)
    numbers = ", ".join(f"{number:,} {kind}" for kind, number in totals.items())
    if not changes.is_complete:
        return f"Not everything could be compared {sides}. Of the other kernels: {numbers or 'none differs'}."
    if numbers:
        return f"Kernels {sides}: {numbers}."
    tables = count(len(after.places), "table")
    return f"Nothing changed {sides}: the same {count(after.size, 'kernel')}, under the same guards; {tables} read."


def text_lines(changes: Changes, tree: Tree) -> Iterator[str]:
    yield from finding_lines(tree, changes.findings, verbose=False)
    for number, (lines, conclusion) in enumerate(_sections(changes)):
        yield from [""] if number or changes.findings else []
        widths = column_widths(lines)
        for *aligned, types, remark in lines:
            yield printable(
                "  ".join(filter(None, [padded(aligned, widths), types, remark and f"[{remark}]"])).rstrip()
            )
        yield from [""] if lines else []
        yield bold(conclusion)


def markdown_lines(changes: Changes) -> Iterator[str]:
    yield "## Kernel changes"
    for lines, conclusion in _sections(changes):
        yield from ("", f"**{conclusion}**", *escaped_table(_HEADINGS, lines))
    if changes.findings:
        yield from ("", "Not compared:", "")
    for finding in changes.findings:
        yield "- " + escaped(f"{finding.path}:{finding.line}: {finding.cause}")


def json_fields(changes: Changes) -> dict[str, Any]:
    before, after = changes.before, changes.after
    return {
        "base": before.commit,
        "revision": after.commit,
        "complete": changes.is_complete,
        "before": {"tables": len(before.places), "kernels": before.size},
        "after": {"tables": len(after.places), "kernels": after.size},
        "totals": {kind: sum(item.kind == kind for item in changes.differences) for kind in KINDS},
        "changes": list(map(_difference_object, changes.differences)),
        "merge": changes.merge and _merge_object(changes.merge),
    }


def _difference_object(difference: Difference) -> dict[str, Any]:
    fields = {"kind": difference.kind, **kernel_object(difference.kernel), "duplicate": difference.is_duplicate}
    if difference.other:
        fields["was"] = kernel_object(difference.other)
    if difference.kind == "re-typed":
        fields |= {"gained": difference.gained, "lost": difference.lost}
    return fields


def _merge_object(merge: MergeCheck) -> dict[str, Any]:
    mistakes = by_key(
        (item.kind, kernel_object(item.kernel) | {"parents": item.parents, "partial": bool(item.other)})
        for item in merge.mistakes
    )
    return {
        "commit": merge.commit,
        "parents": merge.parents,
        "lost": mistakes[LOST],
        "brought_back": mistakes[BROUGHT_BACK],
    }
