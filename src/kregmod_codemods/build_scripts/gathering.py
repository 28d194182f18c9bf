"""Whether a script gathers the lines of an entry before it reads it, so that entries may be rewrapped.

Two shapes count, and every string that names entries or their macros must serve one of them:

- an `if` picks an entry's first line, and leads straight to a `while` loop that collects lines until one ends like an
  entry;
- a function is given a macro's name, and adds up lines until the sum holds a `)`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeVar

from kregmod_codemods.build_scripts.constants import name_of
from kregmod_codemods.build_scripts.spelling import Spelling

_Node = TypeVar("_Node", bound=ast.AST)

_ENDS_OF_AN_ENTRY = (")>,", ">,")


def gathers_lines(script: ast.Module, spelling: Spelling) -> bool:
    """Also true for a script that does not look for entries at all."""
    searches = _searches(script, spelling)
    if not searches:
        return True
    safe: set[ast.AST] = set()
    for function in _all(ast.FunctionDef, script):
        for loop in _nodes(function):
            if isinstance(loop, ast.While) and _collects_an_entry(function, loop):
                safe.update(_served_by(script, function, loop))
            elif isinstance(loop, ast.For) and _adds_up_a_call(loop):
                for call in _calls(script, function.name):
                    safe.update(call.args)
    return searches <= safe


@lru_cache(maxsize=256)  # the same functions and loops are searched for one thing after another
def _nodes(root: ast.AST) -> list[ast.AST]:
    return list(ast.walk(root))


def _all(kind: type[_Node], root: ast.AST) -> list[_Node]:
    return [node for node in _nodes(root) if isinstance(node, kind)]


def _telling_strings(root: ast.AST, spelling: Spelling) -> set[ast.AST]:
    found: set[ast.AST] = set()
    docstrings: set[ast.AST] = set()
    for node in _nodes(root):
        if isinstance(node, ast.Expr):
            docstrings.add(node.value)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            if spelling.is_telling(text.replace(f"{spelling.template}<void>", "")):
                found.add(node)
    return found - docstrings


def _searches(script: ast.Module, spelling: Spelling) -> set[ast.AST]:
    """The strings that name entries or their macros; for a constant of the module, the places that use it."""
    found = _telling_strings(script, spelling)
    for statement in script.body:
        if not isinstance(statement, ast.Assign) or found.isdisjoint(_nodes(statement)):
            continue
        uses = _uses(script, name_of(statement.targets[0]))
        if uses:
            found.difference_update(_nodes(statement))
            found.update(uses)
    return found


def _uses(root: ast.AST, name: str | None) -> list[ast.Name]:
    uses = []
    for node in _all(ast.Name, root):
        if node.id == name and isinstance(node.ctx, ast.Load):
            uses.append(node)
    return uses


def _calls(root: ast.AST, name: str) -> list[ast.Call]:
    return [call for call in _all(ast.Call, root) if name_of(call.func) == name]


def _collects_an_entry(function: ast.FunctionDef, loop: ast.While) -> bool:
    knows_the_end = any(constant.value in _ENDS_OF_AN_ENTRY for constant in _all(ast.Constant, function))
    if not knows_the_end or not _calls(loop, "endswith"):
        return False
    for append in _calls(loop, "append"):
        collected = name_of(append.func.value) if isinstance(append.func, ast.Attribute) else None
        is_joined = any(_uses(join, collected) for join in _calls(function, "join"))
        if is_joined and not _takes_one_line(function, collected):
            return True
    return False


def _adds_up_a_call(loop: ast.For) -> bool:
    """Whether it looks for `)` in a sum of lines, and nowhere else."""
    sums = set()
    for node in _nodes(loop):
        if isinstance(node, ast.AugAssign) and _uses(node.value, name_of(loop.target)):
            sums.add(name_of(node.target))
    searched = set()
    for call in _calls(loop, "find"):
        if isinstance(call.func, ast.Attribute) and call.args and ast.unparse(call.args[0]) == "')'":
            searched.add(name_of(call.func.value))
    return bool(searched) and searched <= sums


def _takes_one_line(function: ast.FunctionDef, collected: str | None) -> bool:
    """Looking at the last line is how the loop finds the end."""
    for node in _nodes(function):
        if isinstance(node, ast.Subscript) and name_of(node.value) == collected and ast.unparse(node.slice) != "-1":
            return True
    return False


def _served_by(script: ast.Module, gatherer: ast.FunctionDef, loop: ast.While) -> Iterator[ast.AST]:
    """The nodes that pick the lines for this loop, or read what it has gathered."""
    for function in _all(ast.FunctionDef, script):
        for test, statements in _branches(function):
            if function is gatherer and _leads_to(statements, loop):
                yield from _nodes(test)
                yield from _below(statements, loop)
            elif function is not gatherer and statements and _is_only_a_call(statements[0], gatherer.name):
                yield from _nodes(test)
                yield from _nodes(gatherer)


def _branches(function: ast.FunctionDef) -> Iterator[tuple[ast.expr, list[ast.stmt]]]:
    """Each test, with what runs for a line that passes it."""
    for node in _nodes(function):
        block = getattr(node, "body", None)
        if not isinstance(block, list):
            continue
        for index, statement in enumerate(block):
            if not isinstance(statement, ast.If):
                continue
            is_negated = isinstance(statement.test, ast.UnaryOp) and isinstance(statement.test.op, ast.Not)
            if not is_negated:
                yield statement.test, statement.body
            elif isinstance(statement.body[-1], ast.Continue):
                yield statement.test, block[index + 1 :]


def _leads_to(statements: list[ast.stmt], loop: ast.While) -> bool:
    """Whether only assignments that take nothing apart precede the loop."""
    for statement in statements:
        if statement is loop:
            return True
        if not isinstance(statement, ast.Assign) or _all(ast.Call, statement):
            return False
    return False


def _below(statements: list[ast.stmt], loop: ast.While) -> Iterator[ast.AST]:
    for statement in statements[statements.index(loop) :]:
        yield from _nodes(statement)


def _is_only_a_call(statement: ast.stmt, name: str) -> bool:
    value = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
    return isinstance(value, ast.Call) and name_of(value.func) == name
