"""The braces, namespace blocks and top-level items of a file, so that only items of interest need a full parse."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.preprocessor import Conditional, Preprocessor, condition_of
from kregmod.cpp.text import MAX_NESTING, WORD, Span, Text, Unreadable, blank, offsets_of, search_before

Namespace = tuple[bytes, ...]  # an anonymous namespace is b""
_NAMESPACE = re.compile(rb"namespace\b(?<!\wnamespace)([\w\s:]{0,2000}+)\{")  # `namespace a::b {`
_LINKAGE = re.compile(rb'extern(?<!\wextern)\s*+" *+"\s*+\{')  # `extern "C" {`, masked
_OPENING_BRACE = ord("{")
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
# For macros from outside the tree, only the name can tell: `ACME_BEGIN_NAMESPACE`, `NS_END`.
_SCOPE_WORDS = frozenset({b"BEGIN", b"OPEN", b"START", b"ENTER", b"END", b"CLOSE", b"LEAVE", b"EXIT"})
_HEAD_WORDS = frozenset({b"static", b"inline", b"extern", b"constexpr", b"__attribute__", b"__declspec"})
_DEEPEST_HEAD = 4
# `TEMPLATE_HEAD(T)`, at the end of the text
_LAST_CALL = re.compile(
    rb"""
    \b (\w+) \s*
    (?: \( (?: [^()] | \([^()]*\) )* \) \s* )?     # arguments, with one level of brackets inside
    \Z
    """,
    re.VERBOSE,
)
_LONGEST_CALL = 400


@dataclass(frozen=True, eq=False)
class Block:
    """One `namespace a::b {` or `extern "C" {` with its closing brace; the file is the block without a parent."""

    head: int
    open: int
    path: Namespace
    parent: Block | None
    inline: bool = False
    linkage: bool = False


def _block_heads(code: bytes) -> dict[int, re.Match[bytes]]:
    """The heads of blocks, by the offset of their brace."""
    return {head.end() - 1: head for pattern in (_NAMESPACE, _LINKAGE) for head in pattern.finditer(code)}


def _one_brace_path(preprocessor: Preprocessor) -> bytes:
    """The code, with one branch left of each `#if` whose branches open or close a bracket."""
    code = bytearray(preprocessor.text.code)
    for conditional in preprocessor.conditionals:
        for body in _branches_to_hide(code, conditional):
            blank(code, *body)
    return preprocessor.text.code if code == preprocessor.text.code else bytes(code)  # nearly always the same


def _branches_to_hide(code: bytearray, conditional: Conditional) -> list[Span]:
    dead = [body for head, body in conditional.branches() if condition_of(head) == "0"]
    live = [body for _, body in conditional.branches() if body not in dead]
    if len(live) == 1 and not dead:
        return []
    hidden = [body for body in dead if _is_unbalanced(code, body)]
    if hidden or any(_is_unbalanced(code, body) for body in live):
        hidden += live[1:]
    return hidden


def _is_unbalanced(code: bytearray, body: Span) -> bool:
    branch = code[body.start : body.end]
    return branch.count(b"{") != branch.count(b"}") or branch.count(b"(") != branch.count(b")")


class Using(NamedTuple):
    """A `using namespace` directive."""

    start: int
    end: int
    target: bytes


def show_namespace(namespace: Namespace) -> str:
    return "::".join(name.decode() or "(anonymous)" for name in namespace) or "the global namespace"


class Outline:
    """Raises `Unreadable` if the braces do not match."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.text = text = preprocessor.text
        self.guards_at, self.branches_at = preprocessor.guards_at, preprocessor.branches_at
        self.structure = _one_brace_path(preprocessor)
        self.closing: dict[int, int] = {}  # for each opening brace
        self.blocks: list[Block] = []
        self.bodies: list[Span] = []  # outermost braces other than blocks: functions, classes, initializers
        # From each of the offsets on, the code is in the scope with the same index.
        self._offsets = [0]
        self._scopes = [Block(0, -1, (), None)]
        self._match_braces()
        self.usings = [Using(*using.span(), using[1]) for using in _USING.finditer(self.structure)]
        # From here on, the namespace depends on the configuration.
        self.doubtful_from = len(text.data)
        for conditional in preprocessor.conditionals:
            if any(self.namespace_at(start) != self.namespace_at(end) for _, (start, end) in conditional.branches()):
                self.doubtful_from = min(self.doubtful_from, conditional.span.start)

    def _match_braces(self) -> None:
        code = self.structure
        heads = _block_heads(code)
        opened = [-1]
        for offset in sorted(offsets_of(code, b"{") + offsets_of(code, b"}")):
            scope = self._scopes[-1]
            if code[offset] == _OPENING_BRACE:
                if len(opened) > MAX_NESTING:
                    raise Unreadable("limit-exceeded", offset, f"braces nest more than {MAX_NESTING} deep")
                if offset in heads and opened[-1] == scope.open:
                    self.blocks.append(self._block(heads[offset], scope))
                    self._enter(self.blocks[-1], offset)
                opened.append(offset)
                continue
            opening = opened.pop()
            if not opened:
                raise Unreadable("unparsable", offset, "this } closes nothing")
            self.closing[opening] = offset
            if opening == scope.open and scope.parent:
                self._enter(scope.parent, offset)
            elif opened[-1] == scope.open:
                self.bodies.append(Span(opening, offset + 1))
        if len(opened) > 1:
            raise Unreadable("unparsable", opened[-1], "this { is never closed")

    def _enter(self, scope: Block, brace: int) -> None:
        self._offsets.append(brace + 1)
        self._scopes.append(scope)

    def _block(self, head: re.Match[bytes], parent: Block) -> Block:
        start, opening = head.start(), head.end() - 1
        if head.re is _LINKAGE:
            return Block(start, opening, parent.path, parent, linkage=True)
        before = self.text.previous_code(start)
        if self.structure.endswith(b"inline", 0, before):
            start = before - len(b"inline")
        words = WORD.findall(self.structure, start, opening)
        names = tuple(word for word in words if word not in (b"inline", b"namespace"))
        return Block(start, opening, parent.path + (names or (b"",)), parent, b"inline" in words)

    def block_at(self, offset: int) -> Block:
        return self._scopes[bisect_right(self._offsets, offset) - 1]

    def namespace_at(self, offset: int) -> Namespace:
        return self.block_at(offset).path

    def body_at(self, offset: int) -> Span | None:
        started = bisect_right(self.bodies, (offset + 1,))
        return self.bodies[started - 1] if started and offset < self.bodies[started - 1].end else None

    def between_bodies(self) -> list[Span]:
        """The stretches of the file that are at namespace scope."""
        edges = [0, *(edge for body in self.bodies for edge in body), len(self.structure)]
        return list(map(Span, edges[::2], edges[1::2]))

    def statement_start(self, offset: int) -> int:
        """Where the namespace-level statement starts that reaches `offset`, which is outside any body."""
        index = bisect_right(self.bodies, (offset,))
        floor = self._offsets[bisect_right(self._offsets, offset) - 1]
        while True:
            earlier = self.bodies[index - 1] if index else Span(0, 0)
            boundary = max(earlier.end, floor)
            semicolon = self.structure.rfind(b";", boundary, offset)
            if semicolon >= 0:
                return self.text.next_code(semicolon + 1)
            following = self.text.next_code(boundary)
            if earlier.end <= floor or self._ends_a_statement(earlier, following):
                return following
            offset = earlier.start
            index -= 1

    def _ends_a_statement(self, body: Span, following: int) -> bool:
        """Braces in a default argument, a member initializer, a constraint or before a `catch` do not."""
        code = self.structure
        if not _STATEMENT_START.match(code, following):
            return False
        head_end = self.text.previous_code(body.start)
        return not search_before(_REQUIRES_EXPRESSION, code, head_end, _LONGEST_CONSTRAINT)

    def item(self, body: Span) -> Span:
        """The whole function, class or variable definition that has this body."""
        following = self.text.next_code(body.end)
        end = following + 1 if self.structure.startswith(b";", following) else body.end
        return Span(self.statement_start(body.start), end)

    def head(self, body: Span) -> Span:
        """The part of that before the body."""
        return Span(self.statement_start(body.start), body.start)


