"""The braces, namespace blocks and top-level items of a file, so that only items of interest need a full parse."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.preprocessor import Conditional, Preprocessor, condition_of
from kregmod.cpp.text import MAX_NESTING, WORD, WORD_BYTES, Span, Text, Unreadable, blank, offsets_of

Namespace = tuple[bytes, ...]  # an anonymous namespace is b""
_NAMESPACE = re.compile(rb"namespace\b([\w\s:]{0,2000}+)\{")  # `namespace a::b {`
_LINKAGE = re.compile(rb'extern\s*+" *+"\s*+\{')  # `extern "C" {`, masked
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


def last_call(code: bytes) -> bytes:
    """The word at the end of the code, which may have arguments; empty if there is none."""
    call = _LAST_CALL.search(code[-_LONGEST_CALL:])
    return call[1] if call else b""


def has_odd_braces(data: bytes) -> bool:
    """Whether a file opens another number of braces than it closes, outside comments, macros and #if branches."""
    if data.count(b"{") == data.count(b"}"):
        return False
    try:
        text = Text(data)
        Outline(text, Preprocessor(text))
    except Unreadable as problem:
        return problem.code == "unparsable"
    return False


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


def scope_macro(code: bytes, text: Text, outline: Outline, macros: KnownMacros) -> re.Match[bytes] | None:
    """The first macro at namespace scope that may open or close a brace."""
    for word in words_outside_bodies(code, outline):
        name = word[0]
        if name in macros:
            bodies = [body for inner in {name, *macros.words([name])} for body in macros.bodies(inner)]
            if not all(map(_is_balanced, bodies)):
                return word
        elif _SCOPE_WORDS.intersection(name.split(b"_")) and _starts_a_statement(text, word.start()):
            return word
    return None


def _is_balanced(body: bytes) -> bool:
    return body.count(b"{") == body.count(b"}") and body.find(b"{") <= body.find(b"}")


def _starts_a_statement(text: Text, offset: int) -> bool:
    previous = text.previous_code(offset)
    return text.starts_line(offset) or text.code[previous - 1 : previous] in (b";", b"{", b"}")
