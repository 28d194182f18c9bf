"""Rewrites the matchers of a script with LibCST, which keeps their quoting, layout and comments."""

from __future__ import annotations

import ast
import tokenize
from collections.abc import Sequence
from io import BytesIO

import libcst as cst

from kregmod_codemods.build_scripts.constants import Value
from kregmod_codemods.build_scripts.matchers import Fix, find_matchers
from kregmod_codemods.build_scripts.script import PythonScript, ScriptText
from kregmod_codemods.build_scripts.spelling import Spelling


def patch_script(data: bytes, spelling: Spelling) -> bytes:
    """Every byte outside the expressions that change stays as it was."""
    encoding = tokenize.detect_encoding(BytesIO(data).readline)[0]
    text = ScriptText(data.decode(encoding))
    rewriter = _Rewriter(text, spelling)
    pieces = []
    done = 0
    for fix in sorted(find_matchers(PythonScript("", data), spelling).fixes, key=lambda fix: text.span(fix.node)):
        start, end = text.span(fix.node)
        if start < done:
            raise ValueError("one matcher lies inside another")
        pieces += [text.data[done:start], rewriter.code_for(fix).encode()]
        done = end
    pieces.append(text.data[done:])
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
        parts: list[cst.BaseFormattedStringContent] = []
        for part in updated_node.parts:
            if isinstance(part, cst.FormattedStringText):
                parts.append(part.with_changes(value=self._text(part.value, updated_node.prefix)))
            else:
                parts.append(part)
        return updated_node.with_changes(parts=parts)


class _Rewriter:
    def __init__(self, text: ScriptText, spelling: Spelling) -> None:
        self._text = text
        self._spelling = spelling
        self._printer = cst.Module((), default_newline=text.newline)

    def _parsed(self, node: ast.expr) -> cst.BaseExpression:
        # In brackets, an expression may run over several lines.
        wrapped = cst.parse_expression(f"[{self._text.written(node)}]", self._printer.config_for_parsing)
        return cst.ensure_type(wrapped, cst.List).elements[0].value

    def _respelled(self, node: ast.expr, *, pattern: bool) -> cst.BaseExpression:
        result = self._parsed(node).visit(_Respell(self._spelling, pattern=pattern))
        assert isinstance(result, cst.BaseExpression)
        return result

    def code_for(self, fix: Fix) -> str:
        return self._printer.code_for_node(self._fixed(fix))

    def _fixed(self, fix: Fix) -> cst.BaseExpression:
        if fix.kind == "pattern":
            return self._respelled(fix.node, pattern=True)
        node = self._parsed(fix.node)
        additions = [self._addition(item) for item in fix.additions]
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
    if isinstance(comma, cst.Comma) and isinstance(comma.whitespace_after, cst.ParenthesizedWhitespace):
        line_break = comma.whitespace_after.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
        new_lines = [cst.Element(item, cst.Comma(whitespace_after=line_break)) for item in additions]
        return [*new_lines, *elements]
    last = elements[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    return [*elements[:-1], last, *map(cst.Element, additions)]