def namespace_braces(outline: Outline) -> list[Span]:
    """Each `namespace name {` and each brace that closes one."""
    spans = []
    for block in outline.blocks:
        if not block.linkage:
            closing = outline.closing[block.open]
            spans += [Span(block.head, block.open + 1), Span(closing, closing + 1)]
    return spans


def last_call(code: bytes) -> bytes:
    """The word at the end of the code, which may have arguments; empty if there is none."""
    call = _LAST_CALL.search(code[-_LONGEST_CALL:])
    return call[1] if call else b""


def starts_a_head(macros: KnownMacros, name: bytes, level: int = 0) -> bool:
    """Whether a macro may end in a part of the next declaration, such as `template <class T>` or `static`."""
    for body in macros.bodies(name) if level <= _DEEPEST_HEAD else ():
        code = body.rstrip()
        last = last_call(code)
        if code.endswith((b">", b"]]")) or last in _HEAD_WORDS or starts_a_head(macros, last, level + 1):
            return True
    return False


def words_outside_bodies(code: bytes, outline: Outline) -> Iterator[re.Match[bytes]]:
    for stretch in outline.between_bodies():
        yield from WORD.finditer(code, stretch.start, stretch.end)


def scope_macro(text: Text, words: Iterable[re.Match[bytes]], macros: KnownMacros) -> re.Match[bytes] | None:
    """The first of these words at namespace scope that is a macro which may open or close a brace."""
    for word in words:
        name = word[0]
        if name in macros:
            bodies = [body for inner in {name, *macros.words([name])} for body in macros.bodies(inner)]
            if not all(map(_is_balanced, bodies)):
                return word
        elif _SCOPE_WORDS.intersection(name.split(b"_")) and (
            text.starts_line(word.start()) or text.comes_after(word.start())
        ):
            return word
    return None


def _is_balanced(body: bytes) -> bool:
    return body.count(b"{") == body.count(b"}") and body.find(b"{") <= body.find(b"}")
