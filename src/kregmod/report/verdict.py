"""verify's result, for a terminal and for a pull request."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from kregmod.messages import count
from kregmod.report.text import escaped, printable, table_lines, table_row
from kregmod.verify.results import FileResult, Verdict

_HEADINGS = ("File", "Tables", "Entries", "Lines removed", "Configurations", "Object bytes", "Result")
_SIZES = _HEADINGS.index("Object bytes")
_NAMES_SHOWN = 10


def _totals(results: Sequence[FileResult]) -> list[str]:
    rows = [(result.tables, result.entries, result.lines_removed, result.configurations) for result in results]
    return [f"{sum(column):,}" for column in zip(*rows, strict=True)]


def _compared(verdict: Verdict) -> list[FileResult]:
    return [result for result in verdict.files if result.status != "unchanged"]


def _sizes(result: FileResult) -> str:
    if not result.object_bytes:
        return "-"
    old, new = result.object_bytes
    return f"{old:,} -> {new:,} ({new - old:+,})"


def _rows(verdict: Verdict, name: Callable[[str], str]) -> list[list[str]]:
    files = _compared(verdict)
    if not files:
        return []
    rows = [list(_HEADINGS)]
    for result in files:
        how = f" ({', '.join(result.methods)})" if result.status == "proved" else ""
        rows.append([name(result.path), *_totals([result]), _sizes(result), result.status + how])
    rows.append(["Total", *_totals(files), "", ""])
    has_sizes = any(result.object_bytes for result in files)
    if not has_sizes:
        for row in rows:
            del row[_SIZES]
    return rows


def _remarks(verdict: Verdict, name: Callable[[str], str], plain: Callable[[str], str]) -> Iterator[str]:
    for result in verdict.files:
        for reason in result.reasons:
            yield f"{name(result.path)}: {result.status}: {plain(reason)}"
    yield from _reader_remarks(verdict, name, plain)
    unchanged = len(verdict.files) - len(_compared(verdict))
    if unchanged:
        yield f"Not compiled, since they are as in the base: {count(unchanged, 'file')} with tables."
    if verdict.not_checked:
        names = ", ".join(map(name, verdict.not_checked[:_NAMES_SHOWN]))
        more = ", ..." if len(verdict.not_checked) > _NAMES_SHOWN else ""
        yield f"Changed but not compared, since they hold no table or policy: {names}{more}"
    if verdict.compiled:
        yield f"Of those, the build's flags still compile {count(len(verdict.compiled), 'file')}."


def _reader_remarks(verdict: Verdict, name: Callable[[str], str], plain: Callable[[str], str]) -> Iterator[str]:
    reader = verdict.reader
    if reader:
        for reason in reader.reasons:
            yield f"{name(reader.script)}: {reader.status}: {plain(reason)}"
        if reader.status == "proved":
            seen = f"sees the same {count(reader.registrations[1], 'registration')}."
            yield f"{name(reader.script)} {seen if verdict.scripts_run else 'can read the new text.'}"
    for command in verdict.commands:
        for reason in command.reasons:
            yield f"{plain(command.command)}: {command.status}: {plain(reason)}"
        if command.status == "proved":
            yield plain(command.command) + (": the same output." if verdict.scripts_run else " can read the new text.")
    if (reader or verdict.commands) and not verdict.scripts_run:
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
    files = [result.status for result in verdict.files]
    sentences = [f"{lead} {base}.", _tally("Files", files)]
    readers = [result.status for result in verdict.commands]
    if verdict.reader:
        readers.append(verdict.reader.status)
    if "differs" in readers or "unknown" in readers:
        sentences.append(_tally("Readers", readers))
    return " ".join(sentences)


def _tally(subject: str, statuses: Sequence[str]) -> str:
    counts = Counter(statuses)
    return f"{subject}: {counts['proved']} proved, {counts['differs']} differs, {counts['unknown']} unknown."


def _claims(verdict: Verdict, base: str) -> str:
    proved = [result for result in verdict.files if result.status == "proved"]
    files = sum(result.tables > 0 for result in proved)
    tables = sum(result.tables for result in proved)
    policies = sum(result.policies for result in proved)
    claims = []
    if files:
        subject = f"{count(tables, 'table')} in {count(files, 'file')}"
        verb = "registers" if tables == 1 else "register"
        claims.append(f"{subject} {verb} the same kernels as {base}, in the same namespaces and order")
    if policies:
        verb = "answers" if policies == 1 else "answer"
        claims.append(f"{count(policies, 'type test')} {verb} as in {base}")
    return "; ".join(claims) or f"no table differs from {base}, and the readers see the same"


def text_lines(verdict: Verdict, display: Callable[[str], str]) -> Iterator[str]:
    rows = _rows(verdict, display)
    if rows:
        yield from table_lines(rows)
        yield ""
    yield from map(printable, _remarks(verdict, display, str))
    yield _conclusion(verdict)


def markdown_lines(verdict: Verdict) -> Iterator[str]:
    yield from ("## Kernel registration tables", "", f"**{_conclusion(verdict)}**", "")
    rows = _rows(verdict, escaped)
    if rows:
        numbers = ["---:"] * (len(rows[0]) - 2)
        rows.insert(1, ["---", *numbers, "---"])
        for row in rows:
            yield table_row(row)
        yield ""
    for remark in _remarks(verdict, escaped, escaped):
        yield f"- {remark}"
    yield from ("", f"Checked by `kregmod verify` with {escaped(verdict.compiler)}.")
