"""The `static_assert`s about the tables of a file."""

from __future__ import annotations

import re

from kregmod.cpp.macros import call_arguments
from kregmod.cpp.text import Span
from kregmod.kernels.source import Source

_KEYWORD = b"static_assert"
_CALLED = re.compile(rb"(std::)?\b(\w+)\s*(?:<[^<>()]*>\s*)?\(")  # `IsValid<3>(`


def is_statement(source: Source, offset: int) -> bool:
    """Whether what starts here can go without giving an `if` or a loop another body."""
    if not source.outline.body_at(offset):
        return True
    return source.text.code.endswith((b";", b"{", b"}"), 0, source.text.previous_code(offset))


def table_assertions(source: Source) -> list[Span]:
    found = set()
    for table in source.tables:
        for use in source.uses(table).found:
            assertion = _assertion_around(source, use.start) if use.asserted else None
            if assertion:
                found.add(assertion)
    return sorted(found)


def _assertion_around(source: Source, offset: int) -> Span | None:
    """With its semicolon; None unless it is a plain statement."""
    text = source.text
    start = text.code.rfind(_KEYWORD, 0, offset)
    if start < 0 or not is_statement(source, start):
        return None
    call = call_arguments(text.code, start + len(_KEYWORD))
    if call is None or text.directives_in(start, call.end):
        return None
    semicolon = text.next_code(call.end)
    return Span(start, semicolon + 1) if text.code.startswith(b";", semicolon) else None


def functions_called(source: Source, assertions: list[Span]) -> set[bytes]:
    """Apart from those of the standard library."""
    names = set()
    for span in assertions:
        for library, name in _CALLED.findall(source.text.code, *span):
            if not library and name not in (_KEYWORD, b"sizeof"):
                names.add(name)
    return names
