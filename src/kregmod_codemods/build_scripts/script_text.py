"""A script's text, with its line endings, by the positions that `ast` gives."""

from __future__ import annotations

import ast
from itertools import accumulate


class ScriptText:
    def __init__(self, text: str) -> None:
        self.data = text.encode()  # `ast` counts columns in UTF-8
        self.newline = "\r\n" if "\r\n" in text else "\n"
        lengths = map(len, self.data.splitlines(keepends=True))
        self._line_starts = [0, *accumulate(lengths)]

    def span(self, node: ast.expr) -> tuple[int, int]:
        start = self._line_starts[node.lineno - 1] + node.col_offset
        end = self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return start, end

    def written(self, node: ast.expr) -> str:
        start, end = self.span(node)
        return self.data[start:end].decode(errors="replace")  # before Python 3.12, places in f-strings are wrong
