"""The macros through which a file names kernels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property

from kregmod.cpp.macros import Macro, MacroTable
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import SPACES, WORD_BYTES, Span, Text, squeeze, words_with
from kregmod.kernels.model import Kernel
from kregmod.workspace.settings import ORT_CLASS_NAME_MACROS

# An expansion carries `@offset@` where a keyword would go in the #define that the text came from.
SITE = rb"(?:@(\d+)@)?"
_SITES = re.compile(rb"@\d+@")
_ALIAS = re.compile(rb"\s*(?:(class|struct)\s+)?(\w+)\s*(?:\(([^()]*)\))?\s*")
_PLAIN = bytes(WORD_BYTES) + b","


def fixed_part(pattern: str) -> bytes:
    """The longest text that every name matching a `class-name-macros` pattern contains."""
    return max(pattern.split("*"), key=len).encode()


@cache
def _matches(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)


def without_sites(text: bytes) -> bytes:
    return _SITES.sub(b"", text)


class Macros(MacroTable):
    def __init__(
        self,
        text: Text,
        preprocessor: Preprocessor,
        patterns: tuple[str, ...],
        template: bytes,
        inherited: Iterable[Macro],
    ) -> None:
        super().__init__(text, preprocessor, inherited)
        self._patterns = patterns
        self._site = re.compile(rb"\b%b\s*<\s*" % template)
        self._key_prefixes: dict[bytes, bytes] = {}

    def _body(self, macro: Macro) -> bytes:
        body = super()._body(macro)
        if macro.span.start < 0:
            return body
        return self._site.sub(lambda match: b"%b@%d@" % (match[0], macro.span.start + match.end()), body)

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
