"""Reads table definitions from the syntax tree."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.syntax import Syntax, span_of
from kregmod.cpp.text import WORD, Span, Text, squeeze, words_with
from kregmod.kernels.model import Entry, Table

_ARRAY = re.compile(rb"[\w\s:]{0,2000}+\[[^;{}]{0,400}?[=\]]\s*+\{")
_CONTAINER = re.compile(rb"\s*+(?:,[^;{}()<>]{0,2000}+)?>[^;{}()]{0,2000}+\{")
_SPECIFIERS = frozenset({"storage_class_specifier", "type_qualifier"})
_LOCAL_NAMES = frozenset({"using_declaration", "alias_declaration", "type_definition", "namespace_alias_definition"})
_USING_NAMESPACE = re.compile(rb"using\s+namespace\s+([\w\s:]+);")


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
        if head.re is _ARRAY or re.compile(rb"\b%b\s*<" % template).search(code, *initializer):
            yield Candidate(start, initializer, head.re is _ARRAY)


class TableReader:
    def __init__(self, text: Text, preprocessor: Preprocessor, outline: Outline, syntax: Syntax) -> None:
        self._text = text
        self._preprocessor = preprocessor
        self._outline = outline
        self._syntax = syntax

    def read(self, candidate: Candidate, entries: tuple[Entry, ...]) -> Table:
        """The table, or `Unreadable` if this is no plain array definition."""
        place, initializer = candidate.type_start, candidate.initializer
        if not candidate.array:
            raise Unreadable("unsupported-table", place, "the table is a container, not an array")
        body = self._outline.body_at(initializer.start)
        if body is None or initializer.start not in self._outline.closing:
            raise Unreadable("conditional-scope", place, "the table is in an #if branch that opens or closes a brace")
        path = self._syntax.path_to(body, Span(initializer.start, initializer.start + 1))
        kinds = [node.type for node in path[-4:-1]]
        if "field_declaration" in kinds:
            raise Unreadable("unsupported-table", place, "the table is a member of a class")
        if kinds != ["declaration", "init_declarator", "initializer_list"] or path[-4].has_error:
            raise Unreadable("unparsable", place, "the definition of this table is not understood")
        table = self._definition(path[-4], path[-3], initializer, entries)
        if body == initializer:
            if path[-5].type != "translation_unit":
                raise Unreadable("unsupported-table", place, "the table is not a plain variable")
            return table
        return self._local(table, body, path[:-4])

    def _definition(self, node: Node, definition: Node, initializer: Span, entries: tuple[Entry, ...]) -> Table:
        text = self._syntax.text
        array = definition.child_by_field_name("declarator")
        if array and array.type == "attributed_declarator":
            array = array.named_children[0]
        name = array and array.child_by_field_name("declarator")
        element = node.child_by_field_name("type")
        if not (array and name and element) or name.type != "identifier":
            raise Unreadable("unsupported-table", node.start_byte, "the table is not a plain one-dimensional array")
        if len(node.children_by_field_name("declarator")) > 1:
            raise Unreadable("unsupported-table", node.start_byte, "one statement defines several variables")
        start, end = span_of(node)
        if len({self._preprocessor.branches_at(offset) for offset in (start, *initializer, end)}) > 1:
            raise Unreadable("conditional-scope", start, "an #if divides the head or the end of the table")
        bound = array.child_by_field_name("size")
        return Table(
            start=start,
            end=end,
            name=text(name),
            name_start=name.start_byte,
            initializer=initializer,
            specifiers={text(child): span_of(child) for child in node.children if child.type in _SPECIFIERS},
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
        usings, names = [], set()
        for scope in around:
            for node in scope.named_children:
                if node.start_byte >= table.start and scope.type != "field_declaration_list":
                    break
                if node.type in _LOCAL_NAMES or node.type == "template_parameter_list":
                    statement = self._syntax.text(node)
                    if using := _USING_NAMESPACE.match(statement):
                        usings.append(squeeze(using[1]))
                    else:
                        names.update(self._introduced(node))
        obstacle = None
        if around[-1].type != "compound_statement":
            obstacle = Unreadable("unsupported-table", table.start, "the table is not a statement of a block")
        elif any(node.type == "if_statement" and node.children[1].type == "constexpr" for node in around):
            obstacle = Unreadable("unsupported-table", table.start, "`if constexpr` decides whether the table exists")
        return replace(
            table,
            function=function,
            scope=span_of(around[-1]),
            usings=tuple(usings),
            local_names=frozenset(names),
            obstacle=obstacle,
        )

    def _introduced(self, node: Node) -> list[bytes]:
        """The names that a using-declaration, an alias or a template head may bring in."""
        name = node.child_by_field_name("name")
        words: list[bytes] = WORD.findall(self._syntax.text(name or node))
        return words[-1:] if node.type == "using_declaration" else words
