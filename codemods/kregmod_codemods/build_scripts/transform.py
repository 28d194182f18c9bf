"""Carries out the analysis's fixes with LibCST.

Only the expressions that change are parsed and printed, so every other byte of the script stays as it was.
"""

from __future__ import annotations

import ast
import tokenize
from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate

import libcst as cst

from kregmod.plugin import Config
from kregmod_codemods.build_scripts.constants import Value
from kregmod_codemods.build_scripts.matchers import Fix
from kregmod_codemods.build_scripts.modules import Module
from kregmod_codemods.build_scripts.spelling import Spelling, spelling_of


def patch_script(data: bytes, config: Config) -> bytes:
    spelling = spelling_of(config)
    encoding = tokenize.detect_encoding(BytesIO(data).readline)[0]
    patcher = _Patcher(data.decode(encoding).encode(), spelling)  # `ast` counts columns in UTF-8
    try:
        edits = sorted(map(patcher.edit, Module("", data, spelling).matchers.fixes))
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise ValueError(f"LibCST cannot patch the script: {error!r}") from None
    pieces = []
    done = 0
    for start, end, replacement in edits:
        if start < done:
            raise ValueError("one matcher lies inside another")
        pieces += [patcher.text[done:start], replacement]
        done = end
    pieces.append(patcher.text[done:])
    return b"".join(pieces).decode().encode(encoding)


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


class _Patcher:
    def __init__(self, text: bytes, spelling: Spelling) -> None:
        self.text = text
        self._spelling = spelling
        self._lines = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
        self._printer = cst.Module((), default_newline="\r\n" if b"\r\n" in text else "\n")

    def _span(self, node: ast.expr) -> tuple[int, int]:
        end = self._lines[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return self._lines[node.lineno - 1] + node.col_offset, end

    def _parsed(self, node: ast.expr) -> cst.BaseExpression:
        start, end = self._span(node)
        # In brackets, an expression may run over several lines.
        config = self._printer.config_for_parsing
        wrapped = cst.parse_expression(f"[{self.text[start:end].decode()}]", config)
        return cst.ensure_type(wrapped, cst.List).elements[0].value

    def _respelled(self, node: ast.expr, *, pattern: bool) -> cst.BaseExpression:
        result = self._parsed(node).visit(_Respell(self._spelling, pattern=pattern))
        assert isinstance(result, cst.BaseExpression)
        return result

    def edit(self, fix: Fix) -> tuple[int, int, bytes]:
        start, end = self._span(fix.node)
        return (start, end, self._printer.code_for_node(self._fixed(fix)).encode())

    def _fixed(self, fix: Fix) -> cst.BaseExpression:
        if fix.kind == "pattern":
            return self._respelled(fix.node, pattern=True)
        node, additions = self._parsed(fix.node), [self._addition(item) for item in fix.additions]
        if isinstance(node, cst.Comparison) and fix.kind == "either":
            operator = cst.Or() if isinstance(node.comparisons[0].operator, cst.In) else cst.And()
            other = node.with_changes(left=additions[0])
            return cst.BooleanOperation(node, operator, other, [cst.LeftParen()], [cst.RightParen()])
        if isinstance(node, cst.Tuple | cst.List | cst.Set):
            return node.with_changes(elements=_extended(node.elements, additions))
        first = cst.StarredElement(node) if fix.collection else cst.Element(node)
        return cst.Tuple([first, *map(cst.Element, additions)])

    def _addition(self, item: ast.expr | Value) -> cst.BaseExpression:
        if not isinstance(item, Value):
            return self._respelled(item, pattern=False)
        literal = repr(item.text.encode("latin-1")) if item.is_bytes else ascii(item.text)
        return cst.SimpleString(literal if '"' in literal else literal.replace("'", '"'))


def _extended(elements: Sequence[cst.BaseElement], additions: list[cst.BaseExpression]) -> list[cst.BaseElement]:
    """Where elements have lines of their own, the new ones go first, so that each comment stays beside its element."""
    comma = elements[0].comma
    if isinstance(comma, cst.Comma) and isinstance(space := comma.whitespace_after, cst.ParenthesizedWhitespace):
        space = space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
        return [*(cst.Element(item, cst.Comma(whitespace_after=space)) for item in additions), *elements]
    return [*elements[:-1], elements[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT), *map(cst.Element, additions)]
