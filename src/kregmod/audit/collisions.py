"""Kernels that claim the same opset. A provider's contrib and training kernels go into one registry."""

from collections.abc import Iterator

from kregmod.audit.observation import Observation, about, example_entry
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.model import overlap, title
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.kernels.types.kernel_def import KernelDef, clash
from kregmod.messages import Message
from kregmod.workspace.grouping import by_key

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


def colliding_kernels(registry: Registry) -> Iterator[Observation]:
    kernels = [kernel for kernel in registry.kernels if not registry.tree.is_excluded(kernel.path)]
    for group in by_key(
        ((item.signature.provider or item.path, item.signature[1:3]), item) for item in kernels
    ).values():
        reaching: list[tuple[RegisteredKernel, KernelDef]] = []
        for kernel in sorted(group, key=lambda kernel: (kernel.signature.since or 0, kernel.path, kernel.position)):
            own = registry.kernel_def(kernel)
            reaching = [pair for pair in reaching if overlap(pair[0].signature, kernel.signature)]
            for other, theirs in reaching:
                clashes = clash(kernel.signature, own, other.signature, theirs)
                if (clashes or _class_of(kernel) == _class_of(other)) and can_hold(other.guards + kernel.guards):
                    yield from _collision(kernel, other)
                    break
            reaching.append((kernel, own))


def _class_of(kernel: RegisteredKernel) -> object:
    """Its name, and where it is looked up. Each call makes a kernel of its own."""
    if kernel.entry:
        return kernel.entry.kernel.key, kernel.entry.homes
    return [(item.identifier, item.namespace) for item in kernel.definitions] or kernel


def _collision(registered: RegisteredKernel, other: RegisteredKernel) -> Iterator[Observation]:
    signature = registered.signature
    where = f"line {other.line}" if other.path == registered.path else f"{other.path}:{other.line}"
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
    yield about(message, registered, cause, *related)._replace(detail=detail)
