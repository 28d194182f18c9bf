"""Code beside a matcher that would still trip over `class`, although the matcher accepts it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kregmod_codemods.build_scripts.constants import name_of

CUTTING = frozenset({"split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "rindex"})


def hazards(scope: ast.AST, test: ast.expr, template: str) -> Iterator[tuple[ast.expr, str]]:
    """`scope` is the function, or the module, that holds the matcher's `test`."""
    nodes = list(ast.iter_child_nodes(scope))
    for node in nodes:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    related = _related_names(nodes, test)
    return ((node, cause) for node, cause in _suspects(nodes, template) if _names(node) & related)


def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)} - {"re"}


def _related_names(nodes: list[ast.AST], test: ast.expr) -> set[str]:
    """The variables that the tested text is made from, and those made from it."""
    flows = [
        (set[str]().union(*map(_names, node.targets)), _names(node.value))
        if isinstance(node, ast.Assign)
        else (_names(node.target), _names(node.iter))
        for node in nodes
        if isinstance(node, ast.Assign | ast.For | ast.comprehension)
    ]
    related = _names(test)
    for source, result in ((1, 0), (0, 1)):
        reached = _names(test)
        while fresh := set[str]().union(*(flow[result] for flow in flows if flow[source] & reached)) - reached:
            reached |= fresh
        related |= reached
    return related


def _suspects(nodes: list[ast.AST], template: str) -> Iterator[tuple[ast.expr, str]]:
    for node in nodes:
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            if isinstance(node.slice.lower, ast.Constant) and node.slice.lower.value == len(template) + 1:
                yield node, "this cuts an entry where `class` will stand"
        elif isinstance(node, ast.Call):
            called, texts = name_of(node.func), [_text(argument) for argument in node.args]
            if called in CUTTING and texts[:1] == ["<"]:
                yield node, "this cuts an entry where `class` will stand"
            elif _removes_spaces(called, texts) or _joins_words(node):
                yield node, "this removes the space that will follow `class`"
        if isinstance(node, ast.For | ast.comprehension) and _splits_words(node.iter):
            yield node.iter, "this splits an entry at the space that will follow `class`"


def _text(node: ast.expr) -> str | None:
    value = node.value if isinstance(node, ast.Constant) else None
    return value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else None


def _removes_spaces(called: str | None, texts: list[str | None]) -> bool:
    if texts[1:2] != [""] or texts[0] is None:
        return False
    return (
        texts[0] == " "
        if called == "replace"
        else called == "sub" and bool(re.fullmatch(r"\[?(\\[st]| )+\]?[*+]?", texts[0]))
    )


def _splits_words(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) == "split" and not node.args


def _joins_words(call: ast.Call) -> bool:
    """`"".join(line.split())`"""
    empty = isinstance(call.func, ast.Attribute) and call.func.attr == "join" and _text(call.func.value) == ""
    return empty and any(map(_splits_words, call.args))
