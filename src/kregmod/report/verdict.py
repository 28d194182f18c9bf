"""verify's result, for a terminal and for a pull request."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from kregmod.messages import count
from kregmod.report.text import escaped, markdown_table, printable, table_lines
from kregmod.verify.results import FileResult, ScriptResult, Verdict, some_of

_HEADINGS = ("File", "Tables", "Entries", "Lines removed", "Configurations", "Object bytes", "Result")


def _totals(results: Sequence[FileResult]) -> list[str]:
    rows = [(result.tables, result.entries, result.lines_removed, result.configurations) for result in results]
    return [f"{sum(column):,}" for column in zip(*rows, strict=True)]


def _compared(verdict: Verdict) -> list[FileResult]:
    return [result for result in verdict.files if result.status != "unchanged"]


def _rows(verdict: Verdict, name: Callable[[str], str]) -> list[list[str]]:
    files = _compared(verdict)
    rows = [list(_HEADINGS)]
    for result in files:
        how = f" ({', '.join(result.methods)})" if result.status == "proved" else ""
        old, new = result.object_bytes or (0, 0)
        sizes = f"{old:,} -> {new:,} ({new - old:+,})" if new else "-"
        rows.append([name(result.path), *_totals([result]), sizes, result.status + how])
    rows.append(["Total", *_totals(files), "", ""])
    if not any(result.object_bytes for result in files):
        for row in rows:
            del row[-2]
    return rows if files else []


def _remarks(verdict: Verdict, name: Callable[[str], str]) -> Iterator[str]:
    """`name` shows a path."""
    for file in verdict.files:
        yield from (f"{name(file.path)}: {file.status}: {reason}" for reason in file.reasons)
    yield from _script_remarks(verdict, name)
    if unchanged := sum(file.status == "unchanged" for file in verdict.files):
        yield f"Not compiled, since they are as in the base: {count(unchanged, 'file')} with tables."
    if verdict.not_checked:
        names = some_of(list(map(name, verdict.not_checked)))
        yield f"Changed but not compared, since they hold no table or policy: {names}"
    if verdict.compiled:
        yield f"Of those, the build's flags still compile {count(len(verdict.compiled), 'file')}."


def _script_remarks(verdict: Verdict, name: Callable[[str], str]) -> Iterator[str]:
    for result in verdict.scripts:
        script, same = result.script, ": the same output."
        if result is verdict.reader:
            script, same = name(script), f" sees the same {count(result.registrations[1], 'registration')}."
        yield from (f"{script}: {result.status}: {reason}" for reason in result.reasons)
        if result.status == "proved":
            yield script + (same if verdict.scripts_run else " can read the new text.")
    if verdict.scripts and not verdict.scripts_run:
        yield "No script was run: they were judged by their text. --run-scripts runs them."
    if verdict.unused_settings:
        yield f"The change's settings were not used: {', '.join(verdict.unused_settings)}. Commit them first."


def _conclusion(verdict: Verdict) -> str:
    base = verdict.base[:10]
    if verdict.status == "unchanged":
        return f"Nothing to prove: no table differs from {base}. --base names another revision."
    if verdict.status == "proved":
        return f"Proved: {_claims(verdict, base)}."
    lead = "Different from" if verdict.status == "differs" else "Could not compare with"
    is_at_fault = any(result.status in ("differs", "unknown") for result in verdict.scripts)
    scripts = f" Readers: {_tally(verdict.scripts)}." if is_at_fault else ""
    return f"{lead} {base}. Files: {_tally(verdict.files)}.{scripts}"


def _tally(results: Sequence[FileResult | ScriptResult]) -> str:
    counts = Counter(result.status for result in results)
    return f"{counts['proved']} proved, {counts['differs']} differs, {counts['unknown']} unknown"


def _claims(verdict: Verdict, base: str) -> str:
    files = [result.tables for result in _compared(verdict) if result.tables]
    claims = []
    if files:
        tables = f"{count(sum(files), 'table')} in {count(len(files), 'file')} register{'s' * (sum(files) == 1)}"
        claims.append(f"{tables} the same kernels as {base}, in the same namespaces and order")
    if policies := sum(result.policies for result in verdict.files):
        claims.append(f"{count(policies, 'type test answers', 'type tests answer')} as in {base}")
    return "; ".join(claims) or f"no table differs from {base}, and the readers see the same"


def text_lines(verdict: Verdict, display: Callable[[str], str]) -> Iterator[str]:
    if rows := _rows(verdict, display):
        yield from (*table_lines(rows), "")
    yield from map(printable, _remarks(verdict, display))
    yield _conclusion(verdict)


def markdown_lines(verdict: Verdict) -> Iterator[str]:
    yield from ("## Kernel registration tables", "", f"**{_conclusion(verdict)}**", "")
    if rows := _rows(verdict, escaped):
        yield from (*markdown_table(rows, ["---", *["---:"] * (len(rows[0]) - 2), "---"]), "")
    yield from (f"- {escaped(remark)}" for remark in _remarks(verdict, str))
    yield from ("", f"Checked by `kregmod verify` with {escaped(verdict.compiler)}.")
