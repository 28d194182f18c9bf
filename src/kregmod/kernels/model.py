"""What kregmod knows of a provider file. Offsets are bytes into the file as it was read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import Span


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


@cache
def signature_of(kernel: Kernel) -> Signature:
    """Reads `[provider,] domain, since, [until,] types..., operator`, the order in all of ONNX Runtime's macros."""
    *arguments, operator = kernel.arguments.decode().split(",")
    places: list[str] = []
    while arguments and len(places) < 2 and not arguments[0].isdecimal():
        places.append(arguments.pop(0))
    provider, domain = ["", "", *places][-2:]
    return Signature(provider, domain, operator, _take_version(arguments), _take_version(arguments), tuple(arguments))


def _take_version(arguments: list[str]) -> int | None:
    """Removes the first argument if it is a number."""
    return int(arguments.pop(0)) if arguments and arguments[0].isdecimal() else None


@cache
def pasted_name(kernel: Kernel) -> bytes:
    """The identifier that ONNX Runtime's macros make of these arguments."""
    provider, domain, operator, since, until, types = kernel.signature
    versions = f"ver{since}" if until is None else f"ver{since}_{until}"
    return "_".join(filter(None, [provider, operator, domain, versions, *types])).encode()


class Family(NamedTuple):
    provider: str
    domain: str
    operator: str
    types: str  # as they are pasted, so that TYPED(a_b) and TWO_TYPED(a, b) agree


def family_of(signature: Signature) -> Family:
    return Family(*signature[:3], "_".join(signature.types))


def last_opset(signature: Signature) -> int:
    """A range without an end matches one version only."""
    return signature.until or signature.since or 0


def overlap(first: Signature, second: Signature) -> bool:
    return (first.since or 0) <= last_opset(second) and (second.since or 0) <= last_opset(first)


def operator_with_types(signature: Signature) -> str:
    """`Add<float>`."""
    return f"{signature.operator}<{', '.join(signature.types)}>" if signature.types else signature.operator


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


class Kernel(NamedTuple):
    """A class that a class-name macro names. Equal keys mean the same identifier."""

    key: bytes
    macro: bytes
    arguments: bytes  # without white space

    @property
    def signature(self) -> Signature:
        return signature_of(self)

    def __str__(self) -> str:
        arguments = self.arguments.decode(errors="replace").replace(",", ", ")
        return f"{self.macro.decode()}({arguments})"


class Entry(NamedTuple):
    """One element of a table. The elements that one wrapper macro call stands for share its span."""

    start: int
    end: int
    guards: Guards
    kind: Literal["kernel", "sentinel", "null", "other"]
    kernel: Kernel | None = None
    keyword: bytes = b""  # `class` or `struct`, once inlined
    site: int = -1  # where the keyword goes: in the entry or in a #define; -1 if not in this file
    spelling: bytes = b""  # the text of an `other` entry; of the rest, the `ns::Template<ns::` part if qualified
    wrapper: bytes = b""
    alias: bytes = b""
    has_comma: bool = False  # its wrapper macro ends in one

    @property
    def is_qualified(self) -> bool:
        """Whether its class is written as `ns::CLASS_NAME(...)`, which can find a class but not declare one."""
        return bool(self.spelling) and not self.spelling.endswith(b"<")


class Declaration(NamedTuple):
    """A forward declaration that is a statement of its own at namespace scope."""

    start: int
    end: int
    guards: Guards
    namespace: Namespace
    kernel: Kernel
    keyword: bytes
    commented: bool = False


class Reference(NamedTuple):
    """Any other place that names a kernel class, directly or through macros."""

    start: int
    end: int
    guards: Guards
    namespace: Namespace
    kernel: Kernel | None  # None if kregmod cannot tell which
    role: Literal["use", "declaration", "definition", "alias"]  # a definition declares and specializes
    keyword: bytes
    local: bool
    site: int = -1  # as for an entry


class Use(NamedTuple):
    """A mention of a table's name that means the table."""

    start: int
    end: int
    qualifier: bytes
    function: Function | None
    asserted: bool  # inside a static_assert


@dataclass(frozen=True, eq=False)
class Table:
    start: int
    end: int
    name: bytes
    name_start: int
    initializer: Span
    specifiers: Mapping[bytes, Span]
    type: bytes
    type_span: Span
    bound: bytes
    namespace: Namespace  # the one that it is written in
    guards: Guards
    entries: tuple[Entry, ...]
    function: Function | None = None  # set for a function-local table, as are the fields below
    scope: Span | None = None
    usings: tuple[bytes, ...] = ()
    local_names: frozenset[bytes] = frozenset()
    obstacle: Obstacle | None = None  # why its place or its uses are unclear

    @property
    def has_sentinel(self) -> bool:
        """Whether the first entry is `BuildKernelCreateInfo<void>` in every configuration."""
        return any(first.kind == "sentinel" and first.guards == self.guards for first in self.entries[:1])

    @property
    def kernels(self) -> list[Kernel]:
        return [entry.kernel for entry in self.entries if entry.kernel]


class Obstacle(NamedTuple):
    code: str  # of the message to report
    offset: int
    cause: str


def provider_of(signature: Signature, identifier: bytes) -> str:
    """A plugin's macros take no provider, but put its name before the operator's."""
    return signature.provider or identifier.decode().rpartition(f"_{signature.operator}_")[0]
