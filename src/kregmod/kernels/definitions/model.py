"""A kernel's definition, and a place where definitions could not be read."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace
from kregmod.cpp.spans import position_in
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
    builders: tuple[tuple[bytes, Guards], ...] = ()  # the text of its KernelDefBuilder, in each configuration
    implementation: bytes = b""  # the class that does the work, such as `Pool<float, MaxPool<8>>`


class Unknown(NamedTuple):
    """A place that was not understood. What it defines or registers is unknown, and not absent."""

    path: str
    position: tuple[int, int]
    code: str  # `unknown-macro`, `include-cycle`, `not-cpp`, or the code of an `Unreadable`
    cause: str  # for `unknown-macro`, its name
    is_skipped: bool = False  # a `kregmod: skip` comment asks for silence about it

    @property
    def explanation(self) -> str:
        """The cause, worded for a message."""
        if self.code == "unknown-macro":
            return f"no included header defines {self.cause}"
        return self.cause


def unknown_at(problem: Unreadable, path: str, data: bytes, *, is_skipped: bool = False) -> Unknown:
    return Unknown(path, position_in(data, problem.offset), problem.code, problem.cause, is_skipped)


class FileDefinitions(NamedTuple):
    definitions: list[Definition]
    gaps: list[Unknown]
    fragments: frozenset[str] = frozenset()  # included files without an include guard, read as part of this one
