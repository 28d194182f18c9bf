"""Finds where a script recognises the old spelling. It uses `ast`, which loads far faster than LibCST."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import decode_source
from typing import Literal, NamedTuple

from kregmod.config import Config
from kregmod.cpp.source import SKIP
from kregmod_codemods.build_scripts.constants import UNKNOWN, Constants, Value, name_of
from kregmod_codemods.build_scripts.spelling import Spelling, macro_heads
from kregmod_codemods.build_scripts.surroundings import CUTTING, hazards

_LOOKS_BEHIND = re.compile(r"\(\?<[=!][^)]*<")  # that needs a fixed width, and leaves `class` in the match
_MATCHING = frozenset({"compile", "match", "fullmatch", "search", "findall", "finditer"})
_OUTPUT = frozenset(
    {"print", "write", "write_text", "write_bytes", "debug", "info", "warning", "error", "critical", "exception"}
    | {"ArgumentParser", "add_argument", "add_parser"}
)
_SEARCHING = CUTTING | {"replace", "count", "sub", "subn", "escape", "endswith", "removeprefix"}
_WHOLE_ENTRY = re.compile(r"\)>,?\s*\Z")
_PURE_METHODS = frozenset({"strip", "lstrip", "rstrip", "replace", "decode", "expandtabs"})


class Fix(NamedTuple):
    """`alternative` adds to a string or collection, `either` doubles an `in` test, `pattern` widens a regex."""

    kind: Literal["alternative", "either", "pattern"]
    node: ast.expr
    additions: tuple[ast.expr | Value, ...] = ()  # an expression to copy in the new spelling, or a new literal
    collection: bool = False


@dataclass
class Analysis:
    fixes: list[Fix] = field(default_factory=list)
    patched: int = 0
    problems: list[tuple[tuple[int, int], str]] = field(default_factory=list)
    exported: dict[str, tuple[int, int]] = field(default_factory=dict)


def analyse(data: bytes, config: Config) -> Analysis:
    return _analysed(data, config.entry_template, tuple(macro_heads(config)))


@lru_cache(maxsize=8)  # a script is inspected, and then patched
def _analysed(data: bytes, template: str, heads: tuple[str, ...]) -> Analysis:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the script's own invalid escapes are not ours to report
        module = ast.parse(data)
    marks = [
        (number, line, SKIP.search(line)) for number, line in enumerate(data.splitlines(), 1) if b"kregmod:" in line
    ]
    first_code = next((node.lineno for node in module.body if not isinstance(node, ast.Expr)), 1)
    if any(mark and (mark[1] or number < first_code) for number, _, mark in marks):
        return Analysis()
    skipped = {number + line.lstrip().startswith(b"#") for number, line, mark in marks if mark}
    return _Analyser(module, decode_source(data), Spelling(template, heads), skipped).run()


def _position(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset + 1


def _is_pure(node: ast.AST) -> bool:
    return not any(
        isinstance(inner, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)
        or (isinstance(inner, ast.Call) and name_of(inner.func) not in _PURE_METHODS)
        for inner in ast.walk(node)
    )


class _Analyser:
    def __init__(self, module: ast.Module, text: str, spelling: Spelling, skipped: set[int]) -> None:
        self._text = text
        self._spelling = spelling
        self._skipped = skipped
        self._parents: dict[ast.AST, ast.AST] = {}
        self._nodes: list[ast.AST] = [module]
        for node in self._nodes:
            for child in ast.iter_child_nodes(node):
                self._parents[child] = node
                self._nodes.append(child)
        self._constants = Constants(self._nodes)
        self._understood: set[ast.AST] = set()
        self._patterns: set[ast.AST] = set()
        self._tests: set[ast.AST] = set()
        self._matchers: list[ast.expr] = []
        self._result = Analysis()

    def run(self) -> Analysis:
        for node in self._nodes:
            if isinstance(node, ast.Call) and node.args and not self._is_skipped(node):
                if name_of(node.func) == "startswith":
                    self._prefix_test(node)
                elif name_of(node.func) in _MATCHING:
                    self._pattern(node.args[0])
                elif name_of(node.func) == "any":
                    self._any_test(node.args[0])
            elif isinstance(node, ast.Compare) and len(node.ops) == 1 and not self._is_skipped(node):
                self._containment(node)
        self._report_the_rest()
        self._report_surroundings()
        return self._result

    def _is_skipped(self, node: ast.expr) -> bool:
        return bool(self._skipped) and not self._skipped.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))

    def _written(self, node: ast.expr) -> str:
        """Only what is spelled out in one piece can be respelled in place."""
        return ast.get_source_segment(self._text, node) or ""

    def _problem(self, node: ast.expr, cause: str) -> None:
        self._result.problems.append((_position(node), cause))

    def _missing(self, items: list[tuple[ast.expr, Value]], siblings: set[str]) -> list[ast.expr | Value] | None:
        """What a test for these strings lacks; None if that cannot be written."""
        spelling = self._spelling
        have = siblings | {value.text for _, value in items}
        additions: list[ast.expr | Value] = []
        for node, value in items:
            if spelling.is_new(value.text):
                self._result.patched += 1
            if not spelling.is_old(value.text):
                continue
            new = spelling.new(value.text)
            if not spelling.is_neutral(value.text) and not any(
                spelling.is_new(text) and new.startswith(text) for text in have
            ):
                if spelling.is_old(self._written(node)) and _is_pure(node):
                    additions.append(node)
                elif UNKNOWN not in value.text:
                    additions.append(value._replace(text=new))
                else:
                    return None
                have.add(new)
            self._understood.update(value.parts)
            self._tests.update(value.parts)
            self._matchers.append(node)
        return additions

    def _siblings(self, test: ast.expr) -> set[str]:
        """The strings that the other operands of an enclosing `or` test for, or of an `and` of negations."""
        negated = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotIn)
        while isinstance(parent := self._parents[test], ast.UnaryOp) and isinstance(parent.op, ast.Not):
            test, negated = parent, not negated
        if not (isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.And) == negated):
            return set()
        others = [item.operand if isinstance(item, ast.UnaryOp) else item for item in parent.values]
        tested = [item.left for item in others if isinstance(item, ast.Compare)]
        tested += [item.args[0] for item in others if isinstance(item, ast.Call) and item.args]
        return {value.text for node in tested for _, value in self._constants.alternatives(node)[0]}

    def _alternatives(self, node: ast.expr, siblings: set[str]) -> None:
        items, many = self._constants.alternatives(node)
        if additions := self._missing(items, siblings):
            self._result.fixes.append(Fix("alternative", node, tuple(additions), many))

    def _prefix_test(self, call: ast.Call) -> None:
        self._alternatives(call.args[0], self._siblings(call))

    def _any_test(self, node: ast.expr) -> None:
        """`any(line.startswith(prefix) for prefix in PREFIXES)`, and the same with `in`."""
        if isinstance(node, ast.GeneratorExp | ast.ListComp) and len(node.generators) == 1:
            loop, test = node.generators[0], node.elt
            tested = None
            if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
                tested = test.left
            elif isinstance(test, ast.Call) and name_of(test.func) == "startswith" and test.args:
                tested = test.args[0]
            if tested and name_of(tested) == name_of(loop.target) and self._constants.alternatives(loop.iter)[1]:
                self._alternatives(loop.iter, set())

    def _containment(self, test: ast.Compare) -> None:
        if not isinstance(test.ops[0], ast.In | ast.NotIn):
            return
        value = self._constants.string(test.left)
        if not _is_pure(test.comparators[0]) and not self._spelling.is_neutral(value.text):
            return
        if additions := self._missing([(test.left, value)], self._siblings(test)):
            self._result.fixes.append(Fix("either", test, tuple(additions)))

    def _pattern(self, node: ast.expr) -> None:
        spelling = self._spelling
        value = self._constants.string(node)
        text = value.text
        if spelling.is_new(text) or spelling.is_old_pattern(text):
            self._matchers.append(node)
        if spelling.is_new(text):
            self._result.patched += 1
            self._understood.update(value.parts)
            return
        if spelling.is_obscure_pattern(text) or not spelling.is_old_pattern(text):
            return
        literals = [part for part in value.parts if isinstance(part, ast.Constant)]
        wholes = [parent if isinstance(parent := self._parents[part], ast.JoinedStr) else part for part in literals]
        old = [whole for whole in dict.fromkeys(wholes) if spelling.is_old_pattern(self._written(whole))]
        if not old or _LOOKS_BEHIND.search(text):
            old = []
            self._problem(node, "this regular expression cannot take an optional `class`")
        self._understood.update(value.parts)
        for literal in old:
            if literal not in self._patterns:
                self._patterns.add(literal)
                self._patterns.update(ast.iter_child_nodes(literal))
                self._result.fixes.append(Fix("pattern", literal))

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _report_surroundings(self) -> None:
        for fix in list(self._result.fixes):
            if any(isinstance(outer, ast.FormattedValue) for outer in self._ancestors(fix.node)):
                self._result.fixes.remove(fix)  # before Python 3.12, `ast` does not know where it is
                self._problem(fix.node, "this matcher is inside an f-string")
        functions = ast.FunctionDef | ast.AsyncFunctionDef | ast.Module
        for matcher in dict.fromkeys(self._matchers):
            around = [matcher, *self._ancestors(matcher)]
            test = [node for node in around if isinstance(node, ast.expr)][-1]
            scope = next(node for node in around if isinstance(node, functions))
            for node, cause in hazards(scope, test, self._spelling.template):
                if not self._is_skipped(node):
                    self._problem(node, cause)

    def _report_the_rest(self) -> None:
        spelling, constants = self._spelling, self._constants
        defining = {inner: name for name, value in constants.values.items() for inner in self._string_parts(value)}
        for literal in self._patterns & self._tests:
            assert isinstance(literal, ast.expr)
            self._problem(literal, "this string is used both as a regular expression and as plain text")
        settled: set[ast.AST] = set()
        for node in self._nodes:
            if not isinstance(node, ast.Constant | ast.Name | ast.Attribute | ast.BinOp | ast.JoinedStr):
                continue
            if isinstance(getattr(node, "ctx", None), ast.Store) or self._parents[node] in settled:
                settled.add(node)
                continue
            if isinstance(node, ast.Name | ast.Attribute) and name_of(node) not in constants.values:
                continue
            values = [value for _, value in constants.alternatives(node)[0] if spelling.matters(value.text)]
            if not values or self._is_skipped(node):
                continue
            if node in defining:
                in_module = isinstance(self._statement_parent(node), ast.Module | ast.ClassDef)
                if in_module and self._patterns.isdisjoint(values[0].parts):
                    self._result.exported.setdefault(defining[node], _position(node))
            elif self._is_sample(node, values):
                settled.add(node)
            elif not all(self._understood.issuperset(value.parts) for value in values) and not self._is_output(node):
                settled.add(node)
                if spelling.is_declaration(values[0].text):
                    self._problem(node, "this looks for forward declarations, which the migration removes")
                else:
                    self._problem(node, "the old spelling is used here other than in `startswith`, `in` or a search")

    def _string_parts(self, node: ast.expr) -> list[ast.AST]:
        """The expression, and the parts that only build it."""
        parts: list[ast.AST] = [node]
        for part in parts:
            builds = ast.Tuple | ast.List | ast.Set | ast.Starred | ast.JoinedStr | ast.FormattedValue
            if isinstance(part, builds) or (isinstance(part, ast.BinOp) and isinstance(part.op, ast.Add)):
                parts += ast.iter_child_nodes(part)
        return parts

    def _statement_parent(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
        return self._parents[node]

    def _is_sample(self, node: ast.AST, values: list[Value]) -> bool:
        """A whole entry is C++ that the script generates or tests with, unless the script searches for it."""
        parent = self._parents[node]
        searched = isinstance(parent, ast.Compare) or (
            isinstance(parent, ast.Call) and name_of(parent.func) in _SEARCHING | _MATCHING
        )
        return not searched and all(_WHOLE_ENTRY.search(value.text) and "\\" not in value.text for value in values)

    def _is_output(self, node: ast.AST) -> bool:
        """Whether the string is a docstring, or only goes into a message or a generated file."""
        while isinstance(parent := self._parents[node], ast.JoinedStr | ast.FormattedValue | ast.BinOp | ast.keyword):
            node = parent
        if isinstance(parent, ast.Attribute) and parent.attr == "format":
            return self._is_output(self._parents[parent])
        if isinstance(parent, ast.Call):
            return name_of(parent.func) in _OUTPUT or isinstance(self._parents[parent], ast.Raise)
        return isinstance(parent, ast.Expr) or (isinstance(parent, ast.Assert) and parent.msg is node)
