"""What `coverage` found of revisions, types and models, as text, Markdown and JSON."""

import textwrap
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from kregmod.audit.coverage import CoverageRow, State, TypeGap
from kregmod.audit.observation import operator_name
from kregmod.kernels.definitions.model import CPU
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import DOMAIN_NAMES, onnx_domain
from kregmod.kernels.types.kernel_def import short_types
from kregmod.messages import count
from kregmod.models.verdicts import Lack, ModelVerdict, NodeVerdict
from kregmod.report.listing import place_object
from kregmod.report.text import bold, escaped, escaped_table, markdown_table, printable, table_lines
from kregmod.workspace.tree import Tree

_MARKS: dict[State, str] = {"kernel": "+", "missing": "!", "none": ".", "unknown": "?"}
_MARKDOWN_MARKS: dict[State, str] = {"kernel": "yes", "missing": "**missing**", "none": "", "unknown": "?"}
_LEGEND = "+ a kernel   ! the operator, but not this revision   . neither   ? unknown"
_CAVEAT = "A provider can still decline a node that it has a kernel for, and optimizers change a graph first."
_OUTCOMES = {"cpu": "falls back to the CPU", "fails": "the model fails to load", None: "what happens then is unknown"}
_HEADINGS = ("Nodes", "Cause", "Outcome", "Nearest kernel", "Try")
_TYPE_HEADINGS = ("Operator", "Revision", "Provider", "Variable", "No kernel for")
_ABSENT = ("missing", "none")
_NAMES_SHOWN = 3


def text_lines(rows: list[CoverageRow], providers: list[str], sentences: list[str], width: int) -> Iterator[str]:
    """Providers that do not fit beside the others get a table of their own."""
    room = width - max(map(len, ["OPERATOR", *(operator_name(*row.operator) for row in rows)])) - len("  REV  ")
    remaining = iter(providers)
    for line in textwrap.wrap(
        "  ".join(short_provider(name) or "?" for name in providers), max(room, 1), break_long_words=False
    ):
        beside = [next(remaining) for _ in line.split()]
        yield from (*table_lines(_cells(rows, beside, ["OPERATOR", "REV"], _MARKS)), "")
    yield from textwrap.wrap(_LEGEND, width)
    for sentence in sentences:
        yield from textwrap.wrap(sentence, width, subsequent_indent="    ")


def _cells(
    rows: list[CoverageRow], providers: list[str], headings: list[str], marks: dict[State, str]
) -> list[list[str]]:
    return [headings + list(map(short_provider, providers))] + [
        [operator_name(*row.operator), str(row.revision.version), *(marks[row.states[name]] for name in providers)]
        for row in rows
    ]


def markdown_lines(rows: list[CoverageRow], providers: list[str], sentences: list[str]) -> Iterator[str]:
    cells = _cells(rows, providers, ["Operator", "Revision"], _MARKDOWN_MARKS)
    yield from markdown_table(cells, ["---", "---:"] + [":-:"] * len(providers))
    yield from (f"\n{sentence}" for sentence in sentences)


def row_object(row: CoverageRow) -> dict[str, Any]:
    falls_back = [provider for provider, state in row.states.items() if row.cpu_has and state in _ABSENT]
    return _revision_object(row) | {"providers": row.states, "falls_back": falls_back}


def fallback_sentences(provider: str, rows: list[CoverageRow], opset: int) -> Iterator[str]:
    """What falls back to the CPU in a model of that opset."""

    def names(states: Container[str], *on_cpu: bool | None) -> list[str]:
        return [row.operator.name for row in rows if row.states[provider] in states and row.cpu_has in on_cpu]

    name, falling_back = short_provider(provider), len(names(_ABSENT, True))
    if provider != CPU:
        sentence = f"At opset {opset}, {name} leaves {count(falling_back, 'operator')} to the CPU"
        if lacking := names(_ABSENT, None):
            sentence = f"{sentence}, and" if falling_back else f"At opset {opset}, {name}"
            sentence += f" lacks {count(len(lacking), 'operator')} for which the CPU's kernels are unknown"
        if unknown := names(["unknown"], True):
            sentence += f", and may leave {len(unknown):,} more, since it registers kernels that kregmod cannot read"
        if missing := names(["missing"], True, None):
            sentence += f"; it has other revisions of {', '.join(missing)}"
        yield f"{sentence}."
    if unserved := names(["missing"], False):
        neither = "the CPU has no" if provider == CPU else f"neither {name} nor the CPU has a"
        yield f"At opset {opset}, {neither} kernel for {', '.join(unserved)}."


