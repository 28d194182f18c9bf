"""Follows a file's includes through the tree, to the headers that declare kernels, templates or their macros."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.locating import Locator, folder_of
from kregmod.cpp.scopes import brace_surplus, macro_bodies
from kregmod.cpp.text import words_with
from kregmod.kernels.macros import fixed_part
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.workspace.search import Needles
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import HEADERS, Tree

# `#include "a/b.h"`, `#include <a/b.h>`
_INCLUDE = re.compile(
    rb"""
    \# [ \t]* include [ \t]*
    (?: " (?P<quoted> [^"\n]+ ) " | < (?P<angled> [^>\n]+ ) > )
    """,
    re.VERBOSE,
)
_ENDING_LENGTH = 6


class _Header(NamedTuple):
    data: bytes
    included: list[str]
    source: Source | None  # set if it says something about kernels


def _needles(config: Config) -> Needles:
    """A header holds one if it says something about kernels."""
    names = [config.entry_template.encode(), config.table_type.encode()]
    names += map(fixed_part, config.class_name_macros)
    return Needles(names)


class Includes:
    """Conditions are ignored: a header that any configuration includes counts."""

    def __init__(self, tree: Tree, read: Callable[[str], bytes | None] | None = None) -> None:
        self._tree = tree
        self._read = read or tree.read
        self._needles = _needles(tree.config)
        self._headers: dict[str, _Header] = {}
        self._endings: dict[bytes, dict[str, set[bytes]]] = defaultdict(dict)
        self._macros: dict[str, dict[bytes, list[bytes]]] = {}
        self._surplus: dict[str, int] = {}

    def source(self, path: str, data: bytes) -> Source:
        """The model of a file with this content, in the light of its headers."""
        config = self._tree.config
        if not may_hold_tables(data, config):
            return Source(data, config)
        return Source(data, config, self.headers(path, data))

    def headers(self, path: str, data: bytes) -> list[Source]:
        """The models of the reachable headers that say something about kernels."""
        sources = []
        for header in self.reachable(path, data):
            source = self._header(header).source
            if source:
                sources.append(source)
        return sources

    def reachable(self, path: str, data: bytes) -> list[str]:
        """The files that a file with this content includes, directly or not."""
        seen = {path}
        pending = list(self.direct(path, data))
        while pending:
            header = pending.pop()
            if header not in seen:
                seen.add(header)
                pending += self._header(header).included
        seen.remove(path)
        return sorted(seen)

    def text_of(self, header: str) -> bytes:
        return self._header(header).data

    def macro_bodies(self, headers: Sequence[str]) -> dict[bytes, list[bytes]]:
        """The definitions of every macro in these headers."""
        bodies: dict[bytes, list[bytes]] = {}
        for header in headers:
            if header not in self._macros:
                self._macros[header] = macro_bodies(self.text_of(header))
            for name, own in self._macros[header].items():
                bodies[name] = bodies[name] + own if name in bodies else own
        return bodies

    def brace_surplus(self, header: str) -> int:
        """How many more braces a header opens than it closes."""
        if header not in self._surplus:
            self._surplus[header] = brace_surplus(self.text_of(header))
        return self._surplus[header]

    def naming(self, headers: Sequence[str], word: bytes) -> list[str]:
        """Those of the headers that hold an identifier, if only in a comment."""
        ending = word[-_ENDING_LENGTH:]  # generated names end alike, so one search of each header serves them all
        known = self._endings[ending]
        found = []
        for header in headers:
            if header not in known:
                data = self.text_of(header)
                known[header] = {data[start:end] for start, end in words_with(data, ending)}
            if word in known[header]:
                found.append(header)
        return found

    def _header(self, path: str) -> _Header:
        if path not in self._headers:
            self._headers[path] = self._read_header(path)
        return self._headers[path]

    def _read_header(self, path: str) -> _Header:
        data = b""
        source = None
        # One that cannot be read is as good as a header outside the tree; it is reported if it is selected.
        with suppress(OSError, Unreadable):
            data = self._read(path) or b""
            if self._needles.are_in(data):
                source = Source(data, self._tree.config)
        return _Header(data, list(self.direct(path, data)), source)

    def direct(self, path: str, data: bytes) -> Iterator[str]:
        for quoted, angled in _INCLUDE.findall(data):
            spelling = (quoted or angled).decode(errors="surrogateescape")
            yield from self.locate(spelling, path, beside=bool(quoted))

    def locate(self, spelling: str, includer: str, *, beside: bool = True) -> list[str]:
        """The headers that an include may mean. Unlike for definitions, an included source does not count."""
        return self._locator.locate(spelling, includer, beside=beside)

    def is_missing(self, spelling: str, includer: str) -> bool:
        """Whether an include names a folder of the tree, unlike `gsl/gsl`, but no file in it."""
        if not spelling.endswith(HEADERS) or self.locate(spelling, includer):
            return False
        folder = "/" + folder_of(spelling)
        return folder == "/" or any(folder in f"/{path}" for path in self._tree.files)

    @cached_property
    def _locator(self) -> Locator:
        headers = [path for path in self._tree.files if path.endswith(HEADERS)]
        return Locator(headers)
