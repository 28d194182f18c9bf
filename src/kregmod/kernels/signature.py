"""What the arguments of a class-name macro say about a kernel."""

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
