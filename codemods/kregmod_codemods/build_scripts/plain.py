"""Clears a plain script: one that picks the entries among a file's lines, and counts them or takes their arguments.

Any other use of the text of a file that may be C++ is a problem, and so is a search outside such a loop.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst import matchers as m

from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.build_scripts.matchers import PythonScript, is_not_in, line_test


def _called(names: str, *arguments: Any) -> m.Call:
    name = m.Name(m.MatchRegex(names))
    return m.Call(name | m.Attribute(attr=name), arguments)


def _text(pattern: str) -> m.SimpleString:
    return m.SimpleString(m.MatchRegex(f"[\"'](?:{pattern})[\"']"))


_ANY = m.ZeroOrMore()
_OPENS = _called("open|read_text|read_bytes|getsize|stat", _ANY)
_STRIPS = _called("[lr]?strip")
_KEEPS_THE_TEXT = _called("read|decode|close", _ANY)
_GIVES_LINES = _called("readlines|splitlines") | _called("split", m.Arg(_text(r"\\n")))
_SPLITS = _called("r?split|r?partition", m.Arg(_text(r"[(),] ?")), _ANY)
_NOT_THE_FIRST = m.Integer(m.MatchRegex(r"[1-9]\d*"))
_LATER_PART = m.Subscript(slice=[m.SubscriptElement(m.Index(_NOT_THE_FIRST) | m.Slice(_NOT_THE_FIRST, step=None))])
_LAST_PART = m.Subscript(slice=[m.SubscriptElement(m.Index(m.UnaryOperation(m.Minus(), m.Integer("1"))))])
_NAME_TEST = m.Comparison(_text(r"\w*[A-Z]\w*"), [m.ComparisonTarget(m.In() | m.NotIn())])  # `class` is in lower case
_WHOLE_MATCH = _called("group", m.ZeroOrOne(m.Arg(m.Integer("0")))) | _called("start|end|span|expand", _ANY)
_SKIPS_BLANKS = m.UnaryOperation(m.Not()) | _called("startswith", m.Arg(_text("//|#")))
_CONTINUES = m.If(
    body=m.SimpleStatementSuite([m.Continue()]) | m.IndentedBlock([m.SimpleStatementLine([m.Continue()])]), orelse=None
)
_OTHER_USE = "this does more with the text of a file than count entries or take their arguments"


class PlainCheck:
    def __init__(self, script: PythonScript) -> None:
        self._script = script
        self._parents = script.parents
        self._followed: set[tuple[cst.CSTNode, str]] = set()
        self._accepted: set[cst.CSTNode] = set()  # the needles and patterns of plain loops
        self._picks_sentinels = False
        self.problems: dict[cst.CSTNode, str] = {}
        self.needs_unwrapped = False  # whether it would get other text from an entry that is wrapped
        for call in script.parents:
            if isinstance(call, cst.Call) and m.matches(call, _OPENS) and self._may_read_cpp(call):
                self._follow(call, "text")

    def cleared_strings(self) -> Counter[tuple[int, str]]:
        """The line and the text of each string that serves plain loops alone."""
        strings = [node for node in self._parents if isinstance(node, cst.SimpleString)]
        return Counter(
            (self._script.positions[item].start.line, item.raw_value) for item in filter(self._is_cleared, strings)
        )

    def _is_cleared(self, node: cst.CSTNode) -> bool:
        parent = self._parents[node]
        if node in self._accepted:
            return True
        if m.matches(parent, m.Element() | m.Tuple() | m.Arg() | _called("compile", _ANY)):
            return self._is_cleared(parent)
        variable = self._variable_for(node)
        return variable is not None and all(map(self._is_cleared, self._script.readings(variable)))

    def _may_read_cpp(self, call: cst.CSTNode) -> bool:
        """Not if it opens a file for writing, or one whose name shows another kind."""
        written = [text for node in m.findall(call, m.SimpleString() | m.Name()) for text in self._script.strings(node)]
        texts = [string.raw_value for string in written]
        return any(text.endswith(CPP_FILES) for text in texts) or not any(
            re.fullmatch(r"[wax][bt]?|.*\.\w+", text) for text in texts
        )

    def _variable_for(self, value: cst.CSTNode) -> cst.Name | None:
        match self._parents[value]:
            case (
                cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as variable)])
                | cst.WithItem(asname=cst.AsName(name=cst.Name() as variable))
                | cst.NamedExpr(target=cst.Name() as variable)
            ):
                return variable
        return None

    def _follow(self, node: cst.CSTNode, kind: str) -> None:
        """`kind` is `text` for a file or its text, or else `lines`, `entries`, `parts` or `match`."""
        if (node, kind) in self._followed:
            return
        self._followed.add((node, kind))
        parent = self._parents[node]
        call = self._parents[parent] if isinstance(parent, cst.Attribute | cst.Arg) else parent
        call = self._parents[call] if isinstance(call, cst.Arg) else call
        if variable := self._variable_for(node):
            for reading in self._script.readings(variable):
                self._follow(reading, kind)
        elif isinstance(parent, cst.For | cst.CompFor) and kind in ("text", "lines", "entries"):
            self._loop(parent, is_picked=kind == "entries")
        elif kind == "text" and m.matches(call, _KEEPS_THE_TEXT | _GIVES_LINES):
            self._follow(call, "text" if m.matches(call, _KEEPS_THE_TEXT) else "lines")
        elif not self._is_last_step(parent, call, kind):
            self.problems[node] = _OTHER_USE

    def _is_last_step(self, parent: cst.CSTNode, call: cst.CSTNode, kind: str) -> bool:
        if kind == "parts":
            is_last = m.matches(parent, _LAST_PART) and not self._picks_sentinels  # the sentinel has only one part
            self.needs_unwrapped |= is_last
            return is_last or m.matches(parent, _LATER_PART)
        if kind == "match":
            has_a_group = m.matches(call, _called("groups?|groupdict", _ANY)) and not m.matches(call, _WHOLE_MATCH)
            is_tested = m.matches(parent, m.If() | m.CompIf() | m.UnaryOperation() | m.Comparison())
            by_name = m.Subscript(slice=[m.SubscriptElement(m.Index(m.SimpleString()))])
            return has_a_group or is_tested or m.matches(parent, _LATER_PART | by_name)
        pattern = self._entry_pattern(call, "findall|finditer") if kind == "text" else None
        if pattern is None:
            return isinstance(parent, cst.Expr) or (kind == "entries" and m.matches(call, _called("len", _ANY)))
        self.needs_unwrapped |= "[^" in pattern  # it would take line breaks and indentation too
        loop = self._parents[call]
        if m.matches(call, _called("findall", _ANY)):
            if not re.search(r"(?<!\\)\((?!\?:)", pattern):  # without a group, it finds the starts of entries
                self._follow(call, "entries")
            return True
        target = loop.target if isinstance(loop, cst.For | cst.CompFor) else None
        for reading in self._script.readings(target) if isinstance(target, cst.Name) else ():
            self._follow(reading, "match")
        return isinstance(target, cst.Name)

    def _loop(self, loop: cst.For | cst.CompFor, *, is_picked: bool) -> None:
        if not isinstance(loop.target, cst.Name):
            self.problems[loop.iter] = _OTHER_USE
            return
        lines = {loop.target.value}  # the variables that hold the line
        if isinstance(loop, cst.CompFor):
            self._comprehension(loop, lines, is_picked=is_picked)
        elif is_picked:
            self._check_entry([loop.body], lines)
        else:
            self._check_any_line(loop.body.body, lines)
        for variable in m.findall(loop, m.Name(m.MatchIfTrue(lines.__contains__))):
            for reading in self._script.readings(cst.ensure_type(variable, cst.Name)):
                if not self._is_in_a_loop(reading):  # there it is the file's last line
                    self.problems[reading] = _OTHER_USE

    def _is_in_a_loop(self, node: cst.CSTNode) -> bool:
        return isinstance(node, cst.For | cst.BaseComp) or (
            node in self._parents and self._is_in_a_loop(self._parents[node])
        )

    def _comprehension(self, clause: cst.CompFor, lines: set[str], *, is_picked: bool) -> None:
        whole = self._parents[clause]
        for condition in clause.ifs:
            if is_picked:
                self._check_entry([condition], lines)
            elif not (is_picked := self._picks(condition.test, lines)) and not _is_line(condition.test, lines):
                self.problems[condition] = _OTHER_USE
        result = whole.elt if isinstance(whole, cst.ListComp | cst.GeneratorExp) and not clause.inner_for_in else None
        is_summed = m.matches(self._parents[self._parents[whole]], _called("sum|any", _ANY))
        if result and _is_line(result, lines):
            self._follow(whole, "entries" if is_picked else "lines")
        elif is_picked and isinstance(whole, cst.BaseComp):
            self._check_entry(
                [*(node for node in whole.children if node is not clause), *filter(None, [clause.inner_for_in])], lines
            )
        elif not (result and is_summed and self._picks(result, lines)):
            self.problems[whole] = _OTHER_USE

    def _check_any_line(self, body: Sequence[cst.CSTNode], lines: set[str]) -> None:
        """Until a test has picked an entry, a statement may only strip the line, match it or pass over it."""
        for index, statement in enumerate(body):
            match statement:
                case cst.SimpleStatementLine(body=[cst.Assign(value=value)]) if variable := self._variable_for(value):
                    if _is_line(value, lines):
                        lines.add(variable.value)
                    elif not self._picks(value, lines) or isinstance(value, cst.Name):
                        self.problems[statement] = _OTHER_USE
                case cst.If(test=test) if m.matches(statement, _CONTINUES) and _is_blank_or_comment(test, lines):
                    pass
                case cst.If(test=test) if m.matches(statement, _CONTINUES) and self._picks(test, lines, negated=True):
                    self._check_entry(body[index + 1 :], lines)
                    return
                case cst.If(test=test, orelse=cst.If() | None as other) if self._picks(test, lines):
                    self._check_entry([statement.body], lines)
                    self._check_any_line([other] if other else [], lines)
                case _:
                    self.problems[statement] = "this also acts on lines that are not entries"

    def _check_entry(self, code: Sequence[cst.CSTNode], lines: set[str]) -> None:
        """Code that runs for entries alone may do anything, but it may see the line only through a split or a match."""
        for line in (name for node in code for name in m.findall(node, m.Name(m.MatchIfTrue(lines.__contains__)))):
            call = self._parents[self._parents[line]]
            while m.matches(call, _STRIPS):
                line, call = call, self._parents[self._parents[call]]
            if m.matches(call, _SPLITS) and isinstance(self._parents[line], cst.Attribute):
                self._follow(call, "parts")
            elif not m.matches(call, _NAME_TEST) and not (isinstance(call, cst.Call) and self._picks(call, lines)):
                self.problems[line] = _OTHER_USE

    def _picks(self, test: cst.CSTNode, lines: set[str], *, negated: bool = False) -> bool:
        """Whether a test holds for entries alone, in both spellings; if `negated`, whether it fails for them alone."""
        match test:
            case cst.UnaryOperation(operator=cst.Not(), expression=inner):
                return self._picks(inner, lines, negated=not negated)
            case cst.Comparison(left=inner, comparisons=[cst.ComparisonTarget(cst.Is() | cst.IsNot() as operator)]):
                return self._picks(inner, lines, negated=negated != isinstance(operator, cst.Is))
            case cst.BooleanOperation(left=left, right=right) if self._picks(left, lines, negated=negated):
                if isinstance(test.operator, cst.And) == negated:
                    return self._picks(right, lines, negated=negated)
                self._check_entry([right], lines)
                return True
            case cst.Name() | cst.NamedExpr():
                value = test.value if isinstance(test, cst.NamedExpr) else self._script.value(test)
                return not negated and isinstance(value, cst.Call) and self._picks(value, lines)
            case cst.Call(args=[*_, cst.Arg(value=searched)]) if _is_line(searched, lines):
                self._follow(test, "match")
                return not negated and self._entry_pattern(test, "match|search") is not None
        needle, line = line_test(test)
        if (
            not needle
            or needle not in self._script.accepting
            or not line
            or not _is_line(line, lines)
            or is_not_in(test) != negated
        ):
            return False
        self._accepted.add(needle)
        if isinstance(test, cst.Call) and self._script.strings(needle)[0].raw_value.endswith("<"):
            self._picks_sentinels = True
            return len(self._script.strings(needle)) == 1
        return all(self._script.spelling.is_entry_start(item.raw_value) for item in self._script.strings(needle))

    def _entry_pattern(self, call: cst.CSTNode, functions: str) -> str | None:
        """The pattern of `re.search(pattern, text)` or `PATTERN.search(text)`, if it sees no more than an entry."""
        match call:
            case cst.Call(args=[cst.Arg(value=whole), _]):
                pattern: cst.CSTNode | None = whole
            case cst.Call(func=cst.Attribute(value=whole), args=[_]):
                compiled = self._script.value(whole)
                pattern = (
                    compiled.args[0].value
                    if isinstance(compiled, cst.Call) and m.matches(compiled, _called("compile", m.Arg()))
                    else None
                )
            case _:
                return None
        if not pattern or pattern not in self._script.accepting or not m.matches(call, _called(functions, _ANY)):
            return None
        text = self._script.strings(pattern)[0].evaluated_value
        self._accepted.add(whole)
        return text if isinstance(text, str) and self._script.spelling.is_plain_pattern(text) else None


def _is_line(node: cst.CSTNode, lines: set[str]) -> bool:
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and m.matches(node, _STRIPS):
        return _is_line(node.func.value, lines)
    return isinstance(node, cst.Name) and node.value in lines


def _is_blank_or_comment(test: cst.CSTNode, lines: set[str]) -> bool:
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.Or):
        return _is_blank_or_comment(test.left, lines) and _is_blank_or_comment(test.right, lines)
    line = test.expression if isinstance(test, cst.UnaryOperation) else line_test(test)[1]
    return line is not None and _is_line(line, lines) and m.matches(test, _SKIPS_BLANKS)
