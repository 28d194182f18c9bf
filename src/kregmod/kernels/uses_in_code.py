"""The kernels that a file registers outside any table, as in `Register(BuildKernelCreateInfo<...>())`."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.kernels.model import Kernel, Reference
from kregmod.kernels.source import Source


def uses_in_code(source: Source) -> Iterator[tuple[Reference, Kernel]]:
    for reference in source.references:
        if reference.kernel and reference.role == "use" and not _heads_a_definition(source, reference.start):
            yield reference, reference.kernel


def _heads_a_definition(source: Source, offset: int) -> bool:
    """Whether a name stands neither in a body nor in an initializer."""
    if source.outline.body_at(offset):
        return False
    return b"=" not in source.text.code[source.outline.statement_start(offset) : offset]
