"""Tells the uses of a table from look-alikes: members, other scopes, and variables that hide it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.syntax import Syntax, span_of
from kregmod.cpp.text import Span, Text, Unreadable, Words
from kregmod.kernels.model import Table, Use

# In these, what the head declares hides other names in the body.
_HEADED_SCOPES = frozenset({"for_range_loop", "lambda_expression", "function_definition"})
_STATEMENT_SCOPES = frozenset({"for_statement", "if_statement", "while_statement", "switch_statement", "catch_clause"})
_SCOPES = _HEADED_SCOPES | _STATEMENT_SCOPES | {"compound_statement", "field_declaration_list"}


class Uses(NamedTuple):
    found: tuple[Use, ...]
    unclear: Unreadable | None  # a mention that may or may not mean the table


class _Survey:
    """What the mentions of one table's name have shown so far."""

    def __init__(self) -> None:
        self.found: list[Use] = []
        self.unclear: Unreadable | None = None
        self.hidden: list[Span] = []  # where another variable has the name

    def doubt(self, offset: int, cause: str) -> None:
        if self.unclear is None:
            self.unclear = Unreadable("unclear-use", offset, cause)

    def is_hidden(self, offset: int) -> bool:
        return any(scope.holds(offset) for scope in self.hidden)


class _TablesAbove:
    """The tables of one name at namespace scope, as far as the file has been read."""

    def __init__(self) -> None:
        self._by_home: dict[Namespace, list[Table]] = defaultdict(list)
        self._by_ending: dict[Namespace, list[Table]] = defaultdict(list)

    def add(self, table: Table) -> None:
        home = _named_parts(table.namespace)
        self._by_home[home].append(table)
        for length in range(len(home)):
            self._by_ending[home[length:]].append(table)

    def qualified_by(self, qualifier: bytes) -> list[Table]:
        written = _named_parts(qualifier.split(b"::"))
        if qualifier.startswith(b"::"):
            return self._by_home.get(written, [])
        return self._by_ending.get(written, [])

    def visible_from(self, namespace: Namespace) -> list[Table]:
        if len(self._by_home) == 1:  # from elsewhere it takes `using namespace` or a qualified function
            (tables,) = self._by_home.values()
            return tables
        here = _named_parts(namespace)
        tables = []
        for length in range(len(here) + 1):
            tables += self._by_home.get(here[:length], [])
        return tables


def _named_parts(parts: Iterable[bytes]) -> Namespace:
    return tuple(filter(None, parts))


class UseReader:
    def __init__(self, text: Text, outline: Outline, syntax: Syntax, words: Words, tables: list[Table]) -> None:
        self._text = text
        self._outline = outline
        self._syntax = syntax
        self._words = words
        self._attributed: dict[Table, list[int]] = {}
        self._tables = {table.name_start: table for table in tables}

    def read(self, table: Table) -> Uses:
        survey = _Survey()
        for start in self._mentions(table):
            qualifier = self._text.qualifier_before(start)
            if self._is_look_alike(table, start, qualifier):
                continue
            place = Span(start, start + len(table.name))
            body = self._outline.body_at(start)
            if body:
                self._read_in_body(survey, body, place, qualifier)
            else:
                statement = self._outline.statement_start(start)
                asserted = self._text.code.startswith(b"static_assert", statement)
                survey.found.append(Use(place.start, place.end, qualifier, None, asserted))
        return Uses(tuple(survey.found), survey.unclear)

    def _is_look_alike(self, table: Table, start: int, qualifier: bytes) -> bool:
        alternative = self._tables.get(start)
        if alternative and alternative.scope in (
            None,
            table.scope,
        ):  # the same table in another #if branch or namespace
            return True
        if qualifier and table.function:
            return True
        return self._text.code.endswith((b".", b"->"), 0, self._text.previous_code(start))

    def _read_in_body(self, survey: _Survey, body: Span, place: Span, qualifier: bytes) -> None:
        path = self._syntax.path_to(body, place)
        kinds = [node.type for node in path]
        if span_of(path[-1]) != place or "ERROR" in kinds:
            survey.doubt(place.start, "the code around this use is not understood")
        elif kinds[-2:] == ["offsetof_expression", "field_identifier"]:
            return
        elif scope := _declared_scope(path):
            survey.hidden.append(scope)
            return
        elif kinds[-2] == "lambda_capture_specifier":
            survey.doubt(place.start, "a lambda captures the table by name")
        if qualifier or not survey.is_hidden(place.start):
            function = self._syntax.function(body, path)
            asserted = "static_assert_declaration" in kinds
            survey.found.append(Use(place.start, place.end, qualifier, function, asserted))

    def _mentions(self, table: Table) -> list[int]:
        if table.scope is None:
            if table not in self._attributed:
                self._attribute(table.name)
            return self._attributed.get(table, [])
        # Tables of one name in one block are branches of an #if, and count each other's uses.
        first = table
        for start in self._words.offsets(table.name, table.scope):
            alternative = self._tables.get(start)
            if alternative and alternative.scope == table.scope:
                first = alternative
                break
        return self._words.offsets(table.name, Span(first.initializer.start, table.scope.end))

    def _attribute(self, name: bytes) -> None:
        """Gives each mention of a name to the tables at namespace scope, above it, that it may mean."""
        above = _TablesAbove()
        for offset in self._words.offsets(name):
            defined = self._tables.get(offset)
            if defined and not defined.function:
                self._attributed[defined] = []
                above.add(defined)
                continue
            qualifier = self._text.qualifier_before(offset)
            namespace = self._outline.namespace_at(offset)
            meant = above.qualified_by(qualifier) if qualifier else above.visible_from(namespace)
            for table in meant:
                self._attributed[table].append(offset)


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
    scope = _innermost_scope(around)
    if scope.type in _HEADED_SCOPES:
        return span_of(scope.child_by_field_name("body") or scope)
    if scope.type == "field_declaration_list":
        return span_of(scope)
    return Span(node.end_byte, scope.end_byte)


def _innermost_scope(around: list[Node]) -> Node:
    for node in reversed(around):
        if node.type in _SCOPES:
            return node
    return around[0]