def _revision_object(row: CoverageRow) -> dict[str, Any]:
    return {"domain": onnx_domain(row.operator.domain), "operator": row.operator.name, "version": row.revision.version}


def type_lines(gaps: list[TypeGap], *, as_markdown: bool) -> Iterator[str]:
    rows = []
    for row, provider, variable, types, on_cpu, with_flag in gaps:
        lacking = [short_types(types), f"{short_types(with_flag)} without a run-time flag" if with_flag else ""]
        of_cpu = "unknown" if on_cpu is None else "all" if on_cpu == types else short_types(on_cpu) or "none"
        cells = [variable, "; ".join(filter(None, lacking)) or "unknown", of_cpu if types and provider != CPU else ""]
        rows.append([operator_name(*row.operator), str(row.revision.version), short_provider(provider), *cells])
    if as_markdown:
        return markdown_table([[*_TYPE_HEADINGS, "The CPU has"], *rows])
    # Two lists of types are too long for two columns.
    joined = [[*cells, f"{lacking} (CPU: {of_cpu})" if of_cpu else lacking] for *cells, lacking, of_cpu in rows]
    return table_lines([list(map(str.upper, _TYPE_HEADINGS)), *joined])


def gap_object(gap: TypeGap) -> dict[str, Any]:
    return _revision_object(gap.row) | {
        "provider": gap.provider,
        "variable": gap.variable or None,
        "missing": sorted(gap.types) if gap.variable else None,
        "cpu_has": None if gap.on_cpu is None else sorted(gap.on_cpu),
        "with_flag": sorted(gap.with_flag),
    }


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
            lead, outcome = ("unknown: ", "") if lack.cause == "unknown" else (within, _OUTCOMES[item.outcome])
            nearest = f"{tree.display(place['path'])}:{place['line']}" if (place := _nearest(lack)) else ""
            groups[operator_name(*item.node.operator), lead + lack.detail, outcome, nearest, lack.command].append(
                item.node.name
            )
    for (operator, *cells), names in groups.items():
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        yield f"{operator}, {count(len(names), 'node')} ({shown})", *cells


def _nearest(lack: Lack) -> dict[str, Any] | None:
    return place_object(next(iter(lack.nearest.definitions), lack.nearest)) if lack.nearest else None


def model_lines(models: Sequence[ModelVerdict], tree: Tree, *, as_markdown: bool) -> Iterator[str]:
    for model in models:
        rows = list(_groups(model, tree))
        if as_markdown:
            yield from (f"**{escaped(_summary(model))}**", *escaped_table(_HEADINGS, rows))
        else:
            yield bold(_summary(model))
            for nodes, cause, outcome, nearest, command in rows:
                details = outcome, nearest and f"nearest kernel: {nearest}", command and f"try: {command}"
                yield "\n      ".join(map(printable, filter(None, [f"  {nodes}: {cause}", *details])))
        yield ""
    yield _CAVEAT


def model_object(model: ModelVerdict) -> dict[str, Any]:
    return model._asdict() | {"verdict": model.verdict, "nodes": list(map(_node_object, model.nodes))}


def _node_object(item: NodeVerdict) -> dict[str, Any]:
    node, lack, _, inner = item
    domain, operator = node.operator
    fields: dict[str, Any] = {"name": node.name, "domain": DOMAIN_NAMES.get(domain, domain), "operator": operator}
    if lack:
        fields |= {"detail": lack.detail, "outcome": item.outcome, "inner": inner and inner.operator.name}
        fields |= {"nearest": _nearest(lack), "command": lack.command or None}
    return fields | {"cause": lack and lack.cause}
