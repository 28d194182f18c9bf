"""What the arguments of a class-name macro say about a kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kregmod.kernels.model import Kernel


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


def signature_of(kernel: Kernel) -> Signature:
    """Reads `[provider,] domain, since, [until,] types..., operator`, the order in all of ONNX Runtime's macros."""
    *arguments, operator = kernel.arguments.decode().split(",")
    first = next((index for index, argument in enumerate(arguments) if argument.isdecimal()), len(arguments))
    provider, domain = ["", "", *arguments[: min(first, 2)]][-2:]
    rest = arguments[min(first, 2) :]
    since = int(rest.pop(0)) if rest and rest[0].isdecimal() else None
    until = int(rest.pop(0)) if rest and rest[0].isdecimal() else None
    return Signature(provider, domain, operator, since, until, tuple(rest))


def pasted_name(kernel: Kernel) -> bytes:
    """The identifier that ONNX Runtime's macros make of these arguments."""
    provider, domain, operator, since, until, types = signature_of(kernel)
    parts = (provider, operator, domain, f"ver{since}", "" if until is None else str(until), *types)
    return "_".join(filter(None, parts)).encode()
