"""The kernels that differ only in their opsets."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.kernels.signature import Signature


class Family(NamedTuple):
    provider: str
    domain: str
    operator: str
    types: str  # as they are pasted, so that TYPED(a_b) and TWO_TYPED(a, b) agree


def family_of(signature: Signature) -> Family:
    return Family(signature.provider, signature.domain, signature.operator, "_".join(signature.types))


def last_opset(signature: Signature) -> int:
    """A range without an end matches one version only."""
    return signature.until or signature.since or 0


def overlap(first: Signature, second: Signature) -> bool:
    return (first.since or 0) <= last_opset(second) and (second.since or 0) <= last_opset(first)


def operator_with_types(signature: Signature) -> str:
    """`Add<float>`."""
    if not signature.types:
        return signature.operator
    return f"{signature.operator}<{', '.join(signature.types)}>"


def title(signature: Signature) -> str:
    """`Add<float> 7-12`."""
    return f"{operator_with_types(signature)} {signature.opsets}"


def short_provider(provider: str) -> str:
    """`cuda` for kCudaExecutionProvider."""
    if not provider.endswith("Provider"):
        return provider
    return provider.removeprefix("k").removesuffix("Provider").removesuffix("Execution").lower() or provider
