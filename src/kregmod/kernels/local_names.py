"""The names that a function and its class bring in above a function-local table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kregmod.cpp.syntax import Syntax
from kregmod.cpp.text import WORD, squeeze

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
