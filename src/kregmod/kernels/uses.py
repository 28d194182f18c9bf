"""Tells the uses of a table from look-alikes: members, other scopes, and variables that hide it."""

from collections import defaultdict
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.syntax import Syntax, span_of
from kregmod.cpp.text import Span, Text
from kregmod.cpp.words import Words
from kregmod.kernels.model import Table, Use

_SCOPES = frozenset(
    {
        *("compound_statement", "for_statement", "for_range_loop", "if_statement", "while_statement"),
        *("switch_statement", "catch_clause", "lambda_expression", "function_definition", "field_declaration_list"),
    }
)


class Uses(NamedTuple):
    found: tuple[Use, ...]
    unclear: Unreadable | None  # a mention that may or may not mean the table


class UseReader:
    def __init__(self, text: Text, outline: Outline, syntax: Syntax, words: Words, tables: list[Table]) -> None:
        self._text = text
        self._outline = outline
        self._syntax = syntax
        self._words = words
        self._attributed: dict[Table, list[int]] = {}
        self._tables = {table.name_start: table for table in tables}

    def read(self, table: Table) -> Uses:
        found: list[Use] = []
        unclear = None
        hidden: list[Span] = []
        for start in self._mentions(table):
            place = Span(start, start + len(table.name))
            twin = self._tables.get(start)
            if twin and twin.scope in (None, table.scope):  # the same table in another #if branch or namespace
                continue
            qualifier = self._text.qualifier_before(start)
            member = self._text.code.endswith((b".", b"->"), 0, self._text.previous_code(start))
            if member or (qualifier and table.function):
                continue
            body = self._outline.body_at(start)
            if body is None:
                statement = self._outline.statement_start(start)
                found.append(Use(*place, qualifier, None, self._text.code.startswith(b"static_assert", statement)))
                continue
            path = self._syntax.path_to(body, place)
            if span_of(path[-1]) != place or any(node.type == "ERROR" for node in path):
                unclear = unclear or Unreadable("unclear-use", start, "the code around this use is not understood")
            elif path[-1].type == "field_identifier" and path[-2].type == "offsetof_expression":
                continue
            elif scope := _declared_scope(path):
                hidden.append(scope)
                continue
            elif path[-2].type == "lambda_capture_specifier":
                unclear = unclear or Unreadable("unclear-use", start, "a lambda captures the table by name")
            if qualifier or not any(scope.holds(start) for scope in hidden):
                asserted = any(node.type == "static_assert_declaration" for node in path)
                found.append(Use(*place, qualifier, self._syntax.function(body, path), asserted))
        return Uses(tuple(found), unclear)

    def _mentions(self, table: Table) -> list[int]:
        if table.scope is None:
            if table not in self._attributed:
                self._attribute(table.name)
            return self._attributed.get(table, [])
        # Tables of one name in one block are branches of an #if, and count each other's uses.
        named = (self._tables.get(start) for start in self._words.offsets(table.name, table.scope))
        first = next((twin for twin in named if twin and twin.scope == table.scope), table)
        return self._words.offsets(table.name, Span(first.initializer.start, table.scope.end))

    def _attribute(self, name: bytes) -> None:
        """Gives each mention of a name to the tables at namespace scope, above it, that it may mean."""
        by_home: dict[Namespace, list[Table]] = defaultdict(list)
        by_ending: dict[Namespace, list[Table]] = defaultdict(list)
        for offset in self._words.offsets(name):
            if (table := self._tables.get(offset)) and not table.function:
                self._attributed[table], home = [], tuple(filter(None, table.namespace))
                by_home[home].append(table)
                for length in range(len(home)):
                    by_ending[home[length:]].append(table)
                continue
            if qualifier := self._text.qualifier_before(offset):
                written = tuple(filter(None, qualifier.split(b"::")))
                meant = (by_home if qualifier.startswith(b"::") else by_ending).get(written, [])
            else:
                here = tuple(filter(None, self._outline.namespace_at(offset)))
                meant = [table for length in range(len(here) + 1) for table in by_home.get(here[:length], ())]
                if len(by_home) == 1:  # from elsewhere it takes `using namespace` or a qualified function
                    (meant,) = by_home.values()
            for table in meant:
                self._attributed[table].append(offset)


def _declared_scope(path: list[Node]) -> Span | None:
    """If the path ends in a name that is being declared, where that name hides others."""
    index = len(path) - 1
    while index > 1 and path[index - 1].type.endswith("_declarator") and path[index - 1].type != "init_declarator":
        parent = path[index - 1]
        if parent.child_by_field_name("declarator") not in (None, path[index]):
            return None  # an array's size
        index -= 1
    node, parent = path[index], path[index - 1]
    field = "left" if parent.type == "lambda_capture_initializer" else "declarator"
    if node not in parent.children_by_field_name(field):
        return None
    scope = next((outer for outer in reversed(path[:index]) if outer.type in _SCOPES), path[0])
    if scope.type in ("for_range_loop", "lambda_expression", "function_definition"):
        return span_of(scope.child_by_field_name("body") or scope)
    return span_of(scope) if scope.type == "field_declaration_list" else Span(node.end_byte, scope.end_byte)
