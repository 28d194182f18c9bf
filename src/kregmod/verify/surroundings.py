"""Changes around the tables that a comparison of their symbols cannot judge."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from kregmod.cpp.conditions import IDENTIFIER
from kregmod.cpp.model import Function
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.source import Source
from kregmod.cpp.text import Span, blank, show
from kregmod.includes import Includes
from kregmod.verify.skeleton import owner_name

_TOKEN = re.compile(rb"\w+|\S")
_ASSERTION = re.compile(rb"\bstatic_assert\b[^;]*;|\busing\s+namespace\b[^;]*;")


def changed_code(before: Source, after: Source) -> Iterator[str]:
    """The same tables register the same kernels only if the same code walks them."""
    old, new = _users(before), _users(after)
    for owner in sorted(old.keys() & new.keys()):
        if [_statements(before, function) for function in old[owner]] != [
            _statements(after, item) for item in new[owner]
        ]:
            yield f"the code of {owner} changed beyond its table's name, so it may register other entries"
        elif _calls(before, old[owner][0]) != _calls(after, new[owner][0]):
            yield f"the calls of {owner} changed"


def _users(source: Source) -> dict[str, list[Function]]:
    functions = {use.function for table in source.tables for use in source.uses(table).found if not use.asserted}
    found: dict[str, list[Function]] = {}
    for function in sorted(filter(None, functions), key=lambda function: function.body):
        found.setdefault(owner_name(source, function), []).append(function)
    return found


def _statements(source: Source, function: Function) -> list[tuple[bytes, object]]:
    """The tokens of a body with their guards, less what the skeleton covers: tables, their names and look-up."""
    body = function.body
    code = bytearray(source.text.code[body.start : body.end])
    for table in source.tables:
        if body.holds(table.start):
            blank(code, table.start - body.start, table.end - body.start)
        for use in source.uses(table).found:
            if body.holds(use.start) and not table.initializer.holds(use.start):
                start = use.start - len(use.qualifier) - body.start
                code[start : use.end - body.start] = b"@".ljust(use.end - body.start - start)
    for statement in _ASSERTION.finditer(bytes(code)):
        blank(code, *statement.span())
    tokens = ((token[0], body.start + token.start()) for token in _TOKEN.finditer(code))
    # Strings are blank, and `class` before a macro is the skeleton's to judge.
    return [(bytes(text), source.preprocessor.guards_at(offset)) for text, offset in tokens if text != b"class"]


def _calls(source: Source, function: Function) -> list[object]:
    inside = (offset for offset in source.words.offsets(function.name) if source.outline.body_at(offset))
    return [source.preprocessor.guards_at(offset) for offset in inside]


def changed_includes(
    path: str, before: Source, after: Source, includes: tuple[Includes, Includes], is_changed: Callable[[str], bool]
) -> Iterator[str]:
    """The skeleton reads no header but those about kernels, and takes every other macro to be set from outside."""
    old, new = (
        {item.body.strip() for item in file.text.directives if item.name == b"include"} for file in (before, after)
    )
    for spelling in sorted(new - old):
        if spelling.startswith(b'"') and before.text.data and not includes[1].locate(show(spelling[1:-1]), path):
            yield f"it now includes {show(spelling)}, which is not in the tree"
    tested = {
        name.encode()
        for file in (before, after)
        for directive in file.text.directives_in(*_reach(file))
        if directive.name in CONDITIONAL
        for name in IDENTIFIER.findall(show(directive.body))
    }
    reached = [side.reachable(path, file.text.data) for side, file in zip(includes, (before, after), strict=True)]
    for header in sorted({*reached[0], *reached[1]}):
        if is_changed(header) or (header in reached[0]) != (header in reached[1]):
            was, now = (
                {
                    row
                    for row in re.findall(rb"#\s*(?:define|undef)\s+(\w+)(.*)", side.text_of(header))
                    if row[0] in tested
                }
                if header in headers
                else set()
                for side, headers in zip(includes, reached, strict=True)
            )
            if was != now:
                yield f"{header} sets `{show(min(was ^ now)[0])}` differently now, and the file tests it"


def _reach(source: Source) -> Span:
    """Guards may open anywhere above a table's last use."""
    ends = [use.end for table in source.tables for use in source.uses(table).found]
    return Span(0, max((*ends, *(table.end for table in source.tables)), default=0))
