"""Finds the tests for the old spelling of an entry, and what each needs to accept the new one."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kregmod_codemods.build_scripts.constants import UNKNOWN, Value, name_of
from kregmod_codemods.build_scripts.script import PythonScript
from kregmod_codemods.build_scripts.spelling import Spelling

_LOOKS_BEHIND = re.compile(r"\(\?<[=!][^)]*<")  # that needs a fixed width, and leaves `class` in the match
_MATCHING = frozenset({"compile", "match", "fullmatch", "search", "findall", "finditer"})
_PURE_METHODS = frozenset({"strip", "lstrip", "rstrip", "replace", "decode", "expandtabs"})


class Fix(NamedTuple):
    """`alternative` adds to a string or collection, `either` doubles an `in` test, `pattern` widens a regex."""

    kind: Literal["alternative", "either", "pattern"]
    node: ast.expr
    additions: tuple[ast.expr | Value, ...] = ()  # an expression to copy in the new spelling, or a new literal
    collection: bool = False


@dataclass
class Matchers:
    fixes: list[Fix] = field(default_factory=list)
    patched: int = 0
    accepting: set[ast.expr] = field(
        default_factory=set
    )  # the needles and patterns that take both spellings once fixed


def find_matchers(script: PythonScript, spelling: Spelling) -> Matchers:
    return _Finder(script, spelling).run()


def _is_pure(node: ast.AST) -> bool:
    for inner in ast.walk(node):
        if isinstance(inner, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(inner, ast.Call) and name_of(inner.func) not in _PURE_METHODS:
            return False
    return True


def _needle(test: ast.expr) -> ast.expr | None:
    """What `needle in line` or `line.startswith(needle)` looks for."""
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], ast.In | ast.NotIn):
        return test.left
    if isinstance(test, ast.Call) and name_of(test.func) == "startswith" and test.args:
        return test.args[0]
    return None


class _Finder:
    def __init__(self, script: PythonScript, spelling: Spelling) -> None:
        self._script = script
        self._parents = script.parents
        self._constants = script.constants
        self._spelling = spelling
        self._tested_together: dict[ast.BoolOp, set[str]] = {}
        self._widened: set[ast.expr] = set()
        self._result = Matchers()

    def run(self) -> Matchers:
        for node in self._script.nodes:
            if not isinstance(node, ast.Call | ast.Compare) or self._is_out_of_reach(node):
                continue
            needle = _needle(node)
            if isinstance(node, ast.Compare):
                if needle is not None:
                    self._containment(node)
            elif needle is not None:
                self._alternatives(needle, needle, self._siblings(node))
            elif node.args and name_of(node.func) in _MATCHING:
                self._pattern(node.args[0])
            elif node.args and name_of(node.func) == "any":
                self._any_test(node.args[0])
        return self._result

    def _is_out_of_reach(self, node: ast.expr) -> bool:
        """Before Python 3.12, `ast` does not know where an expression inside an f-string is."""
        in_f_string = any(isinstance(outer, ast.FormattedValue) for outer in self._script.ancestors(node))
        return in_f_string or self._script.is_skipped(node)

    def _missing(self, items: list[tuple[ast.expr, Value]], siblings: set[str]) -> list[ast.expr | Value] | None:
        """What a test for these strings lacks; None if it is no test for entries, or that cannot be written."""
        spelling = self._spelling
        texts = [value.text for _, value in items]
        have = siblings.union(texts)
        new_ones = set(filter(spelling.is_new, have))
        for text in texts:
            if spelling.is_new(text):
                self._result.patched += 1
        if not any(map(spelling.is_old, have)):
            return None
        additions: list[ast.expr | Value] = []
        for node, value in items:
            new = spelling.new(value.text)
            if spelling.is_neutral(value.text) or new.startswith(tuple(new_ones)):
                continue
            if spelling.is_old(self._script.text.written(node)) and _is_pure(node):
                additions.append(node)
            elif UNKNOWN not in value.text:
                additions.append(value._replace(text=new))
            else:
                return None
            new_ones.add(new)
        tells_the_spellings_apart = any(spelling.is_new(text) or not spelling.is_neutral(text) for text in texts)
        return additions if tells_the_spellings_apart else None

    def _siblings(self, test: ast.expr) -> set[str]:
        """The strings that the other operands of an enclosing `or` test for, or of an `and` of negations."""
        negated = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotIn)
        parent = self._parents[test]
        while isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not):
            negated = not negated
            parent = self._parents[parent]
        if not isinstance(parent, ast.BoolOp) or isinstance(parent.op, ast.And) != negated:
            return set()
        if parent not in self._tested_together:
            self._tested_together[parent] = self._tested_by(parent)
        return self._tested_together[parent]

    def _tested_by(self, tests: ast.BoolOp) -> set[str]:
        texts = set()
        for operand in tests.values:
            needle = _needle(operand.operand if isinstance(operand, ast.UnaryOp) else operand)
            if needle is None:
                continue
            items, _ = self._constants.alternatives(needle)
            for _, value in items:
                texts.add(value.text)
        return texts

    def _alternatives(self, node: ast.expr, needle: ast.expr, siblings: set[str]) -> None:
        items, many = self._constants.alternatives(node)
        additions = self._missing(items, siblings)
        if additions is not None:
            self._result.accepting.add(needle)
        if additions:
            self._result.fixes.append(Fix("alternative", node, tuple(additions), many))

    def _any_test(self, node: ast.expr) -> None:
        """`any(line.startswith(prefix) for prefix in PREFIXES)`, and the same with `in`."""
        if not isinstance(node, ast.GeneratorExp | ast.ListComp) or len(node.generators) != 1:
            return
        loop = node.generators[0]
        needle = _needle(node.elt)
        if needle and name_of(needle) == name_of(loop.target) and self._constants.alternatives(loop.iter)[1]:
            self._alternatives(loop.iter, needle, set())

    def _containment(self, test: ast.Compare) -> None:
        value = self._constants.string(test.left)
        additions = self._missing([(test.left, value)], self._siblings(test))
        if additions is None or (additions and not _is_pure(test.comparators[0])):
            return
        self._result.accepting.add(test.left)
        if additions:
            self._result.fixes.append(Fix("either", test, tuple(additions)))

    def _pattern(self, node: ast.expr) -> None:
        spelling = self._spelling
        value = self._constants.string(node)
        if spelling.is_new(value.text):
            self._result.patched += 1
            if spelling.has_optional_class(value.text):
                self._result.accepting.add(node)
            return
        if not spelling.is_old_pattern(value.text) or _LOOKS_BEHIND.search(value.text):
            return
        for part in value.parts:
            parent = self._parents[part]
            literal = parent if isinstance(parent, ast.JoinedStr) else part
            if not isinstance(part, ast.Constant) or not spelling.is_old_pattern(self._script.text.written(literal)):
                continue
            self._result.accepting.add(node)
            if literal not in self._widened:
                self._widened.add(literal)
                self._result.fixes.append(Fix("pattern", literal))
