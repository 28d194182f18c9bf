"""tree-sitter's view of one top-level item at a time."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Range

from kregmod.cpp.limits import MAX_NESTING, MAX_PARSED_BYTES, Unreadable
from kregmod.cpp.macros import Macro, call_arguments
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import WORD, Span, Text, blank, squeeze

_MACRO_NAME = re.compile(rb"[A-Z_][A-Z0-9_]{2,}\b")
_CLASSES = frozenset({"class_specifier", "struct_specifier", "union_specifier"})
_MAX_TREE_DEPTH = 10 * MAX_NESTING


@dataclass(frozen=True)
class Function:
    name: bytes
    qualifier: tuple[bytes, ...]  # the classes or namespaces before the name
    item: Span  # the top-level definition around it: the function itself, or its class
    body: Span
    template: bool = False
    in_class: bool = False

    @property
    def full_name(self) -> bytes:
        return b"::".join((*self.qualifier, self.name))


class MaskedMacros(Protocol):
    """The macros of a file, with those whose arguments defeat the grammar."""

    @property
    def naming(self) -> frozenset[bytes]: ...

    def mentions(self, code: bytes) -> list[Span]: ...

    def definition(self, name: bytes, offset: int) -> Macro | None: ...


@cache
def _language() -> Language:
    return Language(tree_sitter_cpp.language())


def span_of(node: Node) -> Span:
    return Span(node.start_byte, node.end_byte)


class Syntax:
    """Parses items without the text that defeats the grammar: table entries and class-name macro arguments."""

    def __init__(self, text: Text, outline: Outline, macros: MaskedMacros, initializers: list[Span]) -> None:
        self._text = text
        self._outline = outline
        self._macros = macros
        self._initializers = initializers
        self._buffer = bytearray(outline.structure)
        self._parsed: dict[Span, tuple[Span, Node]] = {}
        self._functions: dict[int, Function | None] = {}

    def text(self, node: Node) -> bytes:
        return self._text.code[node.start_byte : node.end_byte]

    def path_to(self, body: Span, place: Span) -> list[Node]:
        """The nodes around `place`, outermost first, in the item that has `body`."""
        root = self._parse(body)[1]
        target = root.descendant_for_byte_range(*place) or root
        path = [root]
        while path[-1] != target and (child := path[-1].child_with_descendant(target)):
            path.append(child)
            if len(path) > _MAX_TREE_DEPTH:
                raise Unreadable("limit-exceeded", place.start, f"expressions nest more than {_MAX_TREE_DEPTH} deep")
        return path

    def item(self, body: Span) -> Span:
        return self._parse(body)[0]

    def _parse(self, body: Span) -> tuple[Span, Node]:
        if body not in self._parsed:
            item = self._outline.item(body)
            item = Span(self._skip_macro_statements(item.start, body.start), item.end)
            pieces = list(self._pieces(item))
            if sum(end - start for start, end in pieces) > MAX_PARSED_BYTES:
                raise Unreadable(
                    "limit-exceeded", item.start, f"this function or class is larger than {MAX_PARSED_BYTES >> 10} KB"
                )
            for piece in pieces:
                self._blank_arguments(piece)
            ranges = [Range((0, start), (0, end), start, end) for start, end in pieces]
            self._parsed[body] = item, Parser(_language(), included_ranges=ranges).parse(self._buffer).root_node
        return self._parsed[body]

    def _pieces(self, item: Span) -> Iterator[Span]:
        position = item.start
        first, last = (bisect_left(self._initializers, (offset,)) for offset in item)
        for start, end in self._initializers[first:last]:
            if start >= position:
                yield Span(position, start + 1)
                position = end - 1
        yield Span(position, item.end)

    def _blank_arguments(self, piece: Span) -> None:
        code = self._outline.structure[piece.start : piece.end]
        for _, name_end in self._macros.mentions(code):
            if arguments := re.compile(rb"\s*\([^()]*\)").match(code, name_end):
                blank(self._buffer, piece.start + name_end, piece.start + arguments.end())

    def _skip_macro_statements(self, start: int, stop: int) -> int:
        """Steps over macro calls that lack a semicolon, but not over attributes of what follows."""
        text = self._text
        position = start
        while name := _MACRO_NAME.match(text.code, position, stop):
            call = call_arguments(text.code, name.end())
            end = call[1] if call else name.end()
            position = text.next_code(end)
            if position >= stop:
                break
            gap = text.data[end:position]
            macro = self._macros.definition(name[0], start)
            whole = name[0] in self._macros.naming or (macro and re.search(rb"[;}]", macro.body or b""))
            if whole or re.search(rb"\n\s*\n|\n[ \t]*[#/]", gap):
                start = position
        return start

    def function(self, body: Span, path: list[Node]) -> Function | None:
        """The outermost function on a path."""
        index = next((index for index, node in enumerate(path) if node.type == "function_definition"), None)
        if index is None:
            return None
        if (key := path[index].start_byte) not in self._functions:
            self._functions[key] = self._function(self.item(body), path[:index], path[index])
        return self._functions[key]

    def _function(self, item: Span, around: list[Node], node: Node) -> Function | None:
        own_body = node.child_by_field_name("body")
        declarator = node.child_by_field_name("declarator")
        while declarator and declarator.type.endswith("_declarator"):
            declarator = declarator.child_by_field_name("declarator") or next(iter(declarator.named_children), None)
        if declarator is None or own_body is None:
            return None
        # An export macro before the return type makes the grammar take that type for a qualifier.
        written = re.sub(rb"<.*>", b"", re.sub(rb"\s*::\s*", b"::", self.text(declarator)), flags=re.DOTALL)
        names = [b"_".join(WORD.findall(part)) for part in (written.split() or [b""])[-1].split(b"::") if part]
        classes = [outer for outer in around if outer.type in _CLASSES]
        owners = [squeeze(self.text(name)) for outer in classes if (name := outer.child_by_field_name("name"))]
        template = any(outer.type == "template_declaration" for outer in around)
        *qualifier, own_name = names or [b""]
        return Function(own_name, (*owners, *qualifier), item, span_of(own_body), template, bool(classes))
