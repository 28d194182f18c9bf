"""ONNX's operators against a tree's providers."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kregmod.kernels.definitions.model import CPU
from kregmod.kernels.opsets import NHWC_DOMAIN, Revision, revision_at
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support, serves
from kregmod.kernels.types.kernel_def import KernelDef, untaken_types

# `missing`: the provider has the operator, but not this revision. `none`: it does not have the operator.
# `unknown`: no kernel was found, but the provider is only partly known.
State = Literal["kernel", "missing", "none", "unknown"]


class CoverageRow(NamedTuple):
    operator: Operator
    revision: Revision
    states: dict[str, State]  # by provider
    cpu_has: bool | None  # None if that is not known


def coverage_of(support: Support, opset: int | None, providers: list[str]) -> Iterator[CoverageRow]:
    """Every revision that the tree's models can have, or those of a model at `opset`."""
    operators = {operator.in_onnx_layout for operator in support.kernels if operator.history}
    for operator in sorted(operators, key=lambda operator: (operator.domain != "kOnnxDomain", operator)):
        is_known = support.has_cpu and not support.is_unknown(CPU, operator)
        for revision in _at_opset(support, operator, opset) if opset else support.needed(operator):
            states = {provider: _state(support, provider, operator, revision.version) for provider in providers}
            cpu_has = support.cpu_has(operator, revision.version) or (False if is_known else None)
            yield CoverageRow(operator, revision, states, cpu_has)


def _at_opset(support: Support, operator: Operator, opset: int) -> list[Revision]:
    revision = revision_at(support.history(operator), opset) if operator.domain == "kOnnxDomain" else None
    return [revision] if revision and revision.is_onnx and not revision.is_deprecated else []


def kernels_of(support: Support, provider: str, operator: Operator) -> list[RegisteredKernel]:
    """In either layout. The CPU uses its channels-last kernels only for nodes that it could run anyway."""
    layouts = [operator]
    if operator.domain == "kOnnxDomain" and provider != CPU:
        layouts.append(Operator(NHWC_DOMAIN, operator.name))
    return [kernel for layout in layouts for kernel in support.kernels.get(layout, {}).get(provider, ())]


def _state(support: Support, provider: str, operator: Operator, version: int) -> State:
    kernels = kernels_of(support, provider, operator)
    if serves(kernels, version):
        return "kernel"
    return "unknown" if support.is_unknown(provider, operator) else "missing" if kernels else "none"


class TypeGap(NamedTuple):
    """The types that ONNX allows for a type variable, and that no kernel of a provider takes."""

    row: CoverageRow
    provider: str
    variable: str  # empty if the provider's types are not known
    types: set[str]
    on_cpu: set[str] | None  # those of them that the CPU has; None if that is not known
    with_flag: set[str]  # further types, which a kernel takes only if a run-time flag is set


def type_gaps(registry: Registry, support: Support, row: CoverageRow) -> Iterator[TypeGap]:
    """Of the providers that have some kernel for the revision."""

    def kernel_defs(provider: str) -> list[KernelDef]:
        kernels = kernels_of(support, provider, row.operator)
        return [registry.kernel_def(item) for item in kernels if serves([item], row.revision.version)]

    def untaken(provider: str) -> dict[str, set[str]] | None:
        return (
            None if support.is_unknown(provider, row.operator) else untaken_types(row.revision, kernel_defs(provider))
        )

    of_cpu = untaken(CPU) if support.has_cpu else None
    for provider, state in row.states.items():
        lacking = untaken(provider) if state == "kernel" else {}
        for variable, types in ({"": set()} if lacking is None else lacking).items():
            flagged = {name for name in types for item in kernel_defs(provider) if (variable, name) in item.flagged}
            on_cpu = None if of_cpu is None else types.difference(flagged, of_cpu.get(variable, ()))
            yield TypeGap(row, provider, variable, types - flagged, on_cpu, flagged)
