"""The places where a script looks for entries, declarations or tables, and whether ONNX Runtime's own has them too."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kregmod.engine.scripts.known import KnownScript
from kregmod_codemods.build_scripts.constants import name_of, text_of
from kregmod_codemods.build_scripts.matchers import Matchers
from kregmod_codemods.build_scripts.script import PythonScript
from kregmod_codemods.build_scripts.spelling import Spelling

_TELLS_PEOPLE = re.compile(r"print|debug|info|warn(ing)?|error|exit|add_argument|ArgumentParser|\w*(Error|Exception)")
_TESTS = ("comparison", "startswith()", "find()", "index()", "count()", "match()", "search()", "findall()", "compile()")
_WORD_THAT_MOVES = re.compile(r"\W*(?:class|struct|static|static_assert|constexpr|include)\b")
_MACRO_FIRST = re.compile(r"\w+_NAME\b")


def searches(script: PythonScript, spelling: Spelling) -> list[ast.expr]:
    """The strings that name entries, declarations or tables, other than prose and generated C++."""
    found = []
    for node, text in strings(script):
        is_generated = spelling.is_sample(text) and script.use_of(node) not in _TESTS
        if spelling.is_telling(text) and not is_generated:
            found.append(node)
    return found


def strings(script: PythonScript) -> Iterator[tuple[ast.expr, str]]:
    """The literals, without docstrings and messages."""
    for node in script.nodes:
        text = text_of(node)
        if text and isinstance(node, ast.expr) and not is_prose(script, node):
            yield node, text


def is_prose(script: PythonScript, node: ast.AST) -> bool:
    parent = script.parents[node]
    if isinstance(parent, ast.JoinedStr) or (isinstance(parent, ast.keyword) and parent.arg != "default"):
        return is_prose(script, parent)
    if isinstance(parent, ast.Call):
        return bool(_TELLS_PEOPLE.fullmatch(name_of(parent.func) or ""))
    return isinstance(parent, ast.Expr)


def parts_of(script: PythonScript, node: ast.AST) -> set[ast.AST]:
    """The nodes of an expression, and of the constants that it names."""
    found: set[ast.AST] = set()
    pending = [node]
    while pending:
        for part in ast.walk(pending.pop()):
            name = name_of(part)
            if part not in found and name in script.constants.values:
                pending.append(script.constants.values[name])
            found.add(part)
    return found


def uses_of_constants(script: PythonScript, literal: ast.expr) -> Iterator[ast.Name]:
    """Where the script reads a constant that is made of a literal, directly or through other constants."""
    pending = [literal]
    seen = set()
    while pending:
        statement = script.statement_of(pending.pop())
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement not in seen and _is_literal(statement.value):
            seen.add(statement)
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            readings = script.readings_of(target) if isinstance(target, ast.Name) else []
            pending += readings
            yield from readings


def _is_literal(node: ast.expr | None) -> bool:
    """A string, a collection of them or a compiled pattern, and not the result of a search."""
    if isinstance(node, ast.Call):
        return name_of(node.func) in ("compile", "tuple")
    return isinstance(node, ast.Constant | ast.JoinedStr | ast.BinOp | ast.Name | ast.Tuple | ast.List | ast.Set)


def added_search(script: PythonScript, known: KnownScript, matchers: Matchers, spelling: Spelling) -> ast.expr | None:
    """A way to look for entries that ONNX Runtime's version of the script does not have."""
    tests: dict[ast.stmt, set[ast.AST]] = {}
    for test in sorted(matchers.accepting, key=lambda test: test.lineno):
        tests.setdefault(script.statement_of(test), set()).update(parts_of(script, test))
    expected = set().union(*list(tests.values())[: known.entry_tests])

    for literal in searches(script, spelling):
        is_macro = _MACRO_FIRST.match(text_of(literal)) and script.use_of(literal) == known.macro_use
        for place in () if is_macro else (literal, *uses_of_constants(script, literal)):
            if place not in expected and not script.is_skipped(place):
                return place
    for literal, text in strings(script):
        if _WORD_THAT_MOVES.match(text) and script.use_of(literal) in _TESTS and not script.is_skipped(literal):
            return literal
    return None


def use_of_raw_lines(importer: PythonScript) -> ast.expr | None:
    """Where a user of the registration reader looks at the lines themselves, and not at what the reader found."""
    for node in importer.nodes:
        if isinstance(node, ast.FunctionDef) and node.name in ("process_registration", "process_other_line"):
            for lines in node.args.args[1:2]:
                for reading in importer.readings_of(lines):
                    if not importer.is_skipped(reading):
                        return reading
    return None
