"""Namespace blocks and the top-level items in them, so that only items of interest need a full parse."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from kregmod.cpp.limits import MAX_NESTING, Unreadable
from kregmod.cpp.preprocessor import Preprocessor, condition_of
from kregmod.cpp.text import WORD, WORD_BYTES, Span, Text, blank

Namespace = tuple[bytes, ...]  # an anonymous namespace is b""

_NAMESPACE = re.compile(rb"namespace\b([\w\s:]{0,2000}+)\{")
_LINKAGE = re.compile(rb'extern\s*+" *+"\s*+\{')
_USING = re.compile(rb"using\s++namespace\s++([\w\s:]{1,2000}+);")
_STATEMENT_START = re.compile(rb"(?!(?:catch|and|or)\b)[\w~};]|\[\[|::|\Z")
# What stands before the braces of `requires(T value) { value + 1; }`, but not before a constrained function's body.
_REQUIRES_EXPRESSION = re.compile(
    rb"""
    (?: \brequires | && | \|\| | \band | \bor | [=(!] ) \s*
    \brequires \s* (?: \( [^{};]* \) )? \Z
    """,
    re.VERBOSE,
)
_LONGEST_CONSTRAINT = 400


@dataclass(frozen=True, eq=False)
class Block:
    """One `namespace a::b {` or `extern "C" {` with its closing brace; the file is the block without a parent."""

    head: int
    open: int
    path: Namespace
    parent: Block | None
    inline: bool = False
    linkage: bool = False


class Using(NamedTuple):
    """A `using namespace` directive."""

    start: int
    end: int
    target: bytes


def show_namespace(namespace: Namespace) -> str:
    return "::".join(name.decode() or "(anonymous)" for name in namespace) or "the global namespace"


class Outline:
    def __init__(self, text: Text, preprocessor: Preprocessor) -> None:
        self._text = text
        self.structure = _one_brace_path(text, preprocessor)
        self.closing: dict[int, int] = {}
        self.blocks: list[Block] = []
        self.bodies: list[Span] = []  # outermost braces other than blocks: functions, classes, initializers
        self._offsets = [0]
        self._scopes = [Block(0, -1, (), None)]
        self._match_braces()
        self.usings = [Using(*match.span(), match[1]) for match in _USING.finditer(self.structure)]
        # From here on the namespace depends on the configuration.
        self.doubtful_from = min(
            (
                conditional.span.start
                for conditional in preprocessor.conditionals
                for _, body in conditional.branches()
                if self.namespace_at(body.start) != self.namespace_at(body.end)
            ),
            default=len(text.data),
        )

    def _match_braces(self) -> None:
        code = self.structure
        heads = {
            match.end() - 1: match
            for pattern in (_NAMESPACE, _LINKAGE)
            for match in pattern.finditer(code)
            if not match.start() or code[match.start() - 1] not in WORD_BYTES
        }
        stack: list[int] = []
        block, body_depth = self._scopes[0], 0
        for offset in sorted(match.start() for brace in (rb"\{", rb"\}") for match in re.finditer(brace, code)):
            if code[offset] == ord("{"):
                stack.append(offset)
                if len(stack) > MAX_NESTING:
                    raise Unreadable("limit-exceeded", offset, f"braces nest more than {MAX_NESTING} deep")
                if body_depth or offset not in heads:
                    body_depth += 1
                    continue
                block = self._open_block(heads[offset], block)
            else:
                if not stack:
                    raise Unreadable("unparsable", offset, "this } closes nothing")
                opening = stack.pop()
                self.closing[opening] = offset
                if body_depth:
                    body_depth -= 1
                    if not body_depth:
                        self.bodies.append(Span(opening, offset + 1))
                    continue
                block = block.parent or block
            self._offsets.append(offset + 1)
            self._scopes.append(block)
        if stack:
            raise Unreadable("unparsable", stack[-1], "this { is never closed")

    def _open_block(self, head: re.Match[bytes], parent: Block) -> Block:
        start, opening = head.start(), head.end() - 1
        if head.re is _LINKAGE:
            block = Block(start, opening, parent.path, parent, linkage=True)
        else:
            names = WORD.findall(head[1])
            before = self._text.previous_code(start)
            if self.structure.endswith(b"inline", 0, before):
                start = before - len(b"inline")
            own = tuple(name for name in names if name != b"inline") or (b"",)
            block = Block(start, opening, parent.path + own, parent, start != head.start() or b"inline" in names)
        self.blocks.append(block)
        return block

    def block_at(self, offset: int) -> Block:
        return self._scopes[bisect_right(self._offsets, offset) - 1]

    def namespace_at(self, offset: int) -> Namespace:
        return self._scopes[bisect_right(self._offsets, offset) - 1].path

    def body_at(self, offset: int) -> Span | None:
        index = bisect_right(self.bodies, (offset + 1,))
        return self.bodies[index - 1] if index and offset < self.bodies[index - 1].end else None

    def statement_start(self, offset: int) -> int:
        """Where the namespace-level statement starts that reaches `offset`, which is outside any body."""
        code = self.structure
        index = bisect_right(self.bodies, (offset,))
        floor = self._offsets[bisect_right(self._offsets, offset) - 1]
        while True:
            earlier = self.bodies[index - 1] if index else Span(0, 0)
            if (semicolon := code.rfind(b";", max(earlier.end, floor), offset)) >= 0:
                return self._text.next_code(semicolon + 1)
            following = self._text.next_code(max(earlier.end, floor))
            if earlier.end <= floor or self._ends_a_statement(earlier, following):
                return following
            offset, index = earlier.start, index - 1

    def _ends_a_statement(self, body: Span, following: int) -> bool:
        """Braces in a default argument, a member initializer, a constraint or before a `catch` do not."""
        code = self.structure
        if not _STATEMENT_START.match(code, following):
            return False
        head_end = self._text.previous_code(body.start)
        return not _REQUIRES_EXPRESSION.search(code, max(head_end - _LONGEST_CONSTRAINT, 0), head_end)

    def item(self, body: Span) -> Span:
        """The whole function, class or variable definition that has this body."""
        following = self._text.next_code(body.end)
        end = following + 1 if self.structure[following : following + 1] == b";" else body.end
        return Span(self.statement_start(body.start), end)


def _one_brace_path(text: Text, preprocessor: Preprocessor) -> bytes:
    """The code, with one branch left of each `#if` whose branches open or close a bracket."""
    code = bytearray(text.code)
    for conditional in preprocessor.conditionals:
        branches = list(conditional.branches())
        live = [body for head, body in branches if condition_of(head) != "0"]
        if len(branches) == len(live) == 1:
            continue
        if any(_unbalanced(code, body) for _, body in branches):
            for _, body in branches:
                if body not in live[:1] and (body in live or _unbalanced(code, body)):
                    blank(code, *body)
    return bytes(code)


def _unbalanced(code: bytearray, body: Span) -> bool:
    return any(code.count(pair[:1], *body) != code.count(pair[1:], *body) for pair in (b"{}", b"()"))
