"""What kregmod knows of a provider file. Offsets are bytes into the file as it was read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Function
from kregmod.kernels.signature import Signature, signature_of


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
    obstacle: Unreadable | None = None  # why its place or its uses are unclear

    @property
    def has_sentinel(self) -> bool:
        if not self.entries:
            return False
        first = self.entries[0]
        return first.kind == "sentinel" and first.guards == self.guards


class Obstacle(NamedTuple):
    code: str  # of the message to report
    offset: int
    cause: str


def obstacle_of(problem: Unreadable | None) -> Obstacle | None:
    if problem is None:
        return None
    return Obstacle(problem.code, problem.offset, problem.cause)
