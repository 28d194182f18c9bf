"""Changes around the tables that a comparison of their symbols cannot judge."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from kregmod.cpp.conditions import IDENTIFIER
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.syntax import Function
from kregmod.cpp.text import Span, blank, show
from kregmod.kernels.includes import Includes
from kregmod.kernels.source import Source
from kregmod.verify.skeleton import owner_name

_TOKEN = re.compile(rb"""\w+|" *"|'x *'|\S""")  # strings and characters are masked
_LOOP_VARIABLE = re.compile(rb"\bfor\s*\([^;()]*?(\w+)\s*:(?!:)")
_DECLARATIVE = re.compile(rb"\bstatic_assert\b[^;]*;|\busing\s+namespace\b[^;]*;")


def changed_code(before: Source, after: Source) -> Iterator[str]:
    """The same tables register the same kernels only if the same code walks them, and the same code calls that."""
    old, new = _walkers(before), _walkers(after)
    for owner in sorted(old.keys() & new.keys()):
        if _tokens(before, old[owner]) != _tokens(after, new[owner]):
            yield f"the code of {owner} changed beyond its table's name, so it may register other entries"
    names = {function.name for owner in old.keys() & new.keys() for function in old[owner]}
    old, new = _callers(before, names), _callers(after, names)
    for caller in sorted({*old, *new}):
        if _tokens(before, old.get(caller, [])) != _tokens(after, new.get(caller, [])):
            yield f"the code of {caller} changed, and it calls a function that registers a table"


def _by_name(source: Source, functions: Iterable[Function | None]) -> dict[str, list[Function]]:
    found: dict[str, list[Function]] = {}
    for function in sorted(filter(None, set(functions)), key=lambda function: function.body):
        found.setdefault(owner_name(source, function), []).append(function)
    return found


def _walkers(source: Source) -> dict[str, list[Function]]:
    return _by_name(
        source, (use.function for table in source.tables for use in source.uses(table).found if not use.asserted)
    )


def _callers(source: Source, names: set[bytes]) -> dict[str, list[Function]]:
    mentions = ((source.function_at(offset), offset) for name in names for offset in source.words.offsets(name))
    return _by_name(source, (function for function, offset in mentions if function and function.body.holds(offset)))


def _tokens(source: Source, functions: list[Function]) -> list[tuple[bytes, object]]:
    """The tokens of some bodies with their guards, less what the skeleton covers: tables, their names and look-up."""
    found: list[tuple[bytes, object]] = []
    for body in (function.body for function in functions):
        code = bytearray(source.text.code[body.start : body.end])
        for table in source.tables:
            if body.holds(table.start):
                blank(code, table.start - body.start, table.end - body.start)
            for use in source.uses(table).found:
                if body.holds(use.start) and not table.initializer.holds(use.start):
                    start = use.start - len(use.qualifier) - body.start
                    code[start : use.end - body.start] = b"@".ljust(use.end - body.start - start)
        for statement in _DECLARATIVE.finditer(bytes(code)):
            blank(code, *statement.span())
        variables = {name: b"$%d" % index for index, name in enumerate(_LOOP_VARIABLE.findall(bytes(code)))}
        for token in _TOKEN.finditer(bytes(code)):
            offset = body.start + token.start()
            text = source.text.data[offset : offset + len(token[0])] if token[0][:1] in b"\"'" else token[0]
            if text not in (b"class", b"const"):
                found.append((variables.get(text, text), source.preprocessor.guards_at(offset)))
    return found


def changed_includes(
    path: str, before: Source, after: Source, includes: tuple[Includes, Includes], is_changed: Callable[[str], bool]
) -> Iterator[str]:
    """The skeleton reads no header but those about kernels, and takes every other macro to be set from outside."""
    old, new = (
        {item.body.strip() for item in file.text.directives if item.name == b"include"} for file in (before, after)
    )
    for spelling in sorted(new - old):
        if spelling.startswith(b'"') and before.text.data and includes[1].is_missing(show(spelling[1:-1]), path):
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
