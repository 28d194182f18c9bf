"""Reads table definitions from the syntax tree, with the names that a function brings in above one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span
from kregmod.cpp.syntax import Syntax, span_of
from kregmod.cpp.text import WORD, Text, squeeze, words_with
from kregmod.kernels.model import Entry, Table

_INTRODUCERS = frozenset(
    {
        "using_declaration",
        "alias_declaration",
        "type_definition",
        "namespace_alias_definition",
        "template_parameter_list",
    }
)
_USING_NAMESPACE = re.compile(rb"using\s+namespace\s+([\w\s:]+);")  # `using namespace a::b;`
# What follows the type in `Fn const table[] = {`.
_ARRAY = re.compile(
    rb"""
    [\w\s:]{0,2000}+            # qualifiers and the name
    \[ [^;{}]{0,400}? [=\]]     # the bound, up to the `=` if there is one
    \s*+ \{
    """,
    re.VERBOSE,
)
# What follows the type in `std::array<Fn, 3> table = {`.
_CONTAINER = re.compile(
    rb"""
    \s*+ (?: , [^;{}()<>]{0,2000}+ )? >     # the rest of the template's arguments
    [^;{}()]{0,2000}+ \{
    """,
    re.VERBOSE,
)
_SPECIFIERS = frozenset({"storage_class_specifier", "type_qualifier"})
_DEFINITION_NODES = ["declaration", "init_declarator", "initializer_list"]  # from a table down to its brace


class LocalNames(NamedTuple):
    usings: tuple[bytes, ...]  # the targets of `using namespace`
    names: frozenset[bytes]


def local_names(syntax: Syntax, around: list[Node], offset: int) -> LocalNames:
    """`around` holds the nodes around `offset`, outermost first."""
    usings = []
    names = set()
    for node in _introducers(around, offset):
        using = _USING_NAMESPACE.match(syntax.text(node))
        if using:
            usings.append(squeeze(using[1]))
        else:
            names.update(_introduced(syntax, node))
    return LocalNames(tuple(usings), frozenset(names))


def _introducers(around: list[Node], offset: int) -> Iterator[Node]:
    for scope in around:
        is_class = scope.type == "field_declaration_list"  # its later members count too
        for node in scope.named_children:
            if node.start_byte >= offset and not is_class:
                break
            if node.type in _INTRODUCERS:
                yield node


def _introduced(syntax: Syntax, node: Node) -> list[bytes]:
    """The names that a using-declaration, an alias or a template head may bring in."""
    name = node.child_by_field_name("name")
    words: list[bytes] = WORD.findall(syntax.text(name or node))
    return words[-1:] if node.type == "using_declaration" else words


class Candidate(NamedTuple):
    """A mention of the table type that braces follow."""

    type_start: int
    initializer: Span
    array: bool


def find_candidates(text: Text, outline: Outline, table_type: bytes, template: bytes) -> Iterator[Candidate]:
    code = text.code
    for start, end in words_with(code, table_type):
        head = _ARRAY.match(code, end) or _CONTAINER.match(code, end)
        if end - start != len(table_type) or not head:
            continue
        opening = head.end() - 1
        initializer = Span(opening, outline.closing.get(opening, opening) + 1)
        is_array = head.re is _ARRAY
        if is_array or _holds_an_entry(code, initializer, template):
            yield Candidate(start, initializer, is_array)


def _holds_an_entry(code: bytes, span: Span, template: bytes) -> bool:
    entry_start = re.compile(rb"\b%b\s*<" % template)
    return entry_start.search(code, span.start, span.end) is not None


class TableReader:
    def __init__(self, text: Text, preprocessor: Preprocessor, outline: Outline, syntax: Syntax) -> None:
        self._text = text
        self._preprocessor = preprocessor
        self._outline = outline
        self._syntax = syntax

    def read(self, candidate: Candidate, entries: tuple[Entry, ...]) -> Table:
        """The table, or `Unreadable` if this is no plain array definition."""
        place = candidate.type_start
        initializer = candidate.initializer
        if not candidate.array:
            raise Unreadable("unsupported-table", place, "the table is a container, not an array")
        body = self._outline.body_at(initializer.start)
        if body is None or initializer.start not in self._outline.closing:
            raise Unreadable("conditional-scope", place, "the table is in an #if branch that opens or closes a brace")
        path = self._syntax.path_to(body, Span(initializer.start, initializer.start + 1))
        kinds = [node.type for node in path[-4:-1]]
        if "field_declaration" in kinds:
            raise Unreadable("unsupported-table", place, "the table is a member of a class")
        if kinds != _DEFINITION_NODES:
            raise Unreadable("unparsable", place, "the definition of this table is not understood")
        *around, declaration, definition, _list, _brace = path
        if declaration.has_error:
            raise Unreadable("unparsable", place, "the definition of this table is not understood")
        table = self._definition(declaration, definition, initializer, entries)
        if body != initializer:
            return self._local(table, body, around)
        if around[-1].type != "translation_unit":
            raise Unreadable("unsupported-table", place, "the table is not a plain variable")
        return table

    def _definition(self, node: Node, definition: Node, initializer: Span, entries: tuple[Entry, ...]) -> Table:
        text = self._syntax.text
        array = definition.child_by_field_name("declarator")
        if array and array.type == "attributed_declarator":
            array = array.named_children[0]
        name = array.child_by_field_name("declarator") if array else None
        element = node.child_by_field_name("type")
        if array is None or element is None or name is None or name.type != "identifier":
            raise Unreadable("unsupported-table", node.start_byte, "the table is not a plain one-dimensional array")
        if len(node.children_by_field_name("declarator")) > 1:
            raise Unreadable("unsupported-table", node.start_byte, "one statement defines several variables")
        start, end = span_of(node)
        corners = (start, initializer.start, initializer.end, end)
        branches = set(map(self._preprocessor.branches_at, corners))
        if len(branches) > 1:
            raise Unreadable("conditional-scope", start, "an #if divides the head or the end of the table")
        bound = array.child_by_field_name("size")
        specifiers = {}
        for child in node.children:
            if child.type in _SPECIFIERS:
                specifiers[text(child)] = span_of(child)
        return Table(
            start=start,
            end=end,
            name=text(name),
            name_start=name.start_byte,
            initializer=initializer,
            specifiers=specifiers,
            type=squeeze(text(element)),
            type_span=span_of(element),
            bound=text(bound) if bound else b"",
            namespace=self._outline.namespace_at(start),
            guards=self._preprocessor.guards_at(start),
            entries=entries,
        )

    def _local(self, table: Table, body: Span, around: list[Node]) -> Table:
        function = self._syntax.function(body, around)
        if function is None or any(node.type == "ERROR" for node in around):
            cause = "the table is not in a named function, or the code around it is not understood"
            raise Unreadable("unparsable", table.start, cause)
        local = local_names(self._syntax, around, table.start)
        return replace(
            table,
            function=function,
            scope=span_of(around[-1]),
            usings=local.usings,
            local_names=local.names,
            obstacle=_obstacle(table, around),
        )


def _obstacle(table: Table, around: list[Node]) -> Unreadable | None:
    """Why a function-local table cannot be taken out of its place."""
    if around[-1].type != "compound_statement":
        return Unreadable("unsupported-table", table.start, "the table is not a statement of a block")
    for node in around:
        if node.type == "if_statement" and node.children[1].type == "constexpr":
            return Unreadable("unsupported-table", table.start, "`if constexpr` decides whether the table exists")
    return None
