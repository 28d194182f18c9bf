"""Revisions of ONNX's operators that a provider has no kernel for."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.audit import messages
from kregmod.audit.observation import Observation, as_note, operator_name
from kregmod.audit.support import CPU, Operator, Support, last_before
from kregmod.kernels.family import short_provider


def missed_revisions(support: Support, operator: Operator, provider: str) -> Iterator[Observation]:
    offers = support.kernels[operator][provider]
    for version in support.missing(provider, operator):
        earlier = last_before(offers, version)
        message, which = messages.MISSED_REVISION, "newer"
        if not earlier:  # a provider may well start late
            message, which = as_note(message), "older"
        elif earlier.is_in_test:
            message = as_note(message)
        cause = f"{short_provider(provider) or 'the provider'} has no kernel for these {which} revisions"
        cause += _consequence(support, operator, provider, version)
        nearest = earlier or offers[0]
        detail = f"{operator_name(*operator)} {version}"
        identity = provider, operator, version
        place = nearest.path, nearest.position
        yield Observation(message, *place, cause, operator.name, detail, identity, _files(support, operator, provider))


def _consequence(support: Support, operator: Operator, provider: str, version: int) -> str:
    if provider == CPU or not support.has_cpu:
        return ""
    if support.cpu_has(operator, version):
        return ", so their nodes fall back to the CPU"
    return ", and neither has the CPU"


def _files(support: Support, operator: Operator, provider: str) -> tuple[str, ...]:
    offers = support.kernels[operator][provider]
    paths: set[str] = set()
    for offer in offers:
        paths.update(offer.defined_in)
    return tuple(paths)
