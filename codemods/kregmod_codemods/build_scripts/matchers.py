"""Finds a script's tests for the start of an entry, and teaches them the new spelling. LibCST keeps the layout."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider, Scope, ScopeProvider

from kregmod.workspace.closure import closure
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
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._note_children(self.module)
        self.spelling = spelling
        self.fixes: dict[cst.CSTNode, cst.BaseExpression] = {}  # what replaces each node
        self.accepting: set[cst.CSTNode] = set()  # the needles and patterns that take both spellings once fixed
        skipped = skipped_lines(data)
        for user in self._users_of_entry_starts():
            if not skipped or self.positions[user].start.line not in skipped:
                self._read_use(user)

    @cached_property
    def positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        return self._wrapper.resolve(PositionProvider)

    @cached_property
    def _scopes(self) -> Mapping[cst.CSTNode, Scope | None]:
        return self._wrapper.resolve(ScopeProvider)

    def patched(self) -> bytes:
        touched: set[cst.CSTNode] = set()
        for node in self.fixes:
            while node in self.parents:
                touched.add(node := self.parents[node])
        return self.module.visit(_Replacing(self.fixes, touched)).bytes

    def readings(self, variable: cst.Name) -> list[cst.CSTNode]:
        scope = self._scopes.get(variable)
        return [access.node for binding in (scope[variable.value] if scope else ()) for access in binding.references]

    def value(self, node: cst.CSTNode) -> cst.CSTNode:
        """For a name that is bound once, what it is given; else the node itself."""
        if not isinstance(node, cst.Name):
            return node
        scope = self._scopes.get(node)
        bindings = list(scope[node.value]) if scope else []
        target = self.parents.get(getattr(bindings[0], "node", node)) if len(bindings) == 1 else None
        return cst.ensure_type(self.parents[target], cst.Assign).value if isinstance(target, cst.AssignTarget) else node

    def strings(self, node: cst.CSTNode) -> list[cst.SimpleString]:
        """Of a literal, a constant, or a tuple of those; empty for anything else."""
        node = self.value(node)
        items = [self.value(item.value) for item in node.elements] if isinstance(node, cst.Tuple) else [node]
        strings = [item for item in items if isinstance(item, cst.SimpleString)]
        return strings if len(strings) == len(items) else []

    def _users_of_entry_starts(self) -> list[cst.CSTNode]:
        """The nodes that a string with a `<` reaches, through tuples and variables."""
        starts: list[cst.CSTNode] = [
            node for node in self.parents if isinstance(node, cst.SimpleString) and "<" in node.value
        ]
        reached = closure(starts, self._next_users)
        return [node for node in self.parents if node in reached]

    def _next_users(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        match node:
            case cst.SimpleString() | cst.Name() | cst.BaseElement() | cst.Tuple() | cst.Arg():
                return [self.parents[node]]
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as variable)]):
                return self.readings(variable)
        return []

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

    def _note_children(self, node: cst.CSTNode) -> None:
        """LibCST's own walk copies every node, and takes five times as long."""
        for value in map(node.__getattribute__, node.__dataclass_fields__):
            for child in value if isinstance(value, tuple | list) else [value]:
                if hasattr(child, "deep_clone"):  # `isinstance` is slow for an abstract class
                    self.parents[child] = node
                    self._note_children(child)


class _Replacing(cst.CSTTransformer):
    def __init__(self, fixes: dict[cst.CSTNode, cst.BaseExpression], touched: set[cst.CSTNode]) -> None:
        self._fixes = fixes
        self._touched = touched

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self._touched

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        return self._fixes.get(original_node, updated_node)
