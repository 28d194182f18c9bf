"""Shows coverage as text, Markdown and JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

from kregmod.audit.coverage import Coverage, Row, State
from kregmod.audit.observation import operator_name
from kregmod.audit.support import CPU
from kregmod.kernels.family import short_provider
from kregmod.kernels.opsets import onnx_domain
from kregmod.messages import count
from kregmod.report.text import table_lines

_MARKS: dict[State, str] = {"kernel": "+", "missing": "!", "none": "."}
_MARKDOWN_MARKS: dict[State, str] = {"kernel": "yes", "missing": "**missing**", "none": ""}
_LEGEND = "+ a kernel for some type   ! the operator, but not this revision   . neither"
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
    yield _markdown_row(["Operator", "Revision", *map(short_provider, coverage.providers)])
    yield _markdown_row(["---", "---:", *(":-:" for _ in coverage.providers)])
    for row in coverage.rows:
        marks = [_MARKDOWN_MARKS[row.states[provider]] for provider in coverage.providers]
        yield _markdown_row([operator_name(*row.operator), str(row.version), *marks])
    for sentence in sentences:
        yield ""
        yield sentence


def _markdown_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def fallback_sentences(coverage: Coverage, opset: int) -> Iterator[str]:
    """What falls back to the CPU in a model of that opset."""
    for provider in coverage.providers:
        rows = _fallbacks(coverage, provider)
        missing = [row.operator.name for row in rows if row.states[provider] == "missing"]
        unserved = []
        for row in coverage.rows:
            if row.states[provider] == "missing" and not row.cpu_has:
                unserved.append(row.operator.name)
        name = short_provider(provider)
        if provider != CPU:
            sentence = f"At opset {opset}, {name} leaves {count(len(rows), 'operator')} to the CPU"
            yield sentence + (f"; it has other revisions of {', '.join(missing)}." if missing else ".")
        if unserved:
            neither = "the CPU has no" if provider == CPU else f"neither {name} nor the CPU has a"
            yield f"At opset {opset}, {neither} kernel for {', '.join(unserved)}."


def _fallbacks(coverage: Coverage, provider: str) -> list[Row]:
    return [row for row in coverage.rows if row.falls_back(provider)]


def json_fields(coverage: Coverage, opset: int | None) -> dict[str, Any]:
    revisions = []
    for row in coverage.rows:
        revision = {
            "domain": onnx_domain(row.operator.domain),
            "operator": row.operator.name,
            "version": row.version,
            "providers": {provider: row.states[provider] for provider in coverage.providers},
            "falls_back": [provider for provider in coverage.providers if row.falls_back(provider)],
        }
        revisions.append(revision)
    return {"opset": opset, "providers": coverage.providers, "revisions": revisions}
