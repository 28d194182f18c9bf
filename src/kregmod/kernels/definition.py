"""A kernel's definition, and a place where definitions could not be read."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.model import Kernel
from kregmod.kernels.signature import Signature


class Definition(NamedTuple):
    """An explicit specialization of the entry template, nearly always made by a macro."""

    path: str
    position: tuple[int, int]  # line and column of the outermost macro call
    namespace: Namespace
    guards: Guards  # those of the call, then those of the #defines that were taken
    kernel: Kernel
    signature: Signature
    identifier: bytes  # what the class-name macro pastes
    registers_itself: bool = False  # its macro registers it too, so it needs no entry


class Gap(NamedTuple):
    """Definitions may be missing here."""

    path: str
    position: tuple[int, int]
    code: str  # `unknown-macro`, `include-cycle`, or the code of an `Unreadable`
    cause: str  # for `unknown-macro`, its name

    @property
    def explanation(self) -> str:
        """The cause, worded for a message."""
        if self.code == "unknown-macro":
            return f"no included header defines {self.cause}"
        return self.cause


class FileDefinitions(NamedTuple):
    definitions: list[Definition]
    gaps: list[Gap]
    fragments: frozenset[str] = frozenset()  # included files without an include guard, read as part of this one
