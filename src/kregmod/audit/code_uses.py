"""The places outside any table that name a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.index import KernelIndex
from kregmod.kernels.model import Kernel
from kregmod.kernels.uses_in_code import uses_in_code


class CodeUse(NamedTuple):
    path: str
    position: tuple[int, int]
    guards: Guards
    kernel: Kernel
    needs_definition: bool  # it is the entry template's argument


def code_uses(index: KernelIndex) -> Iterator[CodeUse]:
    sources = {provider.path: provider.source for provider in index.providers}
    for path in index.paths:
        if path not in sources:
            with suppress(Unreadable, OSError):  # the index of definitions has a gap for it
                sources[path] = index.includes.source(path, index.contents(path) or b"")
    for path, source in sources.items():
        text = source.text
        for reference, kernel in uses_in_code(source):
            is_argument = text.code.endswith(source.template + b"<", 0, text.previous_code(reference.start))
            yield CodeUse(path, text.position(reference.start), reference.guards, kernel, is_argument)
