"""What `coverage --model` found, as text, Markdown and JSON. Nodes that lack a kernel for one reason share a line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from kregmod.audit.observation import operator_name
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import DOMAIN_NAMES
from kregmod.messages import count
from kregmod.models.verdicts import Lack, ModelVerdict, NodeVerdict
from kregmod.report.text import escaped, printable, table_row
from kregmod.workspace.tree import Tree

_CAVEAT = "A provider can still decline a node that it has a kernel for, and optimizers change a graph first."
_OUTCOMES = {"cpu": "falls back to the CPU", "fails": "the model fails to load", None: "what happens then is unknown"}
_NAMES_SHOWN = 3


def _summary(model: ModelVerdict) -> str:
    served = sum(item.lack is None for item in model.nodes)
    nodes = count(len(model.nodes), "node")
    unknown = sum(item.gravity() == 1 for item in model.nodes)
    ending = f", and {unknown:,} unknown" if unknown else ""
    return f"{model.path} on {short_provider(model.provider)}: {served:,} of {nodes} with a kernel{ending}"


def _groups(model: ModelVerdict, tree: Tree) -> Iterator[tuple[str, str, str, str, str]]:
    """The nodes, the cause, the outcome, the place of the nearest kernel, and a command. The gravest come first."""
    groups = defaultdict(list)
    for item in sorted(model.nodes, key=NodeVerdict.gravity, reverse=True):
        if lack := item.lack:
            within = f"its function has {item.inner.operator.name}, with " if item.inner else ""
            cause = f"unknown: {lack.detail}" if lack.cause == "unknown" else within + lack.detail
            outcome = "" if lack.cause == "unknown" else _OUTCOMES[item.outcome]
            nearest = f"{tree.display(place['path'])}:{place['line']}" if (place := _nearest(lack)) else ""
            groups[operator_name(*item.node.operator), cause, outcome, nearest, lack.command].append(item.node.name)
    for (operator, cause, outcome, nearest, command), names in groups.items():
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        yield f"{operator}, {count(len(names), 'node')} ({shown})", cause, outcome, nearest, command


def _nearest(lack: Lack) -> dict[str, Any] | None:
    place = next(iter(lack.nearest.definitions), lack.nearest) if lack.nearest else None
    return {"path": place.path, "line": place.position[0]} if place else None


def text_lines(models: Sequence[ModelVerdict], tree: Tree) -> Iterator[str]:
    for model in models:
        yield style(printable(_summary(model)), bold=True)
        for nodes, cause, outcome, nearest, command in _groups(model, tree):
            yield printable(f"  {nodes}: {cause}")
            details = outcome, nearest and f"nearest kernel: {nearest}", command and f"try: {command}"
            yield from (printable(f"      {detail}") for detail in details if detail)
        yield ""
    yield _CAVEAT


def markdown_lines(models: Sequence[ModelVerdict], tree: Tree) -> Iterator[str]:
    for model in models:
        yield from (f"**{escaped(_summary(model))}**", "")
        if rows := list(_groups(model, tree)):
            yield from (table_row(["Nodes", "Cause", "Outcome", "Nearest kernel", "Try"]), "|" + "---|" * 5)
            yield from (*(table_row(map(escaped, row)) for row in rows), "")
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
