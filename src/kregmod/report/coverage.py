"""What `coverage` found of revisions, types and models, as text, Markdown and JSON."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from kregmod.audit.coverage import Coverage, CoverageRow, State, TypeGap
from kregmod.audit.observation import operator_name
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import DOMAIN_NAMES, onnx_domain
from kregmod.kernels.registry import CPU
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.models.verdicts import Lack, ModelVerdict, NodeVerdict
from kregmod.report.text import escaped, markdown_table, printable, table_lines
from kregmod.workspace.tree import Tree

_MARKS: dict[State, str] = {"kernel": "+", "missing": "!", "none": ".", "unknown": "?"}
_MARKDOWN_MARKS: dict[State, str] = {"kernel": "yes", "missing": "**missing**", "none": "", "unknown": "?"}
_LEGEND = "+ a kernel   ! the operator, but not this revision   . neither   ? unknown"
_GUTTER = 2
_CAVEAT = "A provider can still decline a node that it has a kernel for, and optimizers change a graph first."
_OUTCOMES = {"cpu": "falls back to the CPU", "fails": "the model fails to load", None: "what happens then is unknown"}
_HEADINGS = ("Nodes", "Cause", "Outcome", "Nearest kernel", "Try")
_NAMES_SHOWN = 3


def text_lines(coverage: Coverage, sentences: list[str], width: int) -> Iterator[str]:
    """Providers that do not fit beside the others get a table of their own."""
    names = [operator_name(*row.operator) for row in coverage.rows]
    room = width - max(map(len, ["OPERATOR", *names])) - len("  REV")
    heading = "  ".join(short_provider(provider) or "?" for provider in coverage.providers)
    remaining = iter(coverage.providers)
    for line in textwrap.wrap(heading, max(room - _GUTTER, 1), break_long_words=False):
        providers = [next(remaining) for _ in line.split()]
        yield from (*table_lines(_rows(coverage, providers, ["OPERATOR", "REV"], _MARKS)), "")
    yield from textwrap.wrap(_LEGEND, width)
    for sentence in sentences:
        yield from textwrap.wrap(sentence, width, subsequent_indent="    ")


def _rows(coverage: Coverage, providers: list[str], headings: list[str], marks: dict[State, str]) -> list[list[str]]:
    rows = [
        [operator_name(*row.operator), str(row.version), *(marks[row.states[name]] for name in providers)]
        for row in coverage.rows
    ]
    return [[*headings, *map(short_provider, providers)], *rows]


def markdown_lines(coverage: Coverage, sentences: list[str]) -> Iterator[str]:
    rows = _rows(coverage, coverage.providers, ["Operator", "Revision"], _MARKDOWN_MARKS)
    yield from markdown_table(rows, ["---", "---:", *[":-:"] * len(coverage.providers)])
    yield from (f"\n{sentence}" for sentence in sentences)


def fallback_sentences(provider: str, rows: list[CoverageRow], opset: int) -> Iterator[str]:
    """What falls back to the CPU in a model of that opset."""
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
        yield from markdown_table(rows)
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


def _summary(model: ModelVerdict) -> str:
    served = sum(item.lack is None for item in model.nodes)
    nodes = count(len(model.nodes), "node")
    unknown = sum(item.gravity() == 1 for item in model.nodes)
    ending = f", and {unknown:,} unknown" if unknown else ""
    return f"{model.path} on {short_provider(model.provider)}: {served:,} of {nodes} with a kernel{ending}"


def _groups(model: ModelVerdict, tree: Tree) -> Iterator[tuple[str, ...]]:
    """The cells under `_HEADINGS`. Nodes that lack a kernel for one reason share a row, and the gravest come first."""
    groups = defaultdict(list)
    for item in sorted(model.nodes, key=NodeVerdict.gravity, reverse=True):
        if lack := item.lack:
            within = f"its function has {item.inner.operator.name}, with " if item.inner else ""
            cause = f"unknown: {lack.detail}" if lack.cause == "unknown" else within + lack.detail
            outcome = "" if lack.cause == "unknown" else _OUTCOMES[item.outcome]
            nearest = f"{tree.display(place['path'])}:{place['line']}" if (place := _nearest(lack)) else ""
            groups[operator_name(*item.node.operator), cause, outcome, nearest, lack.command].append(item.node.name)
    for (operator, *cells), names in groups.items():
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        yield f"{operator}, {count(len(names), 'node')} ({shown})", *cells


def _nearest(lack: Lack) -> dict[str, Any] | None:
    place = next(iter(lack.nearest.definitions), lack.nearest) if lack.nearest else None
    return {"path": place.path, "line": place.position[0]} if place else None


def model_lines(models: Sequence[ModelVerdict], tree: Tree, *, as_markdown: bool) -> Iterator[str]:
    for model in models:
        rows = list(_groups(model, tree))
        if as_markdown:
            yield f"**{escaped(_summary(model))}**"
            yield from ("", *markdown_table([_HEADINGS, *(list(map(escaped, row)) for row in rows)])) if rows else ()
        else:
            yield style(printable(_summary(model)), bold=True)
            for nodes, cause, outcome, nearest, command in rows:
                yield printable(f"  {nodes}: {cause}")
                details = outcome, nearest and f"nearest kernel: {nearest}", command and f"try: {command}"
                yield from (printable(f"      {detail}") for detail in details if detail)
        yield ""
    yield _CAVEAT


def model_object(model: ModelVerdict) -> dict[str, Any]:
    nodes = list(map(_node_object, model.nodes))
    return {"path": model.path, "provider": model.provider, "verdict": model.verdict, "nodes": nodes}


def _node_object(item: NodeVerdict) -> dict[str, Any]:
    domain, operator = item.node.operator
    fields: dict[str, Any] = {"name": item.node.name, "domain": DOMAIN_NAMES.get(domain, domain), "operator": operator}
    if lack := item.lack:
        inner = item.inner.operator.name if item.inner else None
        fields |= {"detail": lack.detail, "outcome": item.outcome, "inner": inner}
        fields |= {"nearest": _nearest(lack), "command": lack.command or None}
    return fields | {"cause": lack.cause if lack else None}
