"""Carries out the analysis's fixes with LibCST, which leaves every other byte as it was."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from kregmod.config import Config
from kregmod_codemods.build_scripts.analysis import Fix, analyse
from kregmod_codemods.build_scripts.constants import Value
from kregmod_codemods.build_scripts.spelling import Spelling

_Place = tuple[int, int, int, int]


def patch_script(data: bytes, config: Config) -> bytes:
    try:
        module = cst.parse_module(data)
    except cst.ParserSyntaxError as error:
        raise ValueError(f"LibCST cannot parse the script: {error.message}") from None
    if module.bytes != data:
        raise ValueError("LibCST would not write the script back as it is")
    return patch_module(module, config).bytes


def patch_module(module: cst.Module, config: Config) -> cst.Module:
    fixes = analyse(module.bytes, config).fixes
    lines = [line.encode() for line in module.code.replace("\r\n", "\n").replace("\r", "\n").split("\n")]
    return MetadataWrapper(module, unsafe_skip_copy=True).visit(_Patcher(fixes, lines, Spelling(config)))


class _Respell(cst.CSTTransformer):
    """Rewrites the source text of the string literals in an expression, so that their quoting stays."""

    def __init__(self, spelling: Spelling, *, pattern: bool) -> None:
        self._spelling = spelling
        self._pattern = pattern

    def _text(self, text: str, prefix: str) -> str:
        return self._spelling.widened(text, raw="r" in prefix) if self._pattern else self._spelling.new(text)

    def leave_SimpleString(self, original_node: cst.SimpleString, updated_node: cst.SimpleString) -> cst.SimpleString:
        return updated_node.with_changes(value=self._text(updated_node.value, updated_node.prefix))

    def leave_FormattedString(
        self, original_node: cst.FormattedString, updated_node: cst.FormattedString
    ) -> cst.FormattedString:
        parts = [
            part.with_changes(value=self._text(part.value, updated_node.prefix))
            if isinstance(part, cst.FormattedStringText)
            else part
            for part in updated_node.parts
        ]
        return updated_node.with_changes(parts=parts)


class _Patcher(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, fixes: Sequence[Fix], lines: list[bytes], spelling: Spelling) -> None:
        self._lines = lines
        self._spelling = spelling
        self._fixes = {self._place(fix.node): fix for fix in fixes}
        self._rows = {row for place in self._fixes for row in range(place[0], place[2] + 1)}
        self._seen: dict[_Place, cst.BaseExpression] = {}

    def _place(self, node: ast.expr) -> _Place:
        """`ast` counts columns in bytes, LibCST in characters."""
        ends = ((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0))
        first, last = (len(self._lines[line - 1][:column].decode()) for line, column in ends)
        return node.lineno, first, node.end_lineno or 0, last

    def on_visit(self, node: cst.CSTNode) -> bool:
        if not isinstance(node, cst.BaseStatement):
            return True
        extent = self.get_metadata(PositionProvider, node)
        decorated = bool(getattr(node, "decorators", ()))
        return decorated or not self._rows.isdisjoint(range(extent.start.line, extent.end.line + 1))

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if not isinstance(original_node, cst.BaseExpression):
            return updated_node
        extent = self.get_metadata(PositionProvider, original_node)
        start, end = extent.start, extent.end
        if isinstance(original_node, cst.Tuple) and original_node.lpar and original_node.elements:
            # To `ast`, a tuple's own parentheses are part of it.
            start = self.get_metadata(PositionProvider, original_node.lpar[-1]).start
            end = self.get_metadata(PositionProvider, original_node.rpar[0]).end
        place = (start.line, start.column, end.line, end.column)
        self._seen[place] = updated_node
        fix = self._fixes.pop(place, None)
        return self._fixed(fix, updated_node) if fix else updated_node

    def _fixed(self, fix: Fix, node: cst.BaseExpression) -> Any:
        if fix.kind == "pattern":
            return node.visit(_Respell(self._spelling, pattern=True))
        additions = [self._addition(item) for item in fix.additions]
        if isinstance(node, cst.Comparison) and fix.kind == "either":
            bare = node.with_changes(lpar=(), rpar=())
            operator = cst.Or() if isinstance(node.comparisons[0].operator, cst.In) else cst.And()
            left, right = node.lpar or [cst.LeftParen()], node.rpar or [cst.RightParen()]
            return cst.BooleanOperation(bare, operator, bare.with_changes(left=additions[0]), left, right)
        if isinstance(node, cst.Tuple | cst.List | cst.Set):
            return node.with_changes(elements=_extended(node.elements, additions))
        first = cst.StarredElement(node) if fix.collection else cst.Element(node)
        return cst.Tuple([first, *map(cst.Element, additions)])

    def _addition(self, item: ast.expr | Value) -> cst.BaseExpression:
        if isinstance(item, Value):
            literal = repr(item.text.encode("latin-1") if item.is_bytes else item.text)
            return cst.SimpleString(literal if '"' in literal else literal.replace("'", '"'))
        copy = self._seen[self._place(item)].deep_clone().visit(_Respell(self._spelling, pattern=False))
        assert isinstance(copy, cst.BaseExpression)
        return copy


def _extended(elements: Sequence[cst.BaseElement], additions: list[cst.BaseExpression]) -> list[cst.BaseElement]:
    """In a longer collection the new elements go first, so that each comment stays beside its element."""
    if len(elements) == 1 or not isinstance(comma := elements[-2].comma, cst.Comma):
        return [elements[0].with_changes(comma=cst.MaybeSentinel.DEFAULT), *_ending(elements[0], additions)]
    space = comma.whitespace_after
    if isinstance(space, cst.ParenthesizedWhitespace):
        space = space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
    return [*(cst.Element(item, cst.Comma(whitespace_after=space)) for item in additions), *elements]


def _ending(last: cst.BaseElement, additions: list[cst.BaseExpression]) -> list[cst.Element]:
    spaced = isinstance(last.comma, cst.Comma) and not last.comma.whitespace_after.empty
    return [
        *map(cst.Element, additions[:-1]),
        cst.Element(additions[-1], last.comma if spaced else cst.MaybeSentinel.DEFAULT),
    ]
