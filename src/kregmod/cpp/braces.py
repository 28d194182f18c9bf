"""Matches the braces of a file, and tells namespace blocks from the bodies of functions and classes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kregmod.cpp.limits import MAX_NESTING, Unreadable
from kregmod.cpp.preprocessor import Conditional, Preprocessor, condition_of
from kregmod.cpp.spans import offsets_of
from kregmod.cpp.text import WORD, WORD_BYTES, Span, Text, blank

Namespace = tuple[bytes, ...]  # an anonymous namespace is b""

_NAMESPACE = re.compile(rb"namespace\b([\w\s:]{0,2000}+)\{")  # `namespace a::b {`
_LINKAGE = re.compile(rb'extern\s*+" *+"\s*+\{')  # `extern "C" {`, masked
_OPENING_BRACE = ord("{")


@dataclass(frozen=True, eq=False)
class Block:
    """One `namespace a::b {` or `extern "C" {` with its closing brace; the file is the block without a parent."""

    head: int
    open: int
    path: Namespace
    parent: Block | None
    inline: bool = False
    linkage: bool = False


class Braces:
    """Raises `Unreadable` if the braces of `code` do not match."""

    def __init__(self, text: Text, code: bytes) -> None:
        self._text = text
        self._code = code
        self._heads = _block_heads(code)
        self._open: list[int] = []
        self._body_depth = 0
        self.closing: dict[int, int] = {}
        self.blocks: list[Block] = []
        self.bodies: list[Span] = []
        # From each of the offsets on, the code is in the scope with the same index.
        self.offsets = [0]
        self.scopes = [Block(0, -1, (), None)]
        for offset in sorted(offsets_of(code, b"{") + offsets_of(code, b"}")):
            if code[offset] == _OPENING_BRACE:
                self._enter(offset)
            else:
                self._leave(offset)
        if self._open:
            raise Unreadable("unparsable", self._open[-1], "this { is never closed")

    def _enter(self, offset: int) -> None:
        self._open.append(offset)
        if len(self._open) > MAX_NESTING:
            raise Unreadable("limit-exceeded", offset, f"braces nest more than {MAX_NESTING} deep")
        if self._body_depth or offset not in self._heads:
            self._body_depth += 1
            return
        block = self._block(self._heads[offset], self.scopes[-1])
        self.blocks.append(block)
        self.offsets.append(offset + 1)
        self.scopes.append(block)

    def _leave(self, offset: int) -> None:
        if not self._open:
            raise Unreadable("unparsable", offset, "this } closes nothing")
        opening = self._open.pop()
        self.closing[opening] = offset
        if self._body_depth:
            self._body_depth -= 1
            if not self._body_depth:
                self.bodies.append(Span(opening, offset + 1))
            return
        block = self.scopes[-1]
        self.offsets.append(offset + 1)
        self.scopes.append(block.parent or block)

    def _block(self, head: re.Match[bytes], parent: Block) -> Block:
        start = head.start()
        opening = head.end() - 1
        if head.re is _LINKAGE:
            return Block(start, opening, parent.path, parent, linkage=True)
        words = WORD.findall(head[1])
        inline = b"inline" in words
        before = self._text.previous_code(start)
        if self._code.endswith(b"inline", 0, before):
            start = before - len(b"inline")
            inline = True
        names = [word for word in words if word != b"inline"]
        own_path = tuple(names) or (b"",)
        return Block(start, opening, parent.path + own_path, parent, inline)


def _block_heads(code: bytes) -> dict[int, re.Match[bytes]]:
    """The heads of blocks, by the offset of their brace."""
    heads = {}
    for pattern in (_NAMESPACE, _LINKAGE):
        for head in pattern.finditer(code):
            start = head.start()
            if start == 0 or code[start - 1] not in WORD_BYTES:
                heads[head.end() - 1] = head
    return heads


def one_brace_path(text: Text, preprocessor: Preprocessor) -> bytes:
    """The code, with one branch left of each `#if` whose branches open or close a bracket."""
    code = bytearray(text.code)
    for conditional in preprocessor.conditionals:
        for body in _branches_to_hide(code, conditional):
            blank(code, body.start, body.end)
    return bytes(code)


def _branches_to_hide(code: bytearray, conditional: Conditional) -> list[Span]:
    live = []
    dead = []
    for head, body in conditional.branches():
        if condition_of(head) == "0":
            dead.append(body)
        else:
            live.append(body)
    if len(live) == 1 and not dead:
        return []
    hidden = [body for body in dead if _is_unbalanced(code, body)]
    if hidden or any(_is_unbalanced(code, body) for body in live):
        hidden += live[1:]
    return hidden


def _is_unbalanced(code: bytearray, body: Span) -> bool:
    branch = code[body.start : body.end]
    return branch.count(b"{") != branch.count(b"}") or branch.count(b"(") != branch.count(b")")
