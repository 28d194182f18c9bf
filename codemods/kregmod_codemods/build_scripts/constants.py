"""Evaluates the string expressions of a script, as far as constants allow."""

from __future__ import annotations

import ast
from collections import Counter
from typing import NamedTuple

UNKNOWN = "\0"  # stands in a value for text that is known only at run time
_MAX_DEPTH = 20
_MAX_LENGTH = 100_000


class Value(NamedTuple):
    text: str
    parts: tuple[ast.expr, ...]  # the literals and constant names that it is made of
    is_bytes: bool = False

    def through(self, name: ast.expr) -> Value:
        """The same text, reached by the name of a constant."""
        return self._replace(parts=(name, *self.parts))


def name_of(node: ast.AST) -> str | None:
    """`PREFIX`, `self.PREFIX` and `Reader.PREFIX` all go by their last name."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return None


def text_of(node: ast.AST) -> str:
    """The text of a string or bytes literal; empty for any other node."""
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str | bytes):
        return ""
    return node.value if isinstance(node.value, str) else node.value.decode("latin-1")


class Constants:
    def __init__(self, nodes: list[ast.AST]) -> None:
        bindings: Counter[str | None] = Counter()
        assigned: dict[str, ast.expr] = {}
        for node in nodes:
            if isinstance(node, ast.arg):
                bindings[node.arg] += 1
            elif isinstance(node, ast.Name | ast.Attribute) and not isinstance(node.ctx, ast.Load):
                bindings[name_of(node)] += 1
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                name = name_of(targets[0])
                if name and len(targets) == 1:
                    assigned[name] = node.value
        self.values: dict[str, ast.expr] = {}  # of the names that are bound only once
        for name, value in assigned.items():
            if bindings[name] == 1:
                self.values[name] = value

    def string(self, node: ast.expr, depth: int = 0) -> Value:
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            return Value(text_of(node), (node,), isinstance(node.value, bytes))
        name = name_of(node)
        if depth < _MAX_DEPTH:
            if name in self.values:
                return self.string(self.values[name], depth + 1).through(node)
            if isinstance(node, ast.FormattedValue) and node.conversion < 0 and not node.format_spec:
                return self.string(node.value, depth)
            if isinstance(node, ast.JoinedStr):
                return self._joined(node.values, depth)
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                return self._joined([node.left, node.right], depth)
        return Value(f"{UNKNOWN}{name or ''}{UNKNOWN}", ())

    def _joined(self, nodes: list[ast.expr], depth: int) -> Value:
        text = ""
        parts: list[ast.expr] = []
        is_bytes = False
        for node in nodes:
            value = self.string(node, depth + 1)
            text += value.text
            parts.extend(value.parts)
            is_bytes = is_bytes or value.is_bytes
        if len(text) > _MAX_LENGTH:
            raise ValueError("a constant grows too long")
        return Value(text, tuple(parts), is_bytes)

    def alternatives(self, node: ast.expr, depth: int = 0) -> tuple[list[tuple[ast.expr, Value]], bool]:
        """The strings in a collection, or the one string; and whether it is a collection."""
        if isinstance(node, ast.Starred):
            return self.alternatives(node.value, depth)
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            items = []
            for element in node.elts:
                items += self.alternatives(element, depth)[0]
            return items, True
        if isinstance(node, ast.Call) and name_of(node.func) == "tuple" and len(node.args) == 1:
            return self.alternatives(node.args[0], depth)
        name = name_of(node)
        if name in self.values and depth < _MAX_DEPTH:
            items, many = self.alternatives(self.values[name], depth + 1)
            if many:
                named = [(node, value.through(node)) for _, value in items]
                return named, True
        return [(node, self.string(node))], False
