"""Kernels that claim the same opset. A provider's contrib and training kernels go into one registry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kregmod.audit.observation import Observation, about, example_entry
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.model import overlap, title
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.kernels.types.kernel_def import clash
from kregmod.messages import Message

DUPLICATE_ENTRY = Message(
    "duplicate-entry",
    "warning",
    "One kernel class is registered twice in some configuration.",
    "Delete one of the entries.",
    f"{example_entry('13')}\n{example_entry('13')}",
    example_entry("13"),
)
OVERLAPPING_OPSETS = Message(
    "overlapping-opsets",
    "warning",
    "Two kernels of one provider and operator claim the same opset and types, which ONNX Runtime rejects at start-up.",
    "End the earlier range before the later one starts, or give them type constraints that share no type.",
    f"{example_entry('6, 13')}\n{example_entry('13')}",
    f"{example_entry('6, 12')}\n{example_entry('13')}",
)


def colliding_kernels(registry: Registry, kernels: Iterable[RegisteredKernel]) -> Iterator[Observation]:
    groups: dict[object, list[RegisteredKernel]] = defaultdict(list)
    for registered in kernels:
        signature = registered.signature
        groups[signature.provider or registered.path, signature.domain, signature.operator].append(registered)
    for group in groups.values():
        group.sort(key=lambda registered: (registered.signature.since or 0, registered.path, registered.position))
        kernel_defs = {id(registered): registry.kernel_def(registered) for registered in group}
        reaching: list[RegisteredKernel] = []
        for registered in group:
            reaching = [other for other in reaching if overlap(other.signature, registered.signature)]
            for other in reaching:
                clashes = clash(
                    registered.signature, kernel_defs[id(registered)], other.signature, kernel_defs[id(other)]
                )
                if (clashes or _class_of(registered) == _class_of(other)) and can_hold(
                    other.guards + registered.guards
                ):
                    yield from _collision(registered, other)
                    break
            reaching.append(registered)


def _class_of(kernel: RegisteredKernel) -> object:
    """Its name, and where it is looked up. Each call makes a kernel of its own."""
    if kernel.entry:
        return kernel.entry.kernel.key, kernel.entry.homes
    return [(item.identifier, item.namespace) for item in kernel.definitions] or kernel


def _collision(registered: RegisteredKernel, other: RegisteredKernel) -> Iterator[Observation]:
    signature = registered.signature
    where = f"line {other.position[0]}" if other.path == registered.path else f"{other.path}:{other.position[0]}"
    if _class_of(registered) == _class_of(other):
        message, cause = DUPLICATE_ENTRY, f"{signature.operator} is registered twice"
        detail = f"{title(signature)} (also {where})"
    elif signature.since is not None:
        message = OVERLAPPING_OPSETS
        cause = f"{signature.operator} has kernels for opsets {other.signature.opsets} and {signature.opsets}"
        detail = f"{title(signature)} (and {where})"
    else:
        return
    related = other.path, *registered.defined_in, *other.defined_in
    yield about(message, registered.path, registered.position, cause, signature, *related)._replace(detail=detail)
