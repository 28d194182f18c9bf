"""verify's result, for a terminal and for a pull request."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from kregmod.messages import count
from kregmod.report.text import printable, table_lines
from kregmod.verify.results import FileResult, Verdict

_HEADINGS = ("File", "Tables", "Entries", "Lines removed", "Configurations", "Object bytes", "Result")


def _rows(verdict: Verdict, name: Callable[[str], str]) -> list[list[str]]:
    def sizes(result: FileResult) -> str:
        old, new = result.object_bytes or (0, 0)
        return f"{old:,} -> {new:,} ({new - old:+,})" if result.object_bytes else "-"

    def numbers(*results: FileResult) -> list[str]:
        fields = ("tables", "entries", "lines_removed", "configurations")
        return [f"{sum(getattr(result, field) for result in results):,}" for field in fields]

    files = [result for result in verdict.files if result.status != "unchanged"]
    rows = [list(_HEADINGS)]
    for result in files:
        how = f" ({', '.join(result.methods)})" if result.status == "proved" else ""
        rows.append([name(result.path), *numbers(result), sizes(result), result.status + how])
    rows.append(["Total", *numbers(*files), "", ""])
    if not any(result.object_bytes for result in files):
        rows = [row[:5] + row[6:] for row in rows]
    return rows if files else []


def _remarks(verdict: Verdict, name: Callable[[str], str], plain: Callable[[str], str]) -> Iterator[str]:
    for result in verdict.files:
        yield from (f"{name(result.path)}: {result.status}: {plain(reason)}" for reason in result.reasons)
    if reader := verdict.reader:
        yield from (f"{name(reader.script)}: {reader.status}: {plain(reason)}" for reason in reader.reasons)
        if reader.status == "proved":
            yield f"{name(reader.script)} sees the same {count(reader.registrations[1], 'registration')}."
    if unchanged := sum(result.status == "unchanged" for result in verdict.files):
        yield f"Not compiled, since they are as in the base: {count(unchanged, 'file')} with tables."
    if verdict.not_checked:
        names = ", ".join(map(name, verdict.not_checked[:10])) + (", ..." if verdict.not_checked[10:] else "")
        yield f"Changed but not checked, since they hold no table: {names}"


def _conclusion(verdict: Verdict) -> str:
    tally = {
        status: [item for item in verdict.files if item.status == status] for status in ("proved", "differs", "unknown")
    }
    tables = count(sum(result.tables for result in tally["proved"]), "table")
    base = verdict.base[:10]
    if verdict.status == "unchanged":
        return f"Nothing to prove: no table differs from {base}. --base names another revision."
    if verdict.status == "proved":
        files = count(len(tally["proved"]), "file")
        return f"Proved: {tables} in {files} register the same kernels as {base}, in the same namespaces and order."
    lead = "Different from" if verdict.status == "differs" else "Could not compare with"
    return f"{lead} {base}. Files: " + ", ".join(f"{len(files)} {status}" for status, files in tally.items()) + "."


def text_lines(verdict: Verdict, display: Callable[[str], str]) -> Iterator[str]:
    if rows := _rows(verdict, display):
        yield from (*table_lines(rows), "")
    yield from map(printable, _remarks(verdict, display, str))
    yield _conclusion(verdict)


def _escaped(text: str) -> str:
    """Source text and file names stay text: no markup, links, mentions or table cells."""
    return re.sub(
        r"[\\`*\[\]<>|&~@#$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", lambda sign: f"&#{ord(sign[0])};", printable(text)
    )


def markdown_lines(verdict: Verdict) -> Iterator[str]:
    yield from ("## Kernel registration tables", "", f"**{_conclusion(verdict)}**", "")
    if rows := _rows(verdict, _escaped):
        rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 2), "---"])
        yield from (*(f"| {' | '.join(row)} |" for row in rows), "")
    yield from (f"- {remark}" for remark in _remarks(verdict, _escaped, _escaped))
    yield from ("", f"Checked by `kregmod verify` with {_escaped(verdict.compiler)}.")
