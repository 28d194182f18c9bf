"""A Python script as `ast` reads it, which loads far faster than LibCST."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate

from kregmod_codemods.build_scripts.constants import Constants, name_of
from kregmod_codemods.build_scripts.spelling import SKIP

UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, *COMPREHENSIONS)


class ScriptText:
    """A script's text, by the positions that `ast` gives."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()  # `ast` counts columns in UTF-8
        self.newline = "\r\n" if "\r\n" in text else "\n"
        lengths = map(len, self.data.splitlines(keepends=True))
        self._line_starts = [0, *accumulate(lengths)]

    def span(self, node: ast.expr) -> tuple[int, int]:
        start = self._line_starts[node.lineno - 1] + node.col_offset
        end = self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return start, end

    def written(self, node: ast.expr) -> str:
        start, end = self.span(node)
        return self.data[start:end].decode(errors="replace")  # before Python 3.12, places in f-strings are wrong


class PythonScript:
    """Raises one of `UNPARSABLE`."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        with warnings.catch_warnings(action="ignore"):  # the script's own invalid escapes are not ours to report
            self.tree = ast.parse(data)
        self.parents: dict[ast.AST, ast.AST] = {}
        self.nodes: list[ast.AST] = [self.tree]
        for node in self.nodes:
            for child in ast.iter_child_nodes(node):
                self.parents[child] = node
                self.nodes.append(child)
        self.constants = Constants(self.nodes)
        self.is_left_out = False
        self._skipped_lines: set[int] = set()
        self._read_marks()

    def _read_marks(self) -> None:
        statements = [statement for statement in self.tree.body if not isinstance(statement, ast.Expr)]
        first_code = statements[0].lineno if statements else 1
        for mark in SKIP.finditer(self.data):
            before = self.data[: mark.start() + 1].splitlines()
            number = len(before)
            if mark[1] or number < first_code:
                self.is_left_out = True
            self._skipped_lines.add(number + 1 if before[-1].lstrip().startswith(b"#") else number)

    def is_skipped(self, node: ast.AST) -> bool:
        first = getattr(node, "lineno", 0)
        last = getattr(node, "end_lineno", first) if isinstance(node, ast.expr) else first
        return self.is_left_out or not self._skipped_lines.isdisjoint(range(first, last + 1))

    @cached_property
    def text(self) -> ScriptText:
        return ScriptText(decode_source(self.data))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Nearest first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in self.ancestors(node) if isinstance(outer, ast.stmt))

    def method_called_on(self, node: ast.AST) -> ast.Call | None:
        """The call `node.method(...)`."""
        attribute = self.parents[node]
        call = self.parents.get(attribute)
        if isinstance(attribute, ast.Attribute) and isinstance(call, ast.Call) and call.func is attribute:
            return call
        return None

    def use_of(self, node: ast.expr) -> str:
        """What is done with a value: `f()`, `list of f()`, `comparison`, `local variable`, or else nothing."""
        parent = self.parents[node]
        if isinstance(parent, ast.Tuple):
            return self.use_of(parent)
        if isinstance(parent, ast.Call):
            is_listed = isinstance(self.parents[parent], ast.List)
            return f"{'list of ' if is_listed else ''}{name_of(parent.func)}()"
        if isinstance(parent, ast.Compare):
            return "comparison"
        if isinstance(parent, ast.Assign) and parent not in self.tree.body:
            return "local variable"
        return ""

    def readings_of(self, variable: ast.Name | ast.arg) -> list[ast.Name]:
        """The places that read a variable."""
        name = variable.id if isinstance(variable, ast.Name) else variable.arg
        return self._readings.get((self._scope_of(variable, name), name), [])

    def _scope_of(self, node: ast.AST, name: str) -> ast.AST:
        for outer in self.ancestors(node):
            if (outer, name) in self._bindings:
                return outer
        return self.tree

    @cached_property
    def _bindings(self) -> set[tuple[ast.AST, str]]:
        """Each scope with each of its variables."""
        bound = set()
        shared: set[tuple[ast.AST, str]] = set()
        for node in self.nodes:
            if isinstance(node, ast.arg):
                bound.add((self._innermost_scope(node), node.arg))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                bound.add((self._innermost_scope(node), node.id))
            elif isinstance(node, ast.Global | ast.Nonlocal):
                shared.update((self._innermost_scope(node), name) for name in node.names)
        return bound - shared

    def _innermost_scope(self, node: ast.AST) -> ast.AST:
        return next(outer for outer in self.ancestors(node) if isinstance(outer, _SCOPES))

    @cached_property
    def _readings(self) -> dict[tuple[ast.AST, str], list[ast.Name]]:
        readings: dict[tuple[ast.AST, str], list[ast.Name]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                readings.setdefault((self._scope_of(node, node.id), node.id), []).append(node)
        return readings
