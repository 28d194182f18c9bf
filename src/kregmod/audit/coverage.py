"""ONNX's operators against a tree's providers."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kregmod.kernels import opsets
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import CPU, Operator, RegisteredKernel, Registry, Support, serves
from kregmod.kernels.types.kernel_def import KernelDef, untaken_types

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
    operators = {operator.in_onnx_layout for operator in support.kernels if operator.history}
    providers = {name for operator, names in support.kernels.items() if operator.history for name in names}
    ordered = sorted(providers, key=lambda provider: (provider != CPU, short_provider(provider)))
    rows = []
    for operator in sorted(operators, key=lambda operator: (operator.domain != "kOnnxDomain", operator)):
        for version in _versions(support, operator, opset):
            states = {provider: _state(support, provider, operator, version) for provider in ordered}
            is_known = support.has_cpu and not support.is_unknown(CPU, operator)
            cpu_has = support.cpu_has(operator, version) or (False if is_known else None)
            rows.append(CoverageRow(operator, version, states, cpu_has))
    return Coverage(ordered, rows)


def _versions(support: Support, operator: Operator, opset: int | None) -> list[int]:
    if opset is None:
        return [revision.version for revision in support.needed(operator)]
    revision = opsets.revision_at(support.history(operator), opset) if operator.domain == "kOnnxDomain" else None
    return [revision.version] if revision and revision.is_onnx and not revision.is_deprecated else []


def kernels_of(support: Support, provider: str, operator: Operator) -> list[RegisteredKernel]:
    """In either layout. The CPU uses its channels-last kernels only for nodes that it could run anyway."""
    has_both = operator.domain == "kOnnxDomain" and provider != CPU
    layouts = [operator, Operator(opsets.NHWC_DOMAIN, operator.name)] if has_both else [operator]
    return [kernel for layout in layouts for kernel in support.kernels.get(layout, {}).get(provider, ())]


def _state(support: Support, provider: str, operator: Operator, version: int) -> State:
    kernels = kernels_of(support, provider, operator)
    if serves(kernels, version):
        return "kernel"
    return "unknown" if support.is_unknown(provider, operator) else "missing" if kernels else "none"


class TypeGap(NamedTuple):
    """The types that ONNX allows for a type variable, and that no kernel of a provider takes."""

    operator: Operator
    version: int
    provider: str
    variable: str  # empty if the provider's types are not known
    types: set[str]
    on_cpu: set[str] | None  # those of them that the CPU has; None if that is not known
    with_flag: set[str]  # further types, which a kernel takes only if a run-time flag is set


def type_gaps(registry: Registry, support: Support, coverage: Coverage) -> Iterator[TypeGap]:
    """Of the revisions for which a provider has some kernel."""

    def kernel_defs(provider: str, row: CoverageRow) -> list[KernelDef]:
        kernels = kernels_of(support, provider, row.operator)
        return [registry.kernel_def(item) for item in kernels if serves([item], row.version)]

    def untaken(provider: str, row: CoverageRow) -> dict[str, set[str]] | None:
        revision = next(item for item in row.operator.history if item.version == row.version)
        return (
            None if support.is_unknown(provider, row.operator) else untaken_types(revision, kernel_defs(provider, row))
        )

    for row in coverage.rows:
        of_cpu = untaken(CPU, row) if support.has_cpu else None
        for provider in (name for name in coverage.providers if row.states[name] == "kernel"):
            lacking = untaken(provider, row)
            flagged = {pair for item in kernel_defs(provider, row) for pair in item.flagged}
            for variable, types in ({"": set()} if lacking is None else lacking).items():
                missing = {name for name in types if (variable, name) not in flagged}
                on_cpu = None if of_cpu is None else missing - of_cpu.get(variable, set())
                yield TypeGap(row.operator, row.version, provider, variable, missing, on_cpu, types - missing)
