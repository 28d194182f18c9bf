"""Tells the uses of a table from look-alikes: members, other scopes, and variables that hide it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.outline import Namespace
from kregmod.cpp.syntax import Syntax, span_of
from kregmod.cpp.text import Span, Words
from kregmod.kernels.model import Obstacle, Table, Use
from kregmod.workspace.memo import remembered

# In these, what the head declares hides other names in the body.
_HEADED_SCOPES = frozenset({"for_range_loop", "lambda_expression", "function_definition"})
_STATEMENT_SCOPES = frozenset({"for_statement", "if_statement", "while_statement", "switch_statement", "catch_clause"})
_SCOPES = _HEADED_SCOPES | _STATEMENT_SCOPES | {"compound_statement", "field_declaration_list"}


class Uses(NamedTuple):
    found: tuple[Use, ...]
    unclear: Obstacle | None  # a mention that may or may not mean the table


class UseReader:
    def __init__(self, syntax: Syntax, words: Words, tables: list[Table]) -> None:
        self._syntax = syntax
        self._text = syntax.outline.text
        self._words = words
        self._tables = {table.name_start: table for table in tables}

    def read(self, table: Table) -> Uses:
        outline, syntax = self._syntax.outline, self._syntax
        found, doubts = [], []
        hidden: list[Span] = []  # where another variable has the name
        for start in self._mentions(table):
            qualifier = self._text.qualifier_before(start)
            if self._is_look_alike(table, start, qualifier):
                continue
            place = Span(start, start + len(table.name))
            body = outline.body_at(start)
            if body is None:
                asserted = self._text.code.startswith(b"static_assert", outline.statement_start(start))
                found.append(Use(*place, qualifier, None, asserted))
                continue
            path = syntax.path_to(body, place)
            kinds = [node.type for node in path]
            if span_of(path[-1]) != place or "ERROR" in kinds:
                doubts.append(Obstacle("unclear-use", start, "the code around this use is not understood"))
            elif scope := _declared_scope(path):
                hidden.append(scope)
                continue
            elif kinds[-2] == "lambda_capture_specifier":
                doubts.append(Obstacle("unclear-use", start, "a lambda captures the table by name"))
            is_member = kinds[-2:] == ["offsetof_expression", "field_identifier"]
            if qualifier or not (is_member or any(scope.holds(start) for scope in hidden)):
                function = syntax.function(body, path)
                found.append(Use(*place, qualifier, function, "static_assert_declaration" in kinds))
        return Uses(tuple(found), doubts[0] if doubts else None)

    def _is_look_alike(self, table: Table, start: int, qualifier: bytes) -> bool:
        """A member, or the same table in another #if branch or namespace."""
        other = self._tables.get(start)
        if (other and other.scope in (None, table.scope)) or (qualifier and table.function):
            return True
        return self._text.comes_after(start, (b".", b"->"))

    def _mentions(self, table: Table) -> list[int]:
        if table.scope is None:
            return self._attributed(table.name)[table]
        # Tables of one name in one block are branches of an #if, and count each other's uses.
        named = map(self._tables.get, self._words.offsets(table.name, table.scope))
        first = next((other for other in named if other and other.scope == table.scope), table)
        return self._words.offsets(table.name, Span(first.initializer.start, table.scope.end))

    @remembered
    def _attributed(self, name: bytes) -> dict[Table, list[int]]:
        """Gives each mention of a name to the tables at namespace scope, above it, that it may mean."""
        mentions = defaultdict(list)
        above: dict[Namespace, list[Table]] = defaultdict(list)
        for offset in self._words.offsets(name):
            defined = self._tables.get(offset)
            if defined and not defined.function:
                above[_named_parts(defined.namespace)].append(defined)
                continue
            for home in self._homes_meant(offset, above):
                for table in above.get(home, ()):
                    mentions[table].append(offset)
        return mentions

    def _homes_meant(self, offset: int, homes: Collection[Namespace]) -> Iterable[Namespace]:
        qualifier = self._text.qualifier_before(offset)
        written = _named_parts(qualifier.split(b"::"))
        if qualifier.startswith(b"::"):
            return [written]
        if qualifier:
            return [home for home in homes if home[-len(written) :] == written]
        here = _named_parts(self._syntax.outline.namespace_at(offset))
        # With one home, a use from elsewhere takes `using namespace` or a qualified function.
        return homes if len(homes) == 1 else [here[:length] for length in range(len(here) + 1)]


def _named_parts(parts: Iterable[bytes]) -> Namespace:
    return tuple(filter(None, parts))


def _declared_scope(path: list[Node]) -> Span | None:
    """If the path ends in a name that is being declared, where that name hides others."""
    *around, node = path
    while len(around) > 1 and around[-1].type.endswith("_declarator") and around[-1].type != "init_declarator":
        if around[-1].child_by_field_name("declarator") not in (None, node):
            return None  # an array's size
        node = around.pop()
    parent = around[-1]
    field = "left" if parent.type == "lambda_capture_initializer" else "declarator"
    if node not in parent.children_by_field_name(field):
        return None
    scope = next((outer for outer in reversed(around) if outer.type in _SCOPES), around[0])
    if scope.type in _HEADED_SCOPES:
        return span_of(scope.child_by_field_name("body") or scope)
    if scope.type == "field_declaration_list":
        return span_of(scope)
    return Span(node.end_byte, scope.end_byte)
