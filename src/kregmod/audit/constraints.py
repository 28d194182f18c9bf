"""Mistakes in the type constraints of one provider's kernels for one operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about, operator_name
from kregmod.kernels import opsets
from kregmod.kernels.opsets import Revision
from kregmod.kernels.registry import RegisteredKernel
from kregmod.kernels.support import Operator, Support
from kregmod.kernels.types.kernel_def import KernelDef, short_types
from kregmod.messages import Message


def constraint_mistakes(
    support: Support, operator: Operator, kernels: Sequence[tuple[RegisteredKernel, KernelDef]]
) -> Iterator[Observation]:
    provider = kernels[0][0].provider
    revisions = support.needed(operator)
    for offer, kernel_def in kernels:
        matched = [revision for revision in revisions if opsets.matches_version(offer.signature, revision.version)]
        yield from _of_one_kernel(offer, kernel_def, matched)
    for earlier, later in pairwise(revisions) if not support.is_unknown(provider, operator) else ():
        yield from _dropped_types(operator, kernels, earlier, later)


def _observed(message: Message, offer: RegisteredKernel, cause: str) -> Observation:
    return about(message, offer.path, offer.position, cause, offer.signature, *offer.defined_in)


def _of_one_kernel(
    offer: RegisteredKernel, kernel_def: KernelDef, matched: Sequence[Revision]
) -> Iterator[Observation]:
    operator = operator_name(offer.signature.domain, offer.signature.operator)
    for name, types in kernel_def.constraints.items() if matched else ():
        allowed = [revision.allowed(name) for revision in matched]
        if None in allowed:
            revision = matched[allowed.index(None)]
            known = ", ".join(variable for variable, _ in revision.variables)
            cause = f"{operator} {revision.version} has no type variable {name}, only {known}"
            yield _observed(messages.UNKNOWN_TYPE_VARIABLE, offer, cause)
        elif (
            types
            and not opsets.forbidden_type(offer.signature)
            and all(_plain(types).isdisjoint(_plain(item or frozenset())) for item in allowed)
        ):
            yield _observed(
                messages.NO_MATCHING_NODE, offer, f"ONNX allows none of the types that {operator} has for {name}"
            )


@cache
def _plain(types: frozenset[str]) -> set[str]:
    """ONNX's schemas write `map(int64,float)` where a kernel has `map(int64,tensor(float))`."""
    return {short_types([name]) for name in types}


def _accepted(
    kernels: Sequence[tuple[RegisteredKernel, KernelDef]], revision: Revision, parameter: str
) -> set[str] | None:
    """The types of an input or output for which a node has a kernel; None if it has none, or they are unknown."""
    variable = dict((*revision.inputs, *revision.outputs)).get(parameter, "")
    allowed = revision.allowed(parameter) or frozenset()
    found = [kernel_def for offer, kernel_def in kernels if opsets.matches_version(offer.signature, revision.version)]
    if not found or not allowed or any(kernel_def.unknown for kernel_def in found):
        return None
    return {name for kernel_def in found for name in kernel_def.constraints.get(variable) or allowed} & allowed


def _dropped_types(
    operator: Operator, kernels: Sequence[tuple[RegisteredKernel, KernelDef]], earlier: Revision, later: Revision
) -> Iterator[Observation]:
    dropped: set[str] = set()
    holder = None
    for parameter, variable in (*earlier.inputs, *earlier.outputs):
        before, after = (_accepted(kernels, revision, parameter) for revision in (earlier, later))
        if before is None or after is None:
            continue
        lost = (before - after).intersection(later.allowed(parameter) or ())
        for offer, kernel_def in kernels:  # a kernel without a constraint promises no type
            own = lost.intersection(kernel_def.constraints.get(variable) or ())
            if own and opsets.matches_version(offer.signature, earlier.version):
                dropped |= own
                holder = holder or offer
    if holder:
        name = operator_name(*operator)
        cause = f"{name} {later.version} has no kernel for {short_types(dropped)}, which this earlier range has"
        observation = _observed(messages.TYPE_DROPPED, holder, cause)
        yield observation._replace(identity=(holder.provider, operator, frozenset(dropped), later.version))
