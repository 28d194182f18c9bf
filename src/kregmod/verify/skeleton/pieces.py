"""Text for the compiler, collected from the places of a file and put in their order."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from kregmod.cpp.expressions import IDENTIFIER, read_condition
from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import CONDITIONAL, OPENING, condition_of
from kregmod.cpp.spans import Directive, Span
from kregmod.cpp.tokens import texts
from kregmod.verify.text.items import Item
from kregmod.verify.text.versions import Version


def within(namespace: Namespace, text: bytes) -> bytes:
    for name in reversed(namespace):
        text = b"namespace %b { %b }" % (name, text)
    return text


def setting_name(macro: str, unchanged: Collection[str]) -> str:
    """Macros from outside get a prefix, so that `_WIN32` or `__GNUC__` can be set like any other."""
    return macro if macro in unchanged else f"KREGMOD_SET_{macro}"


def describes_compiler(macro: str) -> bool:
    """A validator's header may ask what the compiler at hand can do."""
    return re.match(r"__(?:cpp_|cplusplus|GNUC|clang|has_)|_MSC_VER|_MSVC_LANG", macro) is not None


class Pieces:
    def __init__(self, version: Version, unchanged: Collection[str]) -> None:
        """`unchanged` has the macros that conditions test under their own names."""
        self._version = version
        self._unchanged = unchanged
        self._pieces: list[tuple[int, bytes]] = []

    def add(self, offset: int, text: bytes) -> None:
        self._pieces.append((offset, text))

    def add_span(self, span: Span, text: bytes) -> None:
        """A part of `text`, which has the file's offsets, around the directives in it."""
        position = span.start
        for directive in self._version.text.directives_in(*span):
            self.add(position, text[position : directive.start])
            position = directive.end
        self.add(position, text[position : span.end])

    def add_directives(self) -> None:
        text = self._version.text
        for directive in text.directives:
            if directive.name in CONDITIONAL:
                self.add(directive.start, self._conditional(directive))
            elif directive.name in (b"define", b"undef") or b"_macro" in directive.body:  # push_macro, pop_macro
                self.add(directive.start, text.data[directive.start : directive.end])

    def _conditional(self, directive: Directive) -> bytes:
        if directive.name in (b"else", b"endif"):
            return b"#" + directive.name
        condition = condition_of(directive)
        if not all(name in self._unchanged and describes_compiler(name) for name in IDENTIFIER.findall(condition)):
            condition = str(read_condition(condition))
        renamed = IDENTIFIER.sub(lambda macro: setting_name(macro[0], self._unchanged), condition)
        keyword = b"#if " if directive.name in OPENING else b"#elif "
        return keyword + renamed.encode()

    def add_namespaces(self) -> None:
        outline = self._version.source.outline
        for block in outline.blocks:
            if not block.linkage:
                self.add(block.head, self._version.text.code[block.head : block.open + 1])
                self.add(outline.closing[block.open], b"}")

    def add_helpers(self, items: Iterable[Item]) -> None:
        """A policy's overload for a pointer cannot be constexpr with the real `std::string`, but can be here."""
        for item in items:
            span = item.span
            if item.is_function and not item.is_constant:
                split = item.tokens[texts(item.tokens).index(b"bool")].offset
                self.add_span(Span(span.start, split), self._version.text.data)
                self.add(split, b"KREGMOD_CONSTEXPR")
                span = Span(split, span.end)
            self.add_span(span, self._version.text.data)

    def text(self) -> bytes:
        """With #line, an error names the place in the real file."""
        path = self._version.path.encode(errors="replace").replace(b"\\", b"/").replace(b'"', b"'")
        lines = []
        for offset, text in sorted(self._pieces, key=lambda piece: piece[0]):
            lines.append(b'#line %d "%b"' % (self._version.text.position(offset)[0], path))
            lines.append(text)
        return b"\n".join([*lines, b""])
