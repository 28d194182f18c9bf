"""What the arguments of a class-name macro say about a kernel, and its name for people."""

from __future__ import annotations

from typing import NamedTuple, Protocol


class MacroCall(Protocol):
    """The call of a class-name macro, such as a `Kernel`."""

    @property
    def arguments(self) -> bytes: ...


class Signature(NamedTuple):
    provider: str
    domain: str
    operator: str
    since: int | None
    until: int | None
    types: tuple[str, ...]

    @property
    def opsets(self) -> str:
        if self.since is None:
            return "?"
        return f"{self.since}+" if self.until is None else f"{self.since}-{self.until}"


def signature_of(kernel: MacroCall) -> Signature:
    """Reads `[provider,] domain, since, [until,] types..., operator`, the order in all of ONNX Runtime's macros."""
    *arguments, operator = kernel.arguments.decode().split(",")
    places: list[str] = []
    while arguments and len(places) < 2 and not arguments[0].isdecimal():
        places.append(arguments.pop(0))
    domain = places.pop() if places else ""
    provider = places.pop() if places else ""
    since = _take_version(arguments)
    until = _take_version(arguments)
    return Signature(provider, domain, operator, since, until, tuple(arguments))


def _take_version(arguments: list[str]) -> int | None:
    """Removes the first argument if it is a number."""
    if arguments and arguments[0].isdecimal():
        return int(arguments.pop(0))
    return None


def pasted_name(kernel: MacroCall) -> bytes:
    """The identifier that ONNX Runtime's macros make of these arguments."""
    signature = signature_of(kernel)
    parts = [signature.provider, signature.operator, signature.domain, f"ver{signature.since}"]
    if signature.until is not None:
        parts.append(str(signature.until))
    parts += signature.types
    return "_".join(filter(None, parts)).encode()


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


def selector(signature: Signature) -> str:
    """`cpu:Add:7-12:float`, which names one kernel on the command line."""
    domain = "" if signature.domain == "kOnnxDomain" else signature.domain
    parts = short_provider(signature.provider), domain, signature.operator, signature.opsets.rstrip("+")
    return ":".join(filter(None, (*parts, "_".join(signature.types))))
