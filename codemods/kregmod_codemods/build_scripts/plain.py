"""Clears a plain script: one that picks the entries among a file's lines, and counts them or takes their arguments.

Any other use of the text of a file that may be C++ is a problem, and so is a search outside such a loop.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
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
