"""Shows coverage as text, Markdown and JSON."""

import textwrap
from collections.abc import Iterator
from typing import Any

from kregmod.audit.coverage import Coverage, CoverageRow, State, TypeGap
from kregmod.audit.observation import operator_name
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import onnx_domain
from kregmod.kernels.registry import CPU
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.report.text import table_lines, table_row

_MARKS: dict[State, str] = {"kernel": "+", "missing": "!", "none": ".", "unknown": "?"}
_MARKDOWN_MARKS: dict[State, str] = {"kernel": "yes", "missing": "**missing**", "none": "", "unknown": "?"}
_LEGEND = "+ a kernel   ! the operator, but not this revision   . neither   ? unknown"
_GUTTER = 2


def text_lines(coverage: Coverage, sentences: list[str], width: int) -> Iterator[str]:
    """Providers that do not fit beside the others get a table of their own."""
    names = [operator_name(*row.operator) for row in coverage.rows]
    room = width - max(map(len, ["OPERATOR", *names])) - len("  REV")
    for providers in _batches(coverage.providers, room):
        cells = [["OPERATOR", "REV", *map(short_provider, providers)]]
        for name, row in zip(names, coverage.rows, strict=True):
            cells.append([name, str(row.version), *(_MARKS[row.states[provider]] for provider in providers)])
        yield from table_lines(cells)
        yield ""
    yield from textwrap.wrap(_LEGEND, width)
    for sentence in sentences:
        yield from textwrap.wrap(sentence, width, subsequent_indent="    ")


def _batches(providers: list[str], room: int) -> list[list[str]]:
    batches: list[list[str]] = []
    left = 0
    for provider in providers:
        needed = len(short_provider(provider)) + _GUTTER
        if needed > left:
            batches.append([])
            left = room
        batches[-1].append(provider)
        left -= needed
    return batches


def markdown_lines(coverage: Coverage, sentences: list[str]) -> Iterator[str]:
    centred = [":-:"] * len(coverage.providers)
    yield table_row(["Operator", "Revision", *map(short_provider, coverage.providers)])
    yield table_row(["---", "---:", *centred])
    for row in coverage.rows:
        marks = [_MARKDOWN_MARKS[row.states[provider]] for provider in coverage.providers]
        yield table_row([operator_name(*row.operator), str(row.version), *marks])
    for sentence in sentences:
        yield ""
        yield sentence


def fallback_sentences(coverage: Coverage, opset: int) -> Iterator[str]:
    """What falls back to the CPU in a model of that opset."""
    for provider in coverage.providers:
        yield from _fallbacks_of(provider, coverage.rows, opset)


def _fallbacks_of(provider: str, rows: list[CoverageRow], opset: int) -> Iterator[str]:
    falling_back = sum(row.falls_back(provider) for row in rows)
    behind = [row for row in rows if row.states[provider] == "missing"]
    missing = [row.operator.name for row in behind if row.cpu_has is not False]
    unserved = [row.operator.name for row in behind if row.cpu_has is False]
    name = short_provider(provider)
    if provider != CPU:
        sentence = f"At opset {opset}, {name} leaves {count(falling_back, 'operator')} to the CPU"
        if lacking := sum(row.cpu_has is None and row.states[provider] in ("missing", "none") for row in rows):
            sentence = f"{sentence}, and" if falling_back else f"At opset {opset}, {name}"
            sentence += f" lacks {count(lacking, 'operator')} for which the CPU's kernels are unknown"
        if unknown := sum(bool(row.cpu_has) and row.states[provider] == "unknown" for row in rows):
            sentence += f", and may leave {unknown:,} more, since it registers kernels that kregmod cannot read"
        if missing:
            sentence += f"; it has other revisions of {', '.join(missing)}"
        yield f"{sentence}."
    if unserved:
        neither = "the CPU has no" if provider == CPU else f"neither {name} nor the CPU has a"
        yield f"At opset {opset}, {neither} kernel for {', '.join(unserved)}."


def json_fields(coverage: Coverage, opset: int | None) -> dict[str, Any]:
    revisions = [
        {
            "domain": onnx_domain(row.operator.domain),
            "operator": row.operator.name,
            "version": row.version,
            "providers": {provider: row.states[provider] for provider in coverage.providers},
            "falls_back": list(filter(row.falls_back, coverage.providers)),
        }
        for row in coverage.rows
    ]
    return {"opset": opset, "providers": coverage.providers, "revisions": revisions}


def type_lines(gaps: list[TypeGap], *, as_markdown: bool) -> Iterator[str]:
    rows = [["Operator", "Revision", "Provider", "Variable", "No kernel for", "The CPU has"]]
    for operator, version, provider, variable, types, on_cpu, with_flag in gaps:
        lacking = [short_types(types), f"{short_types(with_flag)} without a run-time flag" if with_flag else ""]
        of_cpu = "unknown" if on_cpu is None else "all" if on_cpu == types else short_types(on_cpu) or "none"
        cells = [variable, "; ".join(filter(None, lacking)) or "unknown", of_cpu if types and provider != CPU else ""]
        rows.append([operator_name(*operator), str(version), short_provider(provider), *cells])
    if as_markdown:
        yield from map(table_row, [rows[0], ["---"] * len(rows[0]), *rows[1:]])
    else:  # two lists of types are too long for two columns
        joined = [[*row[:4], f"{row[4]} (CPU: {row[5]})" if row[5] else row[4]] for row in rows[1:]]
        yield from table_lines([[heading.upper() for heading in rows[0][:5]], *joined])


def gap_object(gap: TypeGap) -> dict[str, Any]:
    fields = {"domain": onnx_domain(gap.operator.domain), "operator": gap.operator.name, "version": gap.version}
    on_cpu = None if gap.on_cpu is None else sorted(gap.on_cpu)
    types = {
        "missing": sorted(gap.types) if gap.variable else None,
        "cpu_has": on_cpu,
        "with_flag": sorted(gap.with_flag),
    }
    return {**fields, "provider": gap.provider, "variable": gap.variable or None, **types}
