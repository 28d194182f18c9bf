"""The two sides of a comparison: a tree as it was or is, and one file in it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kregmod.cpp.includes import Include
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.text import WORD, Span, blank
from kregmod.cpp.tokens import Token, code_tokens, has_directives, level_end, list_items, split_tokens, texts, words
from kregmod.kernels.names.lookup import Lookup, Namespaces
from kregmod.kernels.names.surroundings import Sources, Surroundings
from kregmod.kernels.source import Source
from kregmod.verify.results import CannotTell
from kregmod.workspace.tree import HEADERS, Tree

MACRO_NAME = re.compile(rb"[A-Z][A-Z0-9_]{2,}")
_CONSTANT = re.compile(rb"constexpr|consteval|\w*CONST(?:EXPR|EVAL)\w*")
_HARMLESS_ATTRIBUTES = ([b"[", b"[", b"maybe_unused", b"]", b"]"], [b"[", b"[", b"nodiscard", b"]", b"]"])
# With these, a helper may do more at run time than the compiler sees in a constant expression.
_UNJUDGED_WORDS = frozenset({b"__attribute__", b"is_constant_evaluated", b"__builtin_is_constant_evaluated"})
_AFTER_THE_NAME = (b"(", b"=", b"{", b"[", b";")
_PREDICATE = re.compile(
    rb"""
    bool\s+(\w+)\s*\(\s*                                             # bool IsSlowType(
    (?:const\s+(?:::)?std::string\s*\*|(?:const\s+)?[\w:]*\bDataType\b)  # const std::string*
    \s*(?:const\s+)?\w+\s*\)\s*(?:noexcept\s*)?\{                      # type) {
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class Item:
    tokens: list[Token]
    outside: list[bytes]  # the tokens that are not in braces, with `{` for each pair of those

    @property
    def span(self) -> Span:
        return Span(self.tokens[0].offset, self.tokens[-1].offset + len(self.tokens[-1].text))

    @cached_property
    def words(self) -> set[bytes]:
        return words(self.tokens)

    @cached_property
    def _parts(self) -> tuple[list[bytes], list[bytes]]:
        """The specifiers, type and name; and what follows the name."""
        rest = _without_template_head(self.outside)
        while rest[:5] in _HARMLESS_ATTRIBUTES:
            rest = rest[5:]
        for index, text in enumerate(rest):
            if text in _AFTER_THE_NAME:
                return rest[:index], rest[index:]
        return [], []

    @cached_property
    def name(self) -> bytes:
        """What it declares; empty unless that is one plain, unqualified name."""
        head = self._parts[0]
        if len(head) < 2 or head[-2] == b"::" or not WORD.fullmatch(head[-1]):
            return b""
        if {b"operator", b"__attribute__", b"__declspec", b"decltype"} & set(self.outside[: len(head) + 1]):
            return b""
        return head[-1]

    @property
    def is_assertion(self) -> bool:
        return self.outside[0] == b"static_assert"

    @property
    def has_directives(self) -> bool:
        return has_directives(self.tokens)

    @property
    def is_function(self) -> bool:
        tail = self._parts[1]
        return bool(self.name) and tail[0] == b"(" and tail[-1] == b"{"

    @property
    def is_constant(self) -> bool:
        return any(map(_CONSTANT.fullmatch, self._parts[0][:-1]))

    @cached_property
    def is_helper(self) -> bool:
        head, tail = self._parts
        if not self.name or self.outside[:3] == [b"template", b"<", b">"] or self.words & _UNJUDGED_WORDS:
            return False
        if self.is_function:
            takes_a_type = not {b"string", b"string_view", b"DataType"}.isdisjoint(tail)
            return self.is_constant or (b"bool" in head and takes_a_type)
        if head[0] == b"using":
            return tail[0] == b"="
        declarators = b" ".join(text for text in tail if b'"' not in text and b"'" not in text)
        return self.is_constant and len(list(list_items(declarators, 0, len(declarators), b"()"))) == 1


def _without_template_head(outside: list[bytes]) -> list[bytes]:
    if outside[:2] != [b"template", b"<"]:
        return outside
    written = b" ".join(outside[2:])
    return split_tokens(written[level_end(written, 0, b"<>") + 1 :])


def namespace_braces(outline: Outline) -> list[Span]:
    """Each `namespace name {` and each brace that closes one."""
    spans = []
    for block in outline.blocks:
        if not block.linkage:
            closing = outline.closing[block.open]
            spans += [Span(block.head, block.open + 1), Span(closing, closing + 1)]
    return spans


def read_items(source: Source) -> list[Item]:
    """The items of a file, but for its tables and its declarations of kernels."""
    code = bytearray(source.rest)
    for span in namespace_braces(source.outline):
        blank(code, *span)
    for table in source.tables:
        blank(code, table.start, table.end)
    return split_items(code_tokens(source.text, Span(0, len(code)), bytes(code)), source.outline)


def split_items(tokens: list[Token], outline: Outline) -> list[Item]:
    items = []
    start = 0
    outside: list[bytes] = []
    for index, token in enumerate(tokens):
        body = outline.body_at(token.offset)
        if body and token.offset != body.end - 1:
            continue
        outside.append(b"{" if body else token.text)
        following = texts(tokens[index + 1 : index + 2])
        if not following or _ends_item(outside, following[0]):
            items.append(Item(tokens[start : index + 1], outside))
            start = index + 1
            outside = []
    return items


def _ends_item(outside: list[bytes], following: bytes) -> bool:
    last = outside[-1]
    if last == b";" or (len(outside) == 1 and last.startswith(b"#")):
        return True
    if last == b"{":
        return b"(" in outside and following not in (b";", b",", b")", b"{", b"(", b".", b"catch")
    is_macro_call = last == b")" and MACRO_NAME.fullmatch(outside[0]) and outside[1:2] == [b"("]
    return bool(is_macro_call) and outside.count(b"(") == outside.count(b")") and following not in (b";", b"{")


def names_of(items: Iterable[Item]) -> set[bytes]:
    return {item.name for item in items} - {b""}


def closure(items: Sequence[Item], names: Collection[bytes]) -> list[Item]:
    """The helpers with these names, those that they name in turn, and the assertions about any of them."""
    helpers: dict[bytes, list[Item]] = {}
    for item in items:
        if item.is_helper:
            helpers.setdefault(item.name, []).append(item)
    assertions = _assertions_by_subject(items, helpers)
    found: set[Item] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        if name in helpers:
            for item in (*helpers.pop(name), *assertions.get(name, ())):
                found.add(item)
                pending += item.words
    return sorted(found, key=lambda item: item.span)


def _assertions_by_subject(items: Sequence[Item], helpers: dict[bytes, list[Item]]) -> dict[bytes, list[Item]]:
    """An assertion may reach a table of names only through a function that checks it."""
    found: dict[bytes, list[Item]] = {}
    for item in items:
        if not item.is_assertion:
            continue
        subjects = set(item.words)
        for word in item.words & helpers.keys():
            for checker in helpers[word]:
                subjects |= checker.words
        for word in subjects:
            found.setdefault(word, []).append(item)
    return found


def predicates_in(data: bytes) -> set[bytes]:
    """The functions defined here that take the result of a type look-up, and answer yes or no."""
    if b"DataType" not in data and b"string*" not in data and b"string *" not in data:
        return set()
    return set(_PREDICATE.findall(data))


class Side:
    """One state of the tree. It reads each file once."""

    def __init__(self, tree: Tree, label: str) -> None:
        self.tree = tree
        self.read = tree.read
        self.label = label  # for messages, before "line 3"
        self.sources = Sources(tree)
        self.includes = self.sources.includes
        self._versions: dict[str, Version] = {}
        self._predicates: dict[str, set[bytes]] = {}

    def version(self, path: str) -> Version:
        """A file that does not exist is an empty one. Raises `Unreadable`."""
        if path not in self._versions:
            self._versions[path] = Version(self, path, self.sources.read(path, self.read(path) or b""))
        return self._versions[path]

    def predicates(self, path: str) -> set[bytes]:
        if path not in self._predicates:
            self._predicates[path] = predicates_in(self.includes.text_of(path))
        return self._predicates[path]


class Version:
    """One file on one side."""

    def __init__(self, side: Side, path: str, source: Source) -> None:
        self.side = side
        self.path = path
        self.source = source
        self.text = source.text
        self.is_header = path.endswith(HEADERS)

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.source)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.side.sources, self.path, self.source)

    @cached_property
    def items(self) -> list[Item]:
        return read_items(self.source)

    @cached_property
    def helper_names(self) -> set[bytes]:
        names = set()
        for item in self.items:
            if item.is_helper:
                names.add(item.name)
        return names

    @cached_property
    def namespaces(self) -> set[Namespace]:
        """Those that it opens, apart from anonymous ones."""
        return {namespace for namespace in Namespaces(self.source.outline.blocks).known if namespace[-1]}

    @cached_property
    def macro_names(self) -> set[bytes]:
        """Those that the file itself defines or undefines."""
        return {macro.name for macro in self.source.macros.own}

    @cached_property
    def headers(self) -> list[str]:
        """All that it includes from the tree, directly or not."""
        return self.surroundings.headers

    @cached_property
    def includes(self) -> list[Include]:
        return self.side.includes.among(self.text.directives, self.path)

    @cached_property
    def macros(self) -> KnownMacros:
        """The macros of the file and its headers."""
        return self.side.includes.macros(self.path)

    def headers_naming(self, word: bytes) -> list[str]:
        return self.side.includes.naming(self.headers, word)

    def place(self, offset: int) -> str:
        return f"{self.side.label}line {self.text.position(offset)[0]}"

    def doubt(self, offset: int, cause: str) -> CannotTell:
        return CannotTell(f"{self.place(offset)}: {cause}")
