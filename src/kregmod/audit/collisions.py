"""Kernels that claim the same opset. A provider's contrib and training kernels go into one registry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, about
from kregmod.cpp.conditions import can_hold
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.kernels.signature import overlap, title
from kregmod.kernels.types.kernel_def import clash


def collisions(registry: Registry, offers: Iterable[RegisteredKernel]) -> Iterator[Observation]:
    groups: dict[object, list[RegisteredKernel]] = defaultdict(list)
    for offer in offers:
        signature = offer.signature
        groups[signature.provider or offer.path, signature.domain, signature.operator].append(offer)
    for group in groups.values():
        group.sort(key=lambda offer: (offer.signature.since or 0, offer.path, offer.position))
        kernel_defs = {id(offer): registry.kernel_def(offer) for offer in group}
        reaching: list[RegisteredKernel] = []
        for offer in group:
            reaching = [other for other in reaching if overlap(other.signature, offer.signature)]
            for other in reaching:
                clashes = clash(offer.signature, kernel_defs[id(offer)], other.signature, kernel_defs[id(other)])
                if (clashes or _class_of(offer) == _class_of(other)) and can_hold(other.guards + offer.guards):
                    yield from _collision(offer, other)
                    break
            reaching.append(offer)


def _class_of(kernel: RegisteredKernel) -> object:
    """Its name, and where it is looked up. Each call makes a kernel of its own."""
    if kernel.entry:
        return kernel.entry.kernel.key, kernel.entry.homes
    return [(item.identifier, item.namespace) for item in kernel.definitions] or kernel


def _collision(offer: RegisteredKernel, other: RegisteredKernel) -> Iterator[Observation]:
    signature = offer.signature
    where = f"line {other.position[0]}" if other.path == offer.path else f"{other.path}:{other.position[0]}"
    if _class_of(offer) == _class_of(other):
        message, cause = messages.DUPLICATE_ENTRY, f"{signature.operator} is registered twice"
        detail = f"{title(signature)} (also {where})"
    elif signature.since is not None:
        message = messages.OVERLAPPING_OPSETS
        cause = f"{signature.operator} has kernels for opsets {other.signature.opsets} and {signature.opsets}"
        detail = f"{title(signature)} (and {where})"
    else:
        return
    related = other.path, *offer.defined_in, *other.defined_in
    yield about(message, offer.path, offer.position, cause, signature, *related)._replace(detail=detail)
