"""tree-sitter's view of one top-level item at a time."""

import re
from itertools import takewhile
from typing import NamedTuple, Protocol

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Range

from kregmod.cpp.macros import Macro
from kregmod.cpp.outline import Outline
from kregmod.cpp.text import MAX_NESTING, MAX_PARSED_BYTES, WORD, Span, Unreadable, blank, squeeze, starting_in
from kregmod.cpp.tokens import call_arguments
from kregmod.workspace.memo import remembered

_MACRO_NAME = re.compile(rb"[A-Z_][A-Z0-9_]{2,}\b")
_FLAT_ARGUMENTS = re.compile(rb"\s*\([^()]*\)")
_PARTING = re.compile(rb"\n\s*\n|\n[ \t]*[#/]")  # a blank line, a directive or a comment
_SPACED_COLONS = re.compile(rb"\s*::\s*")
_TEMPLATE_ARGUMENTS = re.compile(rb"<.*>", re.DOTALL)
_CLASSES = frozenset({"class_specifier", "struct_specifier", "union_specifier"})
_CPP = Language(tree_sitter_cpp.language())
_MAX_TREE_DEPTH = 10 * MAX_NESTING


class Function(NamedTuple):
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


def span_of(node: Node) -> Span:
    return Span(node.start_byte, node.end_byte)


class Syntax:
    """Parses items without the text that defeats the grammar: table entries and class-name macro arguments."""

    def __init__(self, outline: Outline, macros: MaskedMacros, initializers: list[Span]) -> None:
        self._text = outline.text
        self.outline = outline
        self._macros = macros
        self._initializers = initializers
        self._buffer = bytearray(outline.structure)

    def text(self, node: Node) -> bytes:
        return self._text.code[node.start_byte : node.end_byte]

    def path_to(self, body: Span, place: Span) -> list[Node]:
        """The nodes around `place`, outermost first, in the item that has `body`."""
        root = self._root_of(self.item(body))
        target = root.descendant_for_byte_range(*place) or root
        path = [root]
        while path[-1] != target and (child := path[-1].child_with_descendant(target)):
            path.append(child)
            if len(path) > _MAX_TREE_DEPTH:
                raise Unreadable("limit-exceeded", place.start, f"expressions nest more than {_MAX_TREE_DEPTH} deep")
        return path

    @remembered
    def item(self, body: Span) -> Span:
        """The function, class or variable that has this body, without the macro calls before it."""
        whole = self.outline.item(body)
        return Span(self._skip_macro_statements(whole.start, body.start), whole.end)

    @remembered
    def _root_of(self, item: Span) -> Node:
        pieces = self._pieces(item)
        if sum(end - start for start, end in pieces) > MAX_PARSED_BYTES:
            cause = f"this function or class is larger than {MAX_PARSED_BYTES >> 10} KB"
            raise Unreadable("limit-exceeded", item.start, cause)
        for piece in pieces:
            self._blank_arguments(piece)
        ranges = [Range((0, start), (0, end), start, end) for start, end in pieces]
        return Parser(_CPP, included_ranges=ranges).parse(self._buffer).root_node

    def _pieces(self, item: Span) -> list[Span]:
        """The item without what stands between the braces of its tables."""
        edges = [item.start]
        for start, end in starting_in(self._initializers, *item):
            if start >= edges[-1]:
                edges += start + 1, end - 1
        return list(map(Span, edges[::2], [*edges[1::2], item.end]))

    def _blank_arguments(self, piece: Span) -> None:
        code = self.outline.structure
        for name in self._macros.mentions(piece.of(code)):
            if arguments := _FLAT_ARGUMENTS.match(code, piece.start + name.end, piece.end):
                blank(self._buffer, *arguments.span())

    def _skip_macro_statements(self, start: int, stop: int) -> int:
        """Steps over macro calls that lack a semicolon, but not over attributes of what follows."""
        text = self._text
        position = start
        while name := _MACRO_NAME.match(text.code, position, stop):
            call = call_arguments(text.code, name.end())
            end = call.end if call else name.end()
            position = text.next_code(end)
            if position >= stop:
                break
            if self._is_whole_statement(name[0], start) or _PARTING.search(text.data, end, position):
                start = position
        return start

    def _is_whole_statement(self, name: bytes, offset: int) -> bool:
        macro = self._macros.definition(name, offset)
        return name in self._macros.naming or bool(macro and re.search(rb"[;}]", macro.body or b""))

    def function(self, body: Span, path: list[Node]) -> Function | None:
        """The outermost function on a path."""
        around = list(takewhile(lambda node: node.type != "function_definition", path))
        if len(around) == len(path):
            return None
        definition = path[len(around)]
        own_body, declared = definition.child_by_field_name("body"), _declared_name(definition)
        if declared is None or own_body is None:
            return None
        classes = [outer.child_by_field_name("name") for outer in around if outer.type in _CLASSES]
        owners = [squeeze(self.text(owner)) for owner in classes if owner]
        is_template = any(outer.type == "template_declaration" for outer in around)
        *qualifier, name = _name_parts(self.text(declared))
        return Function(name, (*owners, *qualifier), self.item(body), span_of(own_body), is_template, bool(classes))


def _declared_name(definition: Node) -> Node | None:
    """The name inside the pointer, reference and function declarators of a definition."""
    node = definition.child_by_field_name("declarator")
    while node and node.type.endswith("_declarator"):
        node = node.child_by_field_name("declarator") or next(iter(node.named_children), None)
    return node


def _name_parts(written: bytes) -> list[bytes]:
    """`a` and `B` and `run` for `a :: B<T>::run`. There is at least one."""
    words = _TEMPLATE_ARGUMENTS.sub(b"", _SPACED_COLONS.sub(b"::", written)).split()
    # An export macro before the return type makes the grammar take that type for a qualifier.
    return [b"_".join(WORD.findall(part)) for name in words[-1:] for part in name.split(b"::") if part] or [b""]


def is_misread(path: list[Node]) -> bool:
    """Whether the parser had to guess at one of the nodes."""
    return any(node.is_error for node in path)
