"""Reads a script with LibCST: teaches its tests for an entry the new spelling, and clears it if it is plain.

A plain script picks the entries among a file's lines, and counts them or takes their arguments.
Any other use of the text of a file that may be C++ is a problem, and so is a search outside such a loop.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import libcst as cst
from libcst import matchers as m
from libcst.metadata import Assignment, BaseAssignment, MetadataWrapper, PositionProvider, ScopeProvider

from kregmod.workspace.closure import closure
from kregmod.workspace.tree import CPP_FILES
from kregmod_codemods.build_scripts.text import Spelling, skipped_lines

_SEARCHES = ("compile", "match", "fullmatch", "search", "findall", "finditer")


def line_test(node: cst.CSTNode) -> tuple[cst.BaseExpression, cst.BaseExpression] | tuple[None, None]:
    """The needle and the line of `line.startswith(needle)` or `needle in line`."""
    match node:
        case (
            cst.Call(func=cst.Attribute(value=line, attr=cst.Name("startswith")), args=[cst.Arg(value=needle)])
            | cst.Comparison(left=needle, comparisons=[cst.ComparisonTarget(cst.In() | cst.NotIn(), line)])
        ):
            return needle, line
    return None, None


def is_not_in(test: cst.CSTNode) -> bool:
    return isinstance(test, cst.Comparison) and isinstance(test.comparisons[0].operator, cst.NotIn)


class PythonScript:
    """Raises `libcst.ParserSyntaxError`, or `ValueError` for a text that is not in its encoding."""

    def __init__(self, data: bytes, spelling: Spelling) -> None:
        self._wrapper = MetadataWrapper(cst.parse_module(data), unsafe_skip_copy=True)
        self.module = self._wrapper.module
        self.parents = {child: node for node, child in _edges(self.module)}
        self.spelling = spelling
        self.fixes: dict[cst.CSTNode, cst.BaseExpression] = {}  # what replaces each node
        self.accepting: set[cst.CSTNode] = set()  # the needles and patterns that take both spellings once fixed
        skipped = skipped_lines(data)
        for user in self._users_of_entry_starts():
            if not skipped or self.line_of(user) not in skipped:
                self._read_use(user)

    def line_of(self, node: cst.CSTNode) -> int:
        return self._wrapper.resolve(PositionProvider)[node].start.line

    def around(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """From the inside out."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _bindings(self, variable: cst.Name) -> list[BaseAssignment]:
        scope = self._wrapper.resolve(ScopeProvider).get(variable)
        return list(scope[variable.value]) if scope else []

    def patched(self) -> bytes:
        touched = {outer for node in self.fixes for outer in self.around(node)}
        return self.module.visit(_Replacing(self.fixes, touched)).bytes

    def readings(self, variable: cst.Name) -> list[cst.CSTNode]:
        return [access.node for binding in self._bindings(variable) for access in binding.references]

    def uses(self, value: cst.CSTNode) -> list[cst.CSTNode]:
        """For a value that is given to a variable, where that is read; else the value itself."""
        match self.parents[value]:
            case cst.Assign([cst.AssignTarget(cst.Name() as name)]) | cst.WithItem(_, cst.AsName(cst.Name() as name)):
                return self.readings(name)
        return [value]

    def value(self, node: cst.CSTNode) -> cst.CSTNode:
        """For a name that is bound once, what it is given; else the node itself."""
        match self._bindings(node) if isinstance(node, cst.Name) else ():
            case [Assignment(node=name)] if isinstance(self.parents[name], cst.AssignTarget):
                return cst.ensure_type(self.parents[self.parents[name]], cst.Assign).value
        return node

    def strings(self, node: cst.CSTNode) -> list[cst.SimpleString]:
        """Of a literal, a constant, or a tuple of those; empty for anything else."""
        node = self.value(node)
        items = [self.value(item.value) for item in node.elements] if isinstance(node, cst.Tuple) else [node]
        strings = [item for item in items if isinstance(item, cst.SimpleString)]
        return strings if len(strings) == len(items) else []

    def _users_of_entry_starts(self) -> set[cst.CSTNode]:
        """The nodes that a string with a `<` reaches, through tuples and variables."""

        def reached(node: cst.CSTNode) -> list[cst.CSTNode]:
            is_passed_on = isinstance(node, cst.SimpleString | cst.Name | cst.BaseElement | cst.Tuple | cst.Arg)
            return [self.parents[node], *self.uses(node)] if is_passed_on else []

        starts = [node for node in self.parents if isinstance(node, cst.SimpleString) and "<" in node.value]
        return closure(starts, reached)

    def _read_use(self, user: cst.CSTNode) -> None:
        match user:
            case cst.Call(func=cst.Attribute(cst.Name("re"), cst.Name(name)), args=[first, *_]) if name in _SEARCHES:
                self._read_pattern(first.value)
            case cst.Call() | cst.Comparison() if needle := line_test(user)[0]:
                self._read_test(user, needle)

    def _read_pattern(self, argument: cst.BaseExpression) -> None:
        spelling = self.spelling
        for pattern in self.strings(argument):
            if spelling.is_old_pattern(pattern.raw_value) and not spelling.is_new(pattern.raw_value):
                self.fixes[pattern] = cst.SimpleString(spelling.widened(pattern.value, raw="r" in pattern.prefix))
            if pattern in self.fixes or spelling.has_optional_class(pattern.raw_value):
                self.accepting.add(argument)

    def _read_test(self, test: cst.CSTNode, needle: cst.BaseExpression) -> None:
        strings, spelling = self.strings(needle), self.spelling
        tested = {string.raw_value for other in self._alternatives(test) for string in self.strings(other)}
        old = [string for string in strings if not spelling.is_neutral(string.raw_value)]
        missing = [string for string in old if not spelling.new(string.raw_value).startswith(tuple(tested - {""}))]
        additions = [cst.SimpleString(spelling.new(string.value)) for string in missing]
        if isinstance(test, cst.Comparison) and additions:
            if re.search(r"\(|:=", re.sub(r"\.[lr]?strip\(\)", "", self.module.code_for_node(test.comparisons[0]))):
                return  # the line would be computed twice
            operator = cst.And() if is_not_in(test) else cst.Or()
            other = test.with_changes(left=additions[0], lpar=(), rpar=())
            self.fixes[test] = cst.BooleanOperation(test, operator, other, [cst.LeftParen()], [cst.RightParen()])
        elif additions:
            self.fixes[needle] = self._with_more(needle, additions)
        if old or any(map(spelling.is_old, tested)):
            self.accepting.add(needle)

    def _alternatives(self, test: cst.CSTNode) -> list[cst.CSTNode]:
        """The needles of the test, and of those that `or` joins to it; or `and`, if they are `not in`."""
        operator = cst.And if is_not_in(test) else cst.Or
        while isinstance(getattr(self.parents[test], "operator", None), operator):
            test = self.parents[test]
        operands = [test]
        for operand in operands:
            if isinstance(operand, cst.BooleanOperation) and isinstance(operand.operator, operator):
                operands += [operand.left, operand.right]
        return [needle for needle, _ in map(line_test, operands) if needle]

    def _with_more(self, needle: cst.BaseExpression, additions: Sequence[cst.BaseExpression]) -> cst.Tuple:
        """Where elements have lines of their own, the new ones go first, so that each comment stays in its place."""
        if not isinstance(needle, cst.Tuple):
            first = cst.StarredElement(needle) if isinstance(self.value(needle), cst.Tuple) else cst.Element(needle)
            return cst.Tuple([first, *map(cst.Element, additions)])
        *others, last = needle.elements
        comma = needle.elements[0].comma
        if isinstance(comma, cst.Comma) and isinstance(comma.whitespace_after, cst.ParenthesizedWhitespace):
            line_break = comma.whitespace_after.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
            new_lines = [cst.Element(item, cst.Comma(whitespace_after=line_break)) for item in additions]
            return needle.with_changes(elements=[*new_lines, *needle.elements])
        last = last.with_changes(comma=cst.MaybeSentinel.DEFAULT)
        return needle.with_changes(elements=[*others, last, *map(cst.Element, additions)])


