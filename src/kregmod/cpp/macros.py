"""The macros through which a file names kernels, and their expansion."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

from kregmod.config import ORT_CLASS_NAME_MACROS
from kregmod.cpp.limits import MAX_EXPANSION_BYTES, MAX_EXPANSION_DEPTH, Unreadable
from kregmod.cpp.model import Kernel
from kregmod.cpp.preprocessor import Guards, Preprocessor, covers
from kregmod.cpp.text import SPACES, STRING, WORD, WORD_BYTES, Span, Text, squeeze, words_with

# An expansion carries `@offset@` where a keyword would go in the #define that the text came from.
SITE = rb"(?:@(\d+)@)?"
_SITES = re.compile(rb"@\d+@")
_DEFINE = re.compile(rb"\s*(\w+)(?:\(([^()]*)\))?")
_STRING = re.compile(STRING)
_PASTE = re.compile(rb"(?<!\s)\s*+##\s*")
_ALIAS = re.compile(rb"\s*(?:(class|struct)\s+)?(\w+)\s*(?:\(([^()]*)\))?\s*")
_OPENING = re.compile(rb"\s*\(")
_PUNCTUATION = re.compile(rb"[(),]")
_COST_OF_A_CALL = 128  # in bytes, so that many tiny expansions reach the limit too
_PLAIN = bytes(WORD_BYTES) + b","


@dataclass(frozen=True, eq=False)
class Macro:
    name: bytes
    parameters: tuple[bytes, ...] | None
    body: bytes | None  # None after #undef
    span: Span  # of the body; negative for a macro from a header
    guards: Guards = ()

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(WORD.findall(self.body or b""))


def fixed_part(pattern: str) -> bytes:
    """The longest text that every name matching a `class-name-macros` pattern contains."""
    return max(pattern.split("*"), key=len).encode()


@cache
def _matches(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)


def call_arguments(code: bytes, offset: int) -> tuple[list[bytes], int] | None:
    """The arguments of the call whose `(` is next after `offset`, and the end of the call."""
    if not (opening := _OPENING.match(code, offset)):
        return None
    arguments, start, depth = [], opening.end(), 0
    for mark in _PUNCTUATION.finditer(code, start):
        if mark[0] == b"(":
            depth += 1
        elif depth:
            depth -= mark[0] == b")"
        else:
            arguments.append(code[start : mark.start()].strip())
            start = mark.end()
            if mark[0] == b")":
                return arguments, start
    raise Unreadable("unparsable", offset, "this ( is never closed")


class Macros:
    def __init__(
        self,
        text: Text,
        preprocessor: Preprocessor,
        patterns: tuple[str, ...],
        template: bytes,
        inherited: Iterable[Macro],
    ) -> None:
        self._patterns = patterns
        self._site = re.compile(rb"\b%b\s*<\s*" % template)
        self._preprocessor = preprocessor
        self._formats: dict[Macro, bytes] = {}
        self._budget = MAX_EXPANSION_BYTES
        self._key_prefixes: dict[bytes, bytes] = {}
        self.own = list(_definitions(text, preprocessor))
        self.by_name: dict[bytes, list[Macro]] = {}
        for macro in (*inherited, *self.own):
            self.by_name.setdefault(macro.name, []).append(macro)

    @cached_property
    def exported(self) -> list[Macro]:
        """The definitions that bear on kernels, as a file that includes this one sees them."""
        return [
            Macro(macro.name, macro.parameters, macro.body, Span(-1, -1))
            for macro in self.own
            if macro.body is not None
            and (macro.name in self.naming or self.is_class_name(macro.name) or self._site.search(macro.body))
        ]

    def is_class_name(self, name: bytes) -> bool:
        return _matches(name, self._patterns)

    def mentions_word(self, word: bytes) -> list[Macro]:
        """The macros whose bodies hold this identifier."""
        return self._users.get(word, [])

    @cached_property
    def _users(self) -> dict[bytes, list[Macro]]:
        users = defaultdict(list)
        for macros in self.by_name.values():
            for macro in macros:
                for word in macro.words:
                    users[word].append(macro)
        return users

    @cached_property
    def naming(self) -> frozenset[bytes]:
        """The macros whose expansion may name a kernel class."""
        users = self._users
        pieces = [fixed_part(pattern) for pattern in self._patterns]
        pending = [word for word in users if any(piece in word for piece in pieces) and self.is_class_name(word)]
        found: set[bytes] = set()
        while pending:
            fresh = {macro.name for macro in self.mentions_word(pending.pop())} - found
            found |= fresh
            pending.extend(fresh)
        return frozenset(found)

    def mentions(self, code: bytes) -> list[Span]:
        """Where `code` holds a class-name macro or a macro that leads to one."""
        return sorted(
            {
                span
                for piece in self._pieces
                for span in words_with(code, piece)
                if (name := code[span.start : span.end]) in self.naming or (name.isascii() and self.is_class_name(name))
            }
        )

    @cached_property
    def _pieces(self) -> set[bytes]:
        # A few shared prefixes are quicker to search for than every name.
        return {name[:5] for name in self.naming} | {fixed_part(pattern) for pattern in self._patterns}

    def candidates(self, name: bytes, offset: int) -> list[Macro]:
        """The definitions that may be in force at `offset`, latest first."""
        macros = self.by_name.get(name, [])
        guards = self._preprocessor.guards_at(offset)
        found = []
        for index in reversed(range(bisect_left(macros, offset, key=lambda macro: macro.span.start))):
            found.append(macros[index])
            if macros[index].span.start >= 0 and covers(macros[index].guards, guards):
                break
        return found

    def definition(self, name: bytes, offset: int) -> Macro | None:
        """The one definition in force at `offset` in every configuration."""
        if not (found := self.candidates(name, offset)) or found[0].body is None:
            return None
        if found[0].span.start < 0:
            return found[0] if len({(macro.parameters, macro.body) for macro in found}) == 1 else None
        return found[0] if covers(found[0].guards, self._preprocessor.guards_at(offset)) else None

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        """One step of expansion; None if the arguments do not fit."""
        parameters = list(macro.parameters or ())
        if parameters[-1:] == [b"..."]:
            parameters[-1] = b"__VA_ARGS__"
            arguments = [*arguments[: len(parameters) - 1], b",".join(arguments[len(parameters) - 1 :])]
        if len(parameters) != len(arguments) and (parameters or arguments != [b""]):
            return None
        if macro not in self._formats:
            self._formats[macro] = self._format(macro, parameters)
        pattern = self._formats[macro]
        self._budget -= len(pattern) + _COST_OF_A_CALL + pattern.count(b"%(") * max(map(len, arguments), default=0)
        if depth > MAX_EXPANSION_DEPTH or self._budget < 0:
            limits = f"{MAX_EXPANSION_DEPTH} levels or {MAX_EXPANSION_BYTES >> 20} MB"
            raise Unreadable("limit-exceeded", offset, f"macros expand past {limits}")
        return pattern % dict(zip(parameters, arguments, strict=False))

    def _format(self, macro: Macro, parameters: list[bytes]) -> bytes:
        body = macro.body or b""
        if macro.span.start >= 0:
            body = self._site.sub(lambda match: b"%b@%d@" % (match[0], macro.span.start + match.end()), body)
        body = body.replace(b"%", b"%%")
        return _PASTE.sub(b"", WORD.sub(lambda word: b"%%(%b)b" % word[0] if word[0] in parameters else word[0], body))

    def kernel(self, name: bytes, arguments: bytes | None, offset: int, depth: int = 0) -> tuple[bytes, Kernel] | None:
        """The class that `name(arguments)` stands for, with the keyword that an alias macro puts before it."""
        prefix = self._key_prefixes.get(name)
        if prefix is None and self.is_class_name(name):
            # ONNX Runtime's macros paste alike, so TYPED(a_b) and TWO_TYPED(a, b) name one class.
            prefix = self._key_prefixes[name] = b"" if _matches(name, (ORT_CLASS_NAME_MACROS,)) else name + b":"
        if prefix is not None:
            if arguments is None or (arguments := arguments.translate(None, SPACES)).translate(None, _PLAIN):
                return None
            return b"", Kernel(prefix + arguments.replace(b",", b"_"), name, arguments)
        macro = self.definition(name, offset)
        if macro is None or (macro.parameters is None) != (arguments is None):
            return None
        given = [] if arguments is None else squeeze(arguments).split(b",")
        if not self.by_name.keys().isdisjoint(given):  # the preprocessor would expand these first
            return None
        alias = _ALIAS.fullmatch(self.expand(macro, given, offset, depth) or b"")
        inner = self.kernel(alias[2], alias[3], offset, depth + 1) if alias and alias[2] != name else None
        return (alias[1] or inner[0], inner[1]) if alias and inner else None


def without_sites(text: bytes) -> bytes:
    return _SITES.sub(b"", text)


def _definitions(text: Text, preprocessor: Preprocessor) -> Iterator[Macro]:
    for directive in text.directives:
        if directive.name in (b"define", b"undef") and (head := _DEFINE.match(directive.body)):
            body = _STRING.sub(
                lambda string: b'""'.ljust(len(string[0]))[: len(string[0])], directive.body[head.end() :]
            )
            yield Macro(
                head[1],
                None if head[2] is None else tuple(filter(None, squeeze(head[2]).split(b","))),
                body if directive.name == b"define" else None,
                Span(directive.body_start + head.end(), directive.end),
                preprocessor.guards_at(directive.start),
            )
