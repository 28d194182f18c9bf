"""The macros through which a file names kernels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache

from kregmod.cpp.macro_table import MacroTable
from kregmod.cpp.macros import Macro
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.spans import Span
from kregmod.cpp.text import WORD_BYTES, squeeze, words_with
from kregmod.kernels.model import Kernel
from kregmod.workspace.settings import ORT_CLASS_NAME_MACROS

# An expansion carries `@offset@` where a keyword would go in the #define that the text came from.
SITE = rb"(?:@(?P<site>\d+)@)?"
_SITES = re.compile(rb"@\d+@")
# The whole expansion of an alias macro: `class CLASS_NAME(a, b)`.
_ALIAS = re.compile(
    rb"""
    \s* (?: (?P<keyword> class | struct ) \s+ )?
    (?P<name> \w+ ) \s*
    (?: \( (?P<arguments> [^()]* ) \) )? \s*
    """,
    re.VERBOSE,
)
_PREFIX_LENGTH = 5
_KERNELS_REMEMBERED = 8192
_PLAIN = bytes(WORD_BYTES) + b","


def fixed_part(pattern: str) -> bytes:
    """The longest text that every name matching a `class-name-macros` pattern contains."""
    return max(pattern.split("*"), key=len).encode()


@cache
def is_class_name(name: bytes, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.decode(), pattern) for pattern in patterns)


def key_prefix(name: bytes, patterns: tuple[str, ...]) -> bytes | None:
    """What the keys of a class-name macro's kernels start with; None for any other name."""
    if not is_class_name(name, patterns):
        return None
    if is_class_name(name, (ORT_CLASS_NAME_MACROS,)):
        return b""  # ONNX Runtime's macros paste alike, so TYPED(a_b) and TWO_TYPED(a, b) name one class
    return name + b":"


@lru_cache(maxsize=_KERNELS_REMEMBERED)
def _named_kernel(prefix: bytes, macro: bytes, written: bytes) -> tuple[bytes, Kernel] | None:
    """Remembered, because a run meets each kernel in its declaration, its entry and the planned output."""
    arguments = squeeze(written)
    odd_bytes = arguments.translate(None, _PLAIN)
    if odd_bytes:
        return None
    key = prefix + arguments.replace(b",", b"_")
    return b"", Kernel(key, macro, arguments)


def without_sites(text: bytes) -> bytes:
    return _SITES.sub(b"", text)


class Macros(MacroTable):
    def __init__(
        self,
        preprocessor: Preprocessor,
        patterns: tuple[str, ...],
        template: bytes,
        inherited: Iterable[Macro],
    ) -> None:
        super().__init__(preprocessor, inherited)
        self._patterns = patterns
        self._site = re.compile(rb"\b%b\s*<\s*" % template)
        self._with_sites: dict[Macro, Macro] = {}
        self._key_prefixes: dict[bytes, bytes | None] = {}

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        def with_site(opening: re.Match[bytes]) -> bytes:
            return b"%b@%d@" % (opening[0], macro.span.start + opening.end())

        if macro not in self._with_sites and not macro.is_inherited:
            self._with_sites[macro] = replace(macro, body=self._site.sub(with_site, macro.body or b""))
        return super().expand(self._with_sites.get(macro, macro), arguments, offset, depth)

    @cached_property
    def exported(self) -> list[Macro]:
        """The definitions that bear on kernels, as a file that includes this one sees them."""
        exported = []
        for macro in self.own:
            if macro.body is None:
                continue
            if macro.name in self.naming or self.is_class_name(macro.name) or self._site.search(macro.body):
                exported.append(replace(macro, span=Span(-1, -1), guards=()))
        return exported

    def is_class_name(self, name: bytes) -> bool:
        return is_class_name(name, self._patterns)

    @cached_property
    def naming(self) -> frozenset[bytes]:
        """The macros whose expansion may name a kernel class."""
        pending = []
        for piece in map(fixed_part, self._patterns):
            for word in self._users:
                if piece in word and self.is_class_name(word):
                    pending.append(word)
        found: set[bytes] = set()
        while pending:
            for macro in self.mentions_word(pending.pop()):
                if macro.name not in found:
                    found.add(macro.name)
                    pending.append(macro.name)
        return frozenset(found)

    def mentions(self, code: bytes) -> list[Span]:
        """Where `code` holds a class-name macro or a macro that leads to one."""
        spans = set()
        for piece in self._pieces:
            for span in words_with(code, piece):
                name = code[span.start : span.end]
                if name in self.naming or (name.isascii() and self.is_class_name(name)):
                    spans.add(span)
        return sorted(spans)

    @cached_property
    def _pieces(self) -> set[bytes]:
        pieces = set(map(fixed_part, self._patterns))
        for name in self.naming:
            pieces.add(name[:_PREFIX_LENGTH])  # a few shared prefixes are quicker to search for than every name
        return pieces

    def kernel(self, name: bytes, arguments: bytes | None, offset: int, depth: int = 0) -> tuple[bytes, Kernel] | None:
        """The class that `name(arguments)` stands for, with the keyword that an alias macro puts before it."""
        if name not in self._key_prefixes:
            self._key_prefixes[name] = key_prefix(name, self._patterns)
        prefix = self._key_prefixes[name]
        if prefix is None:
            return self._aliased_kernel(name, arguments, offset, depth)
        if arguments is None:
            return None
        return _named_kernel(prefix, name, arguments)

    def _aliased_kernel(
        self, name: bytes, arguments: bytes | None, offset: int, depth: int
    ) -> tuple[bytes, Kernel] | None:
        macro = self.definition(name, offset)
        if macro is None or (macro.parameters is None) != (arguments is None):
            return None
        given = [] if arguments is None else squeeze(arguments).split(b",")
        if not self.by_name.keys().isdisjoint(given):  # the preprocessor would expand these first
            return None
        expansion = self.expand(macro, given, offset, depth)
        alias = _ALIAS.fullmatch(expansion or b"")
        if alias is None or alias["name"] == name:
            return None
        inner = self.kernel(alias["name"], alias["arguments"], offset, depth + 1)
        if inner is None:
            return None
        inner_keyword, kernel = inner
        return alias["keyword"] or inner_keyword, kernel
