"""Finds a script's tests for the start of an entry, and teaches them the new spelling. LibCST keeps the layout."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst
from libcst import matchers as m
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider, ScopeProvider

from kregmod_codemods.build_scripts.spelling import Spelling
from kregmod_codemods.build_scripts.text import skipped_lines

_NEEDLE = m.SaveMatchedNode(m.DoNotCare(), "needle")
_LINE = m.SaveMatchedNode(m.DoNotCare(), "line")
STARTS_WITH = m.Call(m.Attribute(_LINE, m.Name("startswith")), [m.Arg(_NEEDLE)])
CONTAINS = m.Comparison(_NEEDLE, [m.ComparisonTarget(m.In() | m.NotIn(), _LINE)])
_SEARCH = m.Name(m.MatchRegex("compile|match|fullmatch|search|findall|finditer"))
_WITH_PATTERN = m.Call(m.Attribute(m.Name("re"), _SEARCH), [m.Arg(_NEEDLE), m.ZeroOrMore()])


class PythonScript:
    """Raises `libcst.ParserSyntaxError`, or `ValueError` for a text that is not in its encoding."""

    def __init__(self, data: bytes, spelling: Spelling) -> None:
        wrapper = MetadataWrapper(cst.parse_module(data), unsafe_skip_copy=True)
        self.module = wrapper.module
        self.parents = wrapper.resolve(ParentNodeProvider)
        self.positions = wrapper.resolve(PositionProvider)
        self._scopes = wrapper.resolve(ScopeProvider)
        self._skipped = skipped_lines(data)
        self.spelling = spelling
        self.fixes: dict[cst.CSTNode, cst.BaseExpression] = {}  # what replaces each node
        self.accepting: set[cst.CSTNode] = set()  # the needles and patterns that take both spellings once fixed
        for test in m.findall(self.module, STARTS_WITH | CONTAINS | _WITH_PATTERN):
            if not self.is_skipped(test):
                self._read_test(test)

    def patched(self) -> bytes:
        return cst.ensure_type(self.module.visit(_Replacing(self.fixes)), cst.Module).bytes

    def is_skipped(self, node: cst.CSTNode) -> bool:
        return self.positions[node].start.line in self._skipped

    def readings(self, variable: cst.Name) -> list[cst.CSTNode]:
        scope = self._scopes.get(variable)
        return [access.node for binding in (scope[variable.value] if scope else ()) for access in binding.references]

    def value(self, node: cst.CSTNode) -> cst.CSTNode:
        """For a name that is bound once, what it is given; else the node itself."""
        scope = self._scopes.get(node)
        bindings = list(scope[node.value]) if scope and isinstance(node, cst.Name) else []
        target = self.parents.get(getattr(bindings[0], "node", node)) if len(bindings) == 1 else None
        return cst.ensure_type(self.parents[target], cst.Assign).value if isinstance(target, cst.AssignTarget) else node

    def strings(self, node: cst.CSTNode) -> list[cst.SimpleString]:
        """Of a literal, a constant, or a tuple of those; empty for anything else."""
        node = self.value(node)
        items = [self.value(item.value) for item in node.elements] if isinstance(node, cst.Tuple) else [node]
        strings = [item for item in items if isinstance(item, cst.SimpleString)]
        return strings if len(strings) == len(items) else []

    def _read_test(self, test: cst.CSTNode) -> None:
        needle = part(test, STARTS_WITH | CONTAINS | _WITH_PATTERN, "needle")
        assert isinstance(needle, cst.BaseExpression)
        strings, spelling = self.strings(needle), self.spelling
        if m.matches(test, _WITH_PATTERN):
            for pattern in strings:
                if spelling.is_old_pattern(pattern.raw_value) and not spelling.is_new(pattern.raw_value):
                    self.fixes[pattern] = cst.SimpleString(spelling.widened(pattern.value, raw="r" in pattern.prefix))
                if pattern in self.fixes or spelling.has_optional_class(pattern.raw_value):
                    self.accepting.add(needle)
            return
        tested = {string.raw_value for other in self._alternatives(test) for string in self.strings(other)}
        old = [string for string in strings if not spelling.is_neutral(string.raw_value)]
        missing = [string for string in old if not spelling.new(string.raw_value).startswith(tuple(tested - {""}))]
        additions = [cst.SimpleString(spelling.new(string.value)) for string in missing]
        if isinstance(test, cst.Comparison) and additions:
            if m.findall(test, m.Call(func=~m.Attribute(attr=m.Name(m.MatchRegex("[lr]?strip")))) | m.NamedExpr()):
                return  # the line would be computed twice
            operator = cst.Or() if m.matches(test.comparisons[0].operator, m.In()) else cst.And()
            other = test.with_changes(left=additions[0], lpar=(), rpar=())
            self.fixes[test] = cst.BooleanOperation(test, operator, other, [cst.LeftParen()], [cst.RightParen()])
        elif additions:
            self.fixes[needle] = self._with_more(needle, additions)
        if old or any(map(spelling.is_old, tested)):
            self.accepting.add(needle)

    def _alternatives(self, test: cst.CSTNode) -> list[cst.CSTNode]:
        """The needles of the test, and of those that `or` joins to it; or `and`, if they are `not in`."""
        is_negated = m.matches(test, m.Comparison(comparisons=[m.ComparisonTarget(m.NotIn())]))
        joined = m.BooleanOperation(operator=m.And() if is_negated else m.Or())
        while m.matches(self.parents[test], joined):
            test = self.parents[test]
        operands = [test]
        for operand in operands:
            if isinstance(operand, cst.BooleanOperation) and m.matches(operand, joined):
                operands += [operand.left, operand.right]
        return [needle for operand in operands if (needle := part(operand, STARTS_WITH | CONTAINS, "needle"))]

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


def part(node: cst.CSTNode | None, matcher: m.BaseMatcherNode, name: str) -> cst.CSTNode | None:
    """What a matcher saves under a name; None if it does not match."""
    found = (m.extract(node, matcher) or {}).get(name) if node else None
    return found if isinstance(found, cst.CSTNode) else None


class _Replacing(cst.CSTTransformer):
    def __init__(self, fixes: dict[cst.CSTNode, cst.BaseExpression]) -> None:
        self._fixes = fixes

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        return self._fixes.get(original_node, updated_node)
