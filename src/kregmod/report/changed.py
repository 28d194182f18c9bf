"""What `changes` found, as text, Markdown and JSON. Kernels that differ only in their types share a line."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from click import style

from kregmod.changes import BROUGHT_BACK, KINDS, LOST, Changes, Difference, MergeCheck
from kregmod.cpp.conditions import equivalent, spelled
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.report.text import column_widths, escaped, finding_lines, markdown_table, printable
from kregmod.workspace.tree import Tree

_HEADINGS = ("Change", "Provider", "Operator", "Opsets", "Types", "Remark")
_ALIGNED = _HEADINGS.index("Types")  # the columns before it


class Line(NamedTuple):
    kind: str
    provider: str
    operator: str
    opsets: str
    types: str
    remark: str


def _sections(changes: Changes) -> Iterator[tuple[list[Line], str]]:
    """The lines and the conclusion of the comparison, and of the check of a merge."""
    yield _lines(changes.differences), _conclusion(changes)
    if merge := changes.merge:
        yield _lines(merge.mistakes), _merge_conclusion(merge, is_complete=changes.is_complete)


def _lines(differences: list[Difference]) -> list[Line]:
    types = defaultdict(list)
    for difference in differences:
        signature = difference.kernel.signature
        operator = signature.operator + (f" ({signature.domain})" if signature.domain != "kOnnxDomain" else "")
        was = f"{difference.old.signature.opsets} -> " if difference.old and difference.kind == "re-ranged" else ""
        remark = _disagreement(difference) if difference.parents else "; ".join(_remarks(difference))
        provider = short_provider(signature.provider) or "plugin"
        line = Line(difference.kind, provider, operator, was + signature.opsets, "", remark)
        types[line, bool(signature.types)].append("_".join(signature.types))
    return [line._replace(types=", ".join(names)) for (line, _), names in types.items()]


def _condition(kernel: RegisteredKernel) -> str:
    return f"if {spelled(kernel.guards)}" if kernel.guards else "always"


def _remarks(difference: Difference) -> Iterator[str]:
    if difference.is_duplicate:
        yield "a second registration"
    for verb, by_variable in (("gains", difference.gained), ("loses", difference.lost)):
        yield from (f"{name} {verb} {short_types(types)}" for name, types in by_variable.items())
    if difference.old and difference.new and not equivalent(difference.old.guards, difference.new.guards):
        yield f"{_condition(difference.old)} -> {_condition(difference.new)}"
    elif difference.kernel.guards:
        yield _condition(difference.kernel)


def _disagreement(mistake: Difference) -> str:
    parents = " and ".join(mistake.parents)
    if mistake.old and mistake.new:
        return f"{_condition(mistake.old)} in {parents}, but {_condition(mistake.new)} in the merge"
    return f"registered in {parents}" if mistake.old else f"removed in {parents}"


def _conclusion(changes: Changes) -> str:
    after = changes.after
    sides = f"from {changes.before.label} to {after.label}"
    totals = Counter(item.kind for item in changes.differences)
    numbers = ", ".join(f"{number:,} {kind}" for kind, number in totals.items())
    if not changes.is_complete:
        return f"Not everything could be compared {sides}. Of the other kernels: {numbers or 'none differs'}."
    if numbers:
        return f"Kernels {sides}: {numbers}."
    tables = count(len(after.places), "table")
    return f"Nothing changed {sides}: the same {count(after.size, 'kernel')}, under the same guards; {tables} read."


def _merge_conclusion(merge: MergeCheck, *, is_complete: bool) -> str:
    numbers = Counter(mistake.kind for mistake in merge.mistakes)
    verdict = " and ".join(f"{kind} {count(number, 'kernel')}" for kind, number in numbers.items())
    verdict = verdict or ("keeps the kernels of each side" if is_complete else "could be checked only in part")
    return f"The merge {merge.merge} of {' and '.join(merge.parents)} {verdict}."


def text_lines(changes: Changes, tree: Tree) -> Iterator[str]:
    yield from finding_lines(tree, changes.findings, verbose=False)
    for number, (lines, conclusion) in enumerate(_sections(changes)):
        yield from [""] if number or changes.findings else []
        widths = column_widths(lines)[:_ALIGNED]
        for line in lines:
            cells = [*map(str.ljust, line, widths), line.types, line.remark and f"[{line.remark}]"]
            yield printable("  ".join(filter(None, cells)).rstrip())
        yield from [""] if lines else []
        yield style(conclusion, bold=True)


def markdown_lines(changes: Changes) -> Iterator[str]:
    yield "## Kernel changes"
    for lines, conclusion in _sections(changes):
        yield from ("", f"**{conclusion}**")
        rows = [[escaped(cell).replace(escaped(" -> "), " &rarr; ") for cell in line] for line in lines]
        yield from ("", *markdown_table([_HEADINGS, *rows])) if rows else ()
    if changes.findings:
        yield from ("", "Not compared:", "")
    for finding in changes.findings:
        yield "- " + escaped(f"{finding.path}:{finding.line}: {finding.cause}")


def json_fields(changes: Changes) -> dict[str, Any]:
    return {
        "base": changes.base,
        "revision": changes.revision,
        "complete": changes.is_complete,
        "before": {"tables": len(changes.before.places), "kernels": changes.before.size},
        "after": {"tables": len(changes.after.places), "kernels": changes.after.size},
        "totals": {kind: sum(item.kind == kind for item in changes.differences) for kind in KINDS},
        "changes": list(map(_difference_object, changes.differences)),
        "merge": _merge_object(changes.merge, changes.commits) if changes.merge else None,
    }


def _kernel_object(kernel: RegisteredKernel) -> dict[str, Any]:
    return {**kernel.signature._asdict(), "guards": kernel.guards, "path": kernel.path, "line": kernel.line}


def _difference_object(difference: Difference) -> dict[str, Any]:
    fields = {"kind": difference.kind, **_kernel_object(difference.kernel), "duplicate": difference.is_duplicate}
    if difference.old and difference.new:
        fields["was"] = _kernel_object(difference.old)
    if difference.kind == "re-typed":
        fields |= {"gained": difference.gained, "lost": difference.lost}
    return fields


def _merge_object(merge: MergeCheck, commits: dict[str, str]) -> dict[str, Any]:
    def mistakes(kind: str) -> list[dict[str, Any]]:
        return [
            {
                **_kernel_object(item.kernel),
                "parents": [commits[label] for label in item.parents],
                "partial": bool(item.old and item.new),
            }
            for item in merge.mistakes
            if item.kind == kind
        ]

    parents = [commits[label] for label in merge.parents]
    return {
        "commit": commits[merge.merge],
        "parents": parents,
        "lost": mistakes(LOST),
        "brought_back": mistakes(BROUGHT_BACK),
    }
