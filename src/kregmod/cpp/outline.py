"""Namespace blocks and the top-level items in them, so that only items of interest need a full parse."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import NamedTuple

from kregmod.cpp.braces import Block as Block
from kregmod.cpp.braces import Braces, one_brace_path
from kregmod.cpp.braces import Namespace as Namespace
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import Span, Text

_USING = re.compile(rb"using\s++namespace\s++([\w\s:]{1,2000}+);")  # `using namespace a::b;`
# The `v` of `void f();`, but not the `,` or the `catch` that continues a definition after braces.
_STATEMENT_START = re.compile(
    rb"""
    (?! (?: catch | and | or ) \b ) [\w~};]
    | \[\[                                      # an attribute
    | ::
    | \Z
    """,
    re.VERBOSE,
)
# What stands before the braces of `requires(T value) { value + 1; }`, but not before a constrained function's body.
_REQUIRES_EXPRESSION = re.compile(
    rb"""
    (?: \brequires | && | \|\| | \band | \bor | [=(!] ) \s*
    \brequires \s* (?: \( [^{};]* \) )? \Z
    """,
    re.VERBOSE,
)
_LONGEST_CONSTRAINT = 400


class Using(NamedTuple):
    """A `using namespace` directive."""

    start: int
    end: int
    target: bytes


def show_namespace(namespace: Namespace) -> str:
    names = []
    for name in namespace:
        names.append(name.decode() or "(anonymous)")
    return "::".join(names) or "the global namespace"


class Outline:
    def __init__(self, text: Text, preprocessor: Preprocessor) -> None:
        self._text = text
        self.structure = one_brace_path(text, preprocessor)
        braces = Braces(text, self.structure)
        self.closing = braces.closing  # for each opening brace
        self.blocks = braces.blocks
        self.bodies = braces.bodies  # outermost braces other than blocks: functions, classes, initializers
        self._offsets = braces.offsets
        self._scopes = braces.scopes
        self.usings: list[Using] = []
        for using in _USING.finditer(self.structure):
            self.usings.append(Using(using.start(), using.end(), using[1]))
        self.doubtful_from = self._first_conditional_namespace(preprocessor)

    def _first_conditional_namespace(self, preprocessor: Preprocessor) -> int:
        """From where on the namespace depends on the configuration."""
        first = len(self._text.data)
        for conditional in preprocessor.conditionals:
            for _, body in conditional.branches():
                if self.namespace_at(body.start) != self.namespace_at(body.end):
                    first = min(first, conditional.span.start)
        return first

    def block_at(self, offset: int) -> Block:
        return self._scopes[bisect_right(self._offsets, offset) - 1]

    def namespace_at(self, offset: int) -> Namespace:
        return self._scopes[bisect_right(self._offsets, offset) - 1].path

    def body_at(self, offset: int) -> Span | None:
        started = bisect_right(self.bodies, (offset + 1,))
        if not started:
            return None
        body = self.bodies[started - 1]
        return body if offset < body.end else None

    def between_bodies(self) -> list[Span]:
        """The stretches of the file that are at namespace scope."""
        stretches = []
        position = 0
        for body in self.bodies:
            stretches.append(Span(position, body.start))
            position = body.end
        stretches.append(Span(position, len(self.structure)))
        return stretches

    def statement_start(self, offset: int) -> int:
        """Where the namespace-level statement starts that reaches `offset`, which is outside any body."""
        index = bisect_right(self.bodies, (offset,))
        floor = self._offsets[bisect_right(self._offsets, offset) - 1]
        while True:
            earlier = self.bodies[index - 1] if index else Span(0, 0)
            boundary = max(earlier.end, floor)
            semicolon = self.structure.rfind(b";", boundary, offset)
            if semicolon >= 0:
                return self._text.next_code(semicolon + 1)
            following = self._text.next_code(boundary)
            if earlier.end <= floor or self._ends_a_statement(earlier, following):
                return following
            offset = earlier.start
            index -= 1

    def _ends_a_statement(self, body: Span, following: int) -> bool:
        """Braces in a default argument, a member initializer, a constraint or before a `catch` do not."""
        code = self.structure
        if not _STATEMENT_START.match(code, following):
            return False
        head_end = self._text.previous_code(body.start)
        return not _REQUIRES_EXPRESSION.search(code, max(head_end - _LONGEST_CONSTRAINT, 0), head_end)

    def item(self, body: Span) -> Span:
        """The whole function, class or variable definition that has this body."""
        start = self.statement_start(body.start)
        following = self._text.next_code(body.end)
        if self.structure.startswith(b";", following):
            return Span(start, following + 1)
        return Span(start, body.end)
