"""Clears a plain script: one that loops over a file's lines, and counts the entries or takes their arguments.

The check follows each file that the script opens, from the call that opens it. It knows a few steps, each by its
syntax. Any other use of the text is a problem, and so is a search that none of these steps accounts for.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.build_scripts.constants import UNKNOWN, name_of, text_of
from kregmod_codemods.build_scripts.matchers import Matchers
from kregmod_codemods.build_scripts.paths import Paths
from kregmod_codemods.build_scripts.script import COMPREHENSIONS, PythonScript
from kregmod_codemods.build_scripts.searches import parts_of, searches, uses_of_constants
from kregmod_codemods.build_scripts.spelling import Spelling

Kind = Literal["file", "text", "lines", "entries", "parts", "match", "matches"]

_OPENERS: dict[str | None, Kind] = {
    "open": "file",
    "read_text": "text",
    "read_bytes": "text",
    "getsize": "text",
    "stat": "text",
}
_METHODS: dict[tuple[Kind, str | None], Kind] = {
    ("file", "read"): "text",
    ("file", "readlines"): "lines",
    ("text", "decode"): "text",
    ("text", "splitlines"): "lines",
}
_STRIPPING = ("strip", "lstrip", "rstrip")
_SPLITTING = ("split", "rsplit", "partition", "rpartition")
_SEPARATORS = ("(", ")", ",", ", ")
_OTHER_USE = "this does more with the text of a file than count entries or take their arguments"


@dataclass
class _Loop:
    lines: set[str]  # the variables that hold the line
    matches: set[str] = field(default_factory=set)  # those that hold its match with a pattern for entries


class PlainCheck:
    def __init__(self, script: PythonScript, matchers: Matchers, spelling: Spelling) -> None:
        self._script = script
        self._matchers = matchers
        self._spelling = spelling
        self._followed: set[tuple[ast.AST, Kind]] = set()
        self._cleared: set[ast.AST] = set()
        self._picks_sentinels = False
        self.problems: dict[ast.AST, str] = {}
        self.needs_unwrapped = False  # whether it would get other text from an entry that is wrapped

        paths = Paths(script)
        for node in script.nodes:
            if isinstance(node, ast.Call) and name_of(node.func) in _OPENERS and _may_read_cpp(node, paths):
                self._follow(node, _OPENERS[name_of(node.func)])
        for literal in searches(script, spelling):
            uses: list[ast.expr] = list(uses_of_constants(script, literal))
            for place in uses or [literal]:
                if place not in self._cleared and not script.is_skipped(literal):
                    self._report(place, "this looks for entries, declarations or tables outside a plain loop")

    def _report(self, node: ast.AST, cause: str = _OTHER_USE) -> None:
        if not self._script.is_skipped(node):
            self.problems.setdefault(node, cause)

    def _follow(self, node: ast.expr, kind: Kind) -> None:
        if (node, kind) in self._followed:
            return
        self._followed.add((node, kind))
        match self._script.parents[node]:
            case (
                ast.Assign(targets=[ast.Name() as variable])
                | ast.AnnAssign(target=ast.Name() as variable)
                | ast.withitem(optional_vars=ast.Name() as variable)
            ):
                self._follow_variable(variable, kind)
            case ast.For(iter=source) | ast.comprehension(iter=source) as loop if source is node:
                self._loop(loop, kind)
            case _ if not self._takes_step(node, kind):
                self._report(node)

    def _follow_variable(self, variable: ast.Name, kind: Kind) -> None:
        for reading in self._script.readings_of(variable):
            self._follow(reading, kind)

    def _takes_step(self, node: ast.expr, kind: Kind) -> bool:
        """Whether what is done with a value is one of the known steps."""
        if kind == "parts":
            return self._takes_an_argument(node)
        if kind == "match":
            return self._tests_or_takes_a_group(node)
        if kind in ("entries", "matches"):
            return self._script.use_of(node) == "len()"
        call = self._script.method_called_on(node)
        if call is None:
            return kind == "text" and self._searches_text(self._script.parents[node])
        method = name_of(call.func)
        if (kind, method) in _METHODS:
            self._follow(call, _METHODS[kind, method])
        elif (kind, method) == ("text", "split") and list(map(text_of, call.args)) == ["\n"]:
            self._follow(call, "lines")
        else:
            return method == "close"
        return True

    def _takes_an_argument(self, parts: ast.expr) -> bool:
        """The first part holds the place of `class`. From the end, it is reached only in a wrapped entry."""
        match self._script.parents[parts]:
            case ast.Subscript(slice=ast.Constant(int(index)) | ast.Slice(lower=ast.Constant(int(index)), step=None)):
                return index > 0
            case ast.Subscript(slice=ast.UnaryOp(ast.USub(), ast.Constant(int(index)))):
                self.needs_unwrapped = True
                is_at_commas = isinstance(parts, ast.Call) and "," in text_of(parts.args[0])
                return 0 < index <= (2 if is_at_commas else 1) and not self._picks_sentinels
        return False

    def _tests_or_takes_a_group(self, match: ast.expr) -> bool:
        call = self._script.method_called_on(match)
        parent = self._script.parents[match]
        if call and name_of(call.func) in ("groups", "groupdict"):
            return True
        if call and name_of(call.func) == "group":
            return bool(call.args) and all(map(_is_group, call.args))
        if isinstance(parent, ast.Subscript):
            return _is_group(parent.slice)
        if isinstance(parent, ast.BoolOp):
            return self._tests_or_takes_a_group(parent)
        return isinstance(parent, ast.If | ast.UnaryOp | ast.Compare | ast.comprehension)

    def _searches_text(self, call: ast.AST) -> bool:
        if not isinstance(call, ast.Call) or name_of(call.func) not in ("findall", "finditer"):
            return False
        pattern = self._entry_pattern(call)
        if pattern is None:
            return False
        self.needs_unwrapped |= "[^" in pattern  # it would take line breaks and indentation too
        if name_of(call.func) == "finditer":
            self._follow(call, "matches")
        elif not re.search(r"(?<!\\)\((?!\?:)", pattern):  # without a group, it finds the starts of entries
            self._follow(call, "entries")
        return True

    def _loop(self, loop: ast.For | ast.comprehension, kind: Kind) -> None:
        if not isinstance(loop.target, ast.Name) or kind in ("text", "parts", "match"):
            self._report(loop.iter)
        elif kind == "matches":
            self._follow_variable(loop.target, "match")
        elif isinstance(loop, ast.comprehension):
            self._comprehension(loop, _Loop({loop.target.id}), is_picked=kind == "entries")
        else:
            state = _Loop({loop.target.id})
            if kind == "entries":
                self._check_entry(loop.body, state)
            else:
                self._check_any_line(loop.body, state)
            self._check_after(loop, state)

    def _check_any_line(self, body: Sequence[ast.stmt], loop: _Loop) -> None:
        """Until a test has picked an entry, a statement may only strip the line, match it or pass over it."""
        for index, statement in enumerate(body):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if _is_line(value, loop):
                    loop.lines.add(name)
                case ast.Assign(targets=[ast.Name() as variable], value=value) if self._matches_entries(value, loop):
                    loop.matches.add(variable.id)
                    self._follow_variable(variable, "match")
                case ast.If(test=test, body=[ast.Continue()], orelse=[]) if _is_blank_or_comment(test, loop):
                    pass
                case ast.If(test=test, body=[ast.Continue()], orelse=[]) if self._picks(test, loop, negated=True):
                    self._check_entry(body[index + 1 :], loop)
                    return
                case ast.If(test=test) if self._picks(test, loop):
                    self._check_entry(statement.body, loop)
                    self._check_any_line(statement.orelse, loop)
                case _:
                    self._report(statement, "this also acts on lines that are not entries")

    def _check_after(self, statement: ast.For, loop: _Loop) -> None:
        """After the loop, its variables hold the file's last line."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in loop.lines:
                for reading in self._script.readings_of(node):
                    if not any(isinstance(outer, ast.For) for outer in self._script.ancestors(reading)):
                        self._report(reading)

    def _comprehension(self, clause: ast.comprehension, loop: _Loop, *, is_picked: bool) -> None:
        whole = self._script.parents[clause]
        assert isinstance(whole, COMPREHENSIONS)
        for test in clause.ifs:
            if is_picked:
                self._check_entry([test], loop)
            elif self._picks(test, loop):
                is_picked = True
            elif not _is_line(test, loop):
                self._report(test)

        later = whole.generators[whole.generators.index(clause) + 1 :]
        results = [whole.key, whole.value] if isinstance(whole, ast.DictComp) else [whole.elt]
        is_list = isinstance(whole, ast.ListComp | ast.GeneratorExp) and not later
        if is_list and _is_line(results[0], loop):
            self._follow(whole, "entries" if is_picked else "lines")
        elif is_picked:
            self._check_entry([*later, *results], loop)
        elif not (is_list and self._script.use_of(whole) in ("sum()", "any()") and self._picks(results[0], loop)):
            self._report(whole)

    def _check_entry(self, code: Iterable[ast.AST], loop: _Loop) -> None:
        """Code that runs for entries alone may do anything, but it may see the line only through a split."""
        for node in code:
            for inner in ast.walk(node):
                if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Load) and inner.id in loop.lines:
                    self._check_use_of_entry(inner, loop)

    def _check_use_of_entry(self, line: ast.expr, loop: _Loop) -> None:
        call = self._script.method_called_on(line)
        parent = self._script.parents[line]
        if call and _is_line(call, loop):
            self._check_use_of_entry(call, loop)
        elif call and name_of(call.func) in _SPLITTING and call.args and text_of(call.args[0]) in _SEPARATORS:
            self._follow(call, "parts")
        elif isinstance(parent, ast.Call) and self._matches_entries(parent, loop):
            self._follow(parent, "match")
        elif not (isinstance(parent, ast.Compare) and _looks_for_a_name(parent)):
            self._report(line)

    def _picks(self, test: ast.expr, loop: _Loop, *, negated: bool = False) -> bool:
        """Whether a test holds for entries alone, in both spellings; if `negated`, whether it fails for them alone."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner) | ast.Compare(inner, [ast.Is()], [ast.Constant(None)]):
                return self._picks(inner, loop, negated=not negated)
            case ast.Compare(inner, [ast.IsNot()], [ast.Constant(None)]):
                return self._picks(inner, loop, negated=negated)
            case ast.BoolOp(op=operator, values=values) if isinstance(operator, ast.And) == negated:
                return all(self._picks(value, loop, negated=negated) for value in values)
            case ast.BoolOp(values=[first, *others]) if self._picks(first, loop, negated=negated):
                self._check_entry(others, loop)
                return True
            case ast.Compare(needle, [ast.In() | ast.NotIn() as operator], [line]) if _is_line(line, loop):
                return isinstance(operator, ast.NotIn) == negated and self._is_entry_start(needle)
        return not negated and self._is_call_that_picks(test, loop)

    def _is_call_that_picks(self, test: ast.expr, loop: _Loop) -> bool:
        match test:
            case ast.Name(id=name):
                return name in loop.matches
            case ast.NamedExpr(target=variable, value=value) if self._matches_entries(value, loop):
                self._follow_variable(variable, "match")
                return True
            case ast.Call(ast.Attribute(line, "startswith"), [needle]) if _is_line(line, loop):
                if self._script.constants.string(needle).text == self._spelling.template + "<":
                    self._picks_sentinels = True
                    self._cleared |= parts_of(self._script, needle)
                    return True
                return self._is_entry_start(needle)
        return self._matches_entries(test, loop)

    def _is_entry_start(self, needle: ast.expr) -> bool:
        for _, value in self._script.constants.alternatives(needle)[0]:
            text = value.text
            if UNKNOWN in text or not text.startswith((self._spelling.template + "<", "<")):
                return False
            if not self._spelling.is_old(text) and not self._spelling.is_new(text):
                return False
        self._cleared |= parts_of(self._script, needle)
        return needle in self._matchers.accepting

    def _matches_entries(self, call: ast.expr, loop: _Loop) -> bool:
        if not isinstance(call, ast.Call) or name_of(call.func) not in ("match", "search") or not call.args:
            return False
        return _is_line(call.args[-1], loop) and self._entry_pattern(call) is not None

    def _entry_pattern(self, call: ast.Call) -> str | None:
        """The pattern of `re.search(pattern, text)` or `PATTERN.search(text)`, if it sees no more than an entry."""
        match call:
            case ast.Call(args=[pattern, _], keywords=[]):
                whole = pattern
            case ast.Call(func=ast.Attribute(value=whole), args=[_], keywords=[]):
                compiled = self._script.constants.values.get(name_of(whole) or "", whole)
                if not isinstance(compiled, ast.Call) or len(compiled.args) != 1 or compiled.keywords:
                    return None
                pattern = compiled.args[0]
            case _:
                return None
        text = self._script.constants.string(pattern).text
        if pattern not in self._matchers.accepting or not self._spelling.is_plain_pattern(text):
            return None
        self._cleared |= parts_of(self._script, whole)
        return text


def _may_read_cpp(call: ast.Call, paths: Paths) -> bool:
    """Not if it opens a file for writing, or one whose name shows another kind."""
    operands = [*call.args, *(keyword.value for keyword in call.keywords)]
    if isinstance(call.func, ast.Attribute):
        operands.append(call.func.value)
    for operand in operands:
        path = paths.of(operand).rstrip("/")
        if re.fullmatch(r"[wax][bt]?", path) or (re.search(r"\.\w+$", path) and not path.endswith(CPP_FILES)):
            return False
    return True


def _is_line(node: ast.expr, loop: _Loop) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(value=inner, attr=method), args=[]) if method in _STRIPPING:
            return _is_line(inner, loop)
    return isinstance(node, ast.Name) and node.id in loop.lines


def _is_blank_or_comment(test: ast.expr, loop: _Loop) -> bool:
    match test:
        case ast.BoolOp(op=ast.Or(), values=values):
            return all(_is_blank_or_comment(value, loop) for value in values)
        case ast.UnaryOp(op=ast.Not(), operand=line):
            return _is_line(line, loop)
        case ast.Call(func=ast.Attribute(value=line, attr="startswith"), args=[start]):
            return _is_line(line, loop) and text_of(start) in ("//", "#")
    return False


def _looks_for_a_name(test: ast.Compare) -> bool:
    """Such as `"TYPED" in line`. What a migration adds to an entry is in lower case."""
    word = text_of(test.left)
    return isinstance(test.ops[0], ast.In | ast.NotIn) and word.isidentifier() and not word.islower()


def _is_group(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and bool(node.value)
