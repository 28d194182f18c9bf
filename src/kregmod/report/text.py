"""Reports for people."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from click import style

from kregmod.messages import Finding, Severity, count
from kregmod.workspace.grouping import by_key

if TYPE_CHECKING:
    from kregmod.engine.edits import Change
    from kregmod.engine.planner import Plan
    from kregmod.messages import Tally
    from kregmod.workspace.tree import Tree
_COLOURS: dict[Severity, str] = {"note": "cyan", "warning": "yellow", "refusal": "red", "error": "red"}
_PATCH_COLOURS = {b"+": b"32", b"-": b"31", b"@": b"36"}
_BOLD = b"1"
_NOTES_SHOWN = 3
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|&~@\#$!]
    | (?<![A-Za-z0-9])_ | _(?![A-Za-z0-9])    # as in _emphasis_, but not in snake_case
    """,
    re.VERBOSE,
)


def printable(text: str) -> str:
    """Control characters from a source file or a file name must not reach a terminal or a log as commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def describe_counts(counts: Mapping[str, int], tallies: Sequence[Tally]) -> str:
    worded = {tally.key for tally in tallies}
    parts = [
        f"{count(counts[key], singular, plural)} {verb}" for key, singular, plural, verb in tallies if counts.get(key)
    ]
    parts += [f"{key.replace('_', ' ')}: {number:,}" for key, number in counts.items() if key not in worded]
    return ", ".join(parts)


def describe_change(plan: Plan, change: Change) -> str:
    if change.before is None:
        return "new file"
    if change.deletes:
        return "deleted"
    return describe_counts(change.counts, plan.tallies) or "edited"


def total_counts(plan: Plan) -> Counter[str]:
    totals = Counter({tally.key: 0 for tally in plan.tallies})
    for change in plan.changes:
        totals.update(change.counts)
    return totals


def finding_lines(tree: Tree, findings: Sequence[Finding], *, verbose: bool = True) -> Iterator[str]:
    """Findings of one code stand together, above their remedy. Long runs of notes in one file are cut short."""
    mildest_first = sorted(findings, key=lambda item: (list(_COLOURS).index(item.severity), item.code))
    for (_, remedy), alike in by_key(((item.code, item.remedy), item) for item in mildest_first).items():
        for path, group in by_key((item.path, item) for item in alike).items():
            name = printable(tree.display(path))
            is_cut = not verbose and group[0].severity == "note" and len(group) > _NOTES_SHOWN + 1
            for finding in group[:_NOTES_SHOWN] if is_cut else group:
                label = style(f"{finding.severity}[{finding.code}]", fg=_COLOURS[finding.severity], bold=True)
                yield f"{name}:{finding.line}:{finding.column}: {label}: {printable(finding.cause)}"
            if is_cut:
                yield f"    and {len(group) - _NOTES_SHOWN:,} more in this file (--verbose lists them)"
        yield f"    {bold('help:')} " + "\n          ".join(map(printable, remedy.split("\n")))


def bold(text: str) -> str:
    return style(printable(text), bold=True)


def tally(findings: Sequence[Finding]) -> str:
    severities = Counter(finding.severity for finding in findings)
    return ", ".join(count(severities[severity], severity) for severity in reversed(_COLOURS) if severities[severity])


def summary_lines(plan: Plan, *, written: bool, verbose: bool) -> Iterator[str]:
    yield from finding_lines(plan.tree, plan.findings, verbose=verbose)
    if plan.findings:
        yield ""
    for change in sorted(plan.changes, key=lambda change: change.path):
        name = bold(plan.tree.display(change.path))
        left = tally([finding for finding in plan.findings if finding.path == change.path])
        remark = f" ({left})" if left else ""
        yield f"{name}: {describe_change(plan, change)}{remark}"
    ending = bold(_conclusion(plan, written=written))
    yield f"{ending} Left for you: {tally(plan.findings)}." if plan.findings else ending


def _conclusion(plan: Plan, *, written: bool) -> str:
    if plan.changes:
        files = f"{count(len(plan.changes), 'file')} {'changed' if written else 'would change'}"
        totals = describe_counts(+total_counts(plan), plan.tallies)
        return f"{files}: {totals}." if totals else f"{files}."
    if plan.tables or plan.findings:
        return f"No changes; {count(plan.tables, 'table')} read."
    return f"No changes; no table of {plan.tree.config.table_type} was found."


def coloured_patch(patch: bytes) -> bytes:
    lines = []
    in_header = False
    for line in patch.split(b"\n")[:-1]:
        in_header = line.startswith(b"diff --git ") or (in_header and not line.startswith(b"@@"))
        colour = _BOLD if in_header else _PATCH_COLOURS.get(line[:1])
        safe = line.replace(b"\x1b", b"^[")
        lines.append(b"\x1b[%bm%b\x1b[0m\n" % (colour, safe) if colour else safe + b"\n")
    return b"".join(lines)


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns, with the first row as their heading."""
    cells = [list(map(printable, row)) for row in rows]
    widths = column_widths(cells)
    heading, *lines = (padded(row, widths).rstrip() for row in cells)
    yield bold(heading)
    yield from lines


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def padded(cells: Sequence[str], widths: Sequence[int]) -> str:
    """One row of a table, or its first few cells."""
    return "  ".join(map(str.ljust, cells, widths))


def escaped(text: str) -> str:
    """Source text and file names stay text: no markup, links, mentions or table cells."""
    return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", printable(text))


def markdown_table(rows: Sequence[Sequence[str]], rules: Sequence[str] = ()) -> Iterator[str]:
    """The first row is the heading, and `rules` align the columns."""
    for cells in (rows[0], rules or ["---"] * len(rows[0]), *rows[1:]):
        yield f"| {' | '.join(cells)} |"


def escaped_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """In Markdown, after a blank line. Without rows there is none."""
    cells = [[escaped(cell).replace(escaped(" -> "), " &rarr; ") for cell in row] for row in rows]
    return ["", *markdown_table([headings, *cells])] if rows else []