def _edges(node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    """Each node with each of its children. LibCST's own walk copies every node, and takes five times as long."""
    for field in fields(node):
        value = getattr(node, field.name)
        for child in value if isinstance(value, tuple | list) else [value]:
            if isinstance(child, cst.CSTNode):
                yield node, child
                yield from _edges(child)


class _Replacing(cst.CSTTransformer):
    def __init__(self, fixes: dict[cst.CSTNode, cst.BaseExpression], touched: set[cst.CSTNode]) -> None:
        self._fixes = fixes
        self._touched = touched

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self._touched

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        return self._fixes.get(original_node, updated_node)


def _called(names: str, *arguments: Any) -> m.Call:
    name = m.Name(m.MatchRegex(names))
    return m.Call(name | m.Attribute(attr=name), arguments)


def _text(pattern: str) -> m.SimpleString:
    return m.SimpleString(m.MatchRegex(f"[\"'](?:{pattern})[\"']"))


_ANY = m.ZeroOrMore()
_OPENS = _called("open|read_text|read_bytes|getsize|stat", _ANY)
_STRIPS = _called("[lr]?strip")
_KEEPS_THE_TEXT = _called("read|decode|close|readlines|splitlines", _ANY) | _called("split", m.Arg(_text(r"\\n")))
_SPLITS = _called("r?split|r?partition", m.Arg(_text(r"[(),] ?")), _ANY)
_NAME_TEST = m.Comparison(_text(r"\w*[A-Z]\w*"), [m.ComparisonTarget(m.In() | m.NotIn())])  # `class` is in lower case
_SKIPS_BLANKS = m.UnaryOperation(m.Not()) | _called("startswith", m.Arg(_text("//|#")))
_LATER_PART = re.compile(r".*\[[1-9]\d*(?::-?\d*)?\]", re.DOTALL)  # parts[3], parts[1:]
_OTHER_USE = "this does more with the text of a file than count entries or take their arguments"


class PlainCheck:
    def __init__(self, script: PythonScript) -> None:
        self._script = script
        self._parents = script.parents
        self._followed: set[cst.CSTNode] = set()
        self._accepted: set[cst.CSTNode] = set()  # the needles and patterns of plain loops
        self._picks_sentinels = False
        self.problems: dict[cst.CSTNode, str] = {}
        self.needs_unwrapped = False  # whether it would get other text from an entry that is wrapped
        for call in script.parents:
            if isinstance(call, cst.Call) and m.matches(call, _OPENS) and self._may_read_cpp(call):
                self._check_text(call)

    def cleared_strings(self) -> Counter[tuple[int, str]]:
        """The line and the text of each string that serves plain loops alone."""
        strings = [node for node in self._parents if isinstance(node, cst.SimpleString) and self._is_cleared(node)]
        return Counter((self._script.line_of(string), string.raw_value) for string in strings)

    def _is_cleared(self, node: cst.CSTNode) -> bool:
        return all(
            use in self._accepted
            or (isinstance(self._parents[use], cst.BaseElement | cst.Tuple) and self._is_cleared(self._parents[use]))
            for use in self._script.uses(node)
        )

    def _may_read_cpp(self, call: cst.CSTNode) -> bool:
        """Not if it opens a file for writing, or one whose name shows another kind."""
        words = m.findall(call, m.SimpleString() | m.Name())
        texts = [string.raw_value for word in words for string in self._script.strings(word)]
        is_another_kind = any(re.fullmatch(r"[wax][bt]?|.*\.\w+", text) for text in texts)
        return any(text.endswith(CPP_FILES) for text in texts) or not is_another_kind

    def _call_of(self, node: cst.CSTNode) -> cst.CSTNode:
        """The call that has the node as its object or argument; else the node's parent."""
        parent = self._parents[node]
        return self._parents[parent] if isinstance(parent, cst.Attribute | cst.Arg) else parent

    def _check_text(self, text: cst.CSTNode) -> None:
        """A file, its text or its lines."""
        if text in self._followed:
            return
        self._followed.add(text)
        for use in self._script.uses(text):
            match user := self._call_of(use):
                case cst.For(target=cst.Name() as line):
                    self._check_any_line(user.body.body, line.value)
                    if not all(map(self._is_in_a_loop, self._script.readings(line))):  # else it is the last line
                        self.problems[user] = _OTHER_USE
                case cst.CompFor(target=cst.Name() as line, inner_for_in=None):
                    self._check_comprehension(user, line.value)
                case cst.Call() if m.matches(user, _KEEPS_THE_TEXT):
                    self._check_text(user)
                case cst.Call(
                    func=cst.Attribute(cst.Name("re"), cst.Name("findall")), args=[cst.Arg(value=pattern), _]
                ):
                    self._check_findall(user, pattern)
                case cst.Expr():
                    pass
                case _:
                    self.problems[use] = _OTHER_USE

    def _is_in_a_loop(self, node: cst.CSTNode) -> bool:
        return any(isinstance(outer, cst.For | cst.BaseComp) for outer in self._script.around(node))

    def _check_findall(self, call: cst.Call, pattern: cst.CSTNode) -> None:
        """Its pattern must see no more than one entry."""
        text = self._script.strings(pattern)[0].evaluated_value if pattern in self._script.accepting else None
        if not isinstance(text, str) or not self._script.spelling.is_plain_pattern(text):
            self.problems[call] = _OTHER_USE
            return
        self._accepted.add(pattern)
        self.needs_unwrapped |= "[^" in text  # it would take line breaks and indentation too
        if not re.search(r"(?<!\\)\((?!\?:)", text):  # without a group, it finds the starts of entries
            self._check_only_counted(call, "len")

    def _check_only_counted(self, values: cst.CSTNode, functions: str) -> None:
        if not all(m.matches(self._call_of(use), _called(functions, _ANY)) for use in self._script.uses(values)):
            self.problems[values] = _OTHER_USE

    def _check_comprehension(self, clause: cst.CompFor, line: str) -> None:
        whole = self._parents[clause]
        conditions = [condition.test for condition in clause.ifs if not _is_line(condition.test, line)]
        result = whole.elt if isinstance(whole, cst.ListComp | cst.GeneratorExp) else whole
        if conditions and self._picks(conditions[0], line):
            if _is_line(result, line):
                self._check_only_counted(whole, "len")
            elif isinstance(whole, cst.BaseComp):
                self._check_entry([node for node in whole.children if node is not clause], line)
            else:
                self.problems[whole] = _OTHER_USE
            self._check_entry(conditions[1:], line)
        elif not conditions and _is_line(result, line):
            self._check_text(whole)
        elif not conditions and self._picks(result, line):
            self._check_only_counted(whole, "sum|any")
        else:
            self.problems[whole] = _OTHER_USE

    def _check_any_line(self, body: Sequence[cst.CSTNode], line: str) -> None:
        """Until a test has picked an entry, a statement may only strip the line or pass over it."""
        for index, statement in enumerate(body):
            match statement:
                case cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(target)], value)]):
                    if not (_is_line(target, line) and _is_line(value, line)):
                        self.problems[statement] = _OTHER_USE
                case cst.If(test, then, None) if self._continues(then) and _is_blank_or_comment(test, line):
                    pass
                case cst.If(test, then, None) if self._continues(then) and self._picks(test, line, negated=True):
                    self._check_entry(body[index + 1 :], line)
                    return
                case cst.If(test, then, cst.If() | None as other) if self._picks(test, line):
                    self._check_entry([then], line)
                    self._check_any_line([other] if other else [], line)
                case _:
                    self.problems[statement] = "this also acts on lines that are not entries"

    def _continues(self, block: cst.CSTNode) -> bool:
        return self._script.module.code_for_node(block).split() == ["continue"]

    def _check_entry(self, code: Iterable[cst.CSTNode], line: str) -> None:
        """Code that runs for entries alone may do anything, but it may see the line only through a split or a test."""
        for name in (name for node in code for name in m.findall(node, m.Name(line))):
            while m.matches(self._call_of(name), _STRIPS):
                name = self._call_of(name)
            call = self._call_of(name)
            if m.matches(call, _SPLITS) and isinstance(self._parents[name], cst.Attribute):
                self._check_parts(call)
            elif not m.matches(self._parents[call], _NAME_TEST) and not self._picks(call, line):
                self.problems[name] = _OTHER_USE

    def _check_parts(self, parts: cst.CSTNode) -> None:
        """`class` comes into the first one."""
        for use in self._script.uses(parts):
            taken = self._parents[use]
            code = self._script.module.code_for_node(taken) if isinstance(taken, cst.Subscript) else ""
            if code.endswith("[-1]") and not self._picks_sentinels:  # the sentinel has only one part
                self.needs_unwrapped = True
            elif not _LATER_PART.fullmatch(code):
                self.problems[use] = _OTHER_USE

    def _picks(self, test: cst.CSTNode, line: str, *, negated: bool = False) -> bool:
        """Whether a test holds for entries alone, in both spellings; if `negated`, whether it fails for them alone."""
        match test:
            case cst.UnaryOperation(cst.Not(), inner):
                return self._picks(inner, line, negated=not negated)
            case cst.BooleanOperation(left, operator, right) if self._picks(left, line, negated=negated):
                if isinstance(operator, cst.And) == negated:
                    return self._picks(right, line, negated=negated)
                self._check_entry([right], line)
                return True
        needle, searched = line_test(test)
        if not needle or needle not in self._script.accepting or not _is_line(searched, line):
            return False
        if is_not_in(test) != negated:
            return False
        self._accepted.add(needle)
        texts = [string.raw_value for string in self._script.strings(needle)]
        if isinstance(test, cst.Call) and texts[0].endswith("<"):
            self._picks_sentinels = True
            return len(texts) == 1
        return all(map(self._script.spelling.is_entry_start, texts))


def _is_line(node: cst.CSTNode | None, line: str) -> bool:
    """The loop's variable, perhaps stripped."""
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and m.matches(node, _STRIPS):
        return _is_line(node.func.value, line)
    return isinstance(node, cst.Name) and node.value == line


def _is_blank_or_comment(test: cst.CSTNode, line: str) -> bool:
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.Or):
        return _is_blank_or_comment(test.left, line) and _is_blank_or_comment(test.right, line)
    subject = test.expression if isinstance(test, cst.UnaryOperation) else line_test(test)[1]
    return _is_line(subject, line) and m.matches(test, _SKIPS_BLANKS)
