"""ONNX's operators against a tree's providers."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal, NamedTuple

from kregmod.kernels import opsets
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import CPU, Operator, Support

# `missing`: the provider has the operator, but not this revision. `none`: it does not have the operator.
# `unknown`: no kernel was found, but the provider is only partly known.
State = Literal["kernel", "missing", "none", "unknown"]


class CoverageRow(NamedTuple):
    operator: Operator
    version: int
    states: dict[str, State]  # by provider
    cpu_has: bool | None  # None if that is not known

    def falls_back(self, provider: str) -> bool:
        return bool(self.cpu_has) and self.states[provider] in ("missing", "none")


class Coverage(NamedTuple):
    providers: list[str]
    rows: list[CoverageRow]


def coverage_of(support: Support, opset: int | None) -> Coverage:
    """Every revision that the tree's models can have, or those of a model at `opset`."""
    layouts: dict[Operator, list[Operator]] = defaultdict(list)
    providers: set[str] = set()
    for operator, by_provider in support.kernels.items():
        if operator.history:
            layouts[operator.in_onnx_layout].append(operator)
            providers.update(by_provider)
    ordered = sorted(providers, key=lambda provider: (provider != CPU, short_provider(provider)))
    rows = []
    for operator in sorted(layouts, key=lambda operator: (operator.domain != "kOnnxDomain", operator)):
        for version in _versions(support, operator, opset):
            states = {provider: _state(support, provider, layouts[operator], version) for provider in ordered}
            is_known = support.has_cpu and not support.is_unknown(CPU, operator)
            cpu_has = support.cpu_has(operator, version) or (False if is_known else None)
            rows.append(CoverageRow(operator, version, states, cpu_has))
    return Coverage(ordered, rows)


def _versions(support: Support, operator: Operator, opset: int | None) -> list[int]:
    if opset is None:
        return [revision.version for revision in support.needed(operator)]
    if opsets.onnx_domain(operator.domain) != opsets.ONNX:
        return []
    revision = opsets.revision_at(support.history(operator), opset)
    if revision and revision.is_onnx and not revision.is_deprecated:
        return [revision.version]
    return []


def _state(support: Support, provider: str, layouts: list[Operator], version: int) -> State:
    state: State = "none"
    for operator in layouts:
        if provider == CPU and operator != operator.in_onnx_layout:
            continue  # it uses its channels-last kernels only for nodes that it could run anyway
        if support.has(provider, operator, version):
            return "kernel"
        if provider in support.kernels[operator]:
            state = "missing"
    return "unknown" if support.is_unknown(provider, layouts[0]) else state
