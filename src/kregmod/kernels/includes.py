"""Follows a file's includes through the tree, to the headers that declare kernels, templates or their macros."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.scopes import brace_surplus, macro_bodies
from kregmod.cpp.text import words_with
from kregmod.kernels.macros import fixed_part
from kregmod.kernels.source import Source, may_hold_tables
from kregmod.workspace.tree import HEADERS, Tree, folders_above

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')


class _Header(NamedTuple):
    data: bytes
    included: list[str]
    source: Source | None  # set if it says something about kernels


class Includes:
    """Conditions are ignored: a header that any configuration includes counts."""

    def __init__(self, tree: Tree, read: Callable[[str], bytes | None] | None = None) -> None:
        self._tree = tree
        self._read = read or tree.read
        config = tree.config
        names = (config.entry_template.encode(), config.table_type.encode(), *map(fixed_part, config.class_name_macros))
        self._needles = [name for name in names if not any(other != name and other in name for other in names)]
        self._headers: dict[str, _Header] = {}
        self._endings: dict[bytes, dict[str, set[bytes]]] = defaultdict(dict)
        self._found: dict[str, list[str]] = {}
        self._macros: dict[str, dict[bytes, list[bytes]]] = {}
        self._surplus: dict[str, int] = {}

    def source(self, path: str, data: bytes) -> Source:
        """The model of a file with this content, in the light of its headers."""
        config = self._tree.config
        return Source(data, config, self.headers(path, data) if may_hold_tables(data, config) else ())

    def headers(self, path: str, data: bytes) -> list[Source]:
        return [source for header in self.reachable(path, data) if (source := self._header(header).source)]

    def reachable(self, path: str, data: bytes) -> list[str]:
        seen, pending = {path}, list(self.direct(path, data))
        while pending:
            if (header := pending.pop()) not in seen:
                seen.add(header)
                pending += self._header(header).included
        return sorted(seen - {path})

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
        ending = word[-6:]  # generated names end alike, so one search of each header serves them all
        known = self._endings[ending]
        for header in headers:
            if header not in known:
                data = self.text_of(header)
                known[header] = {data[start:end] for start, end in words_with(data, ending)}
        return [header for header in headers if word in known[header]]

    def _header(self, path: str) -> _Header:
        if path not in self._headers:
            data, source = b"", None
            # One that cannot be read is as good as a header outside the tree; it is reported if it is selected.
            with suppress(OSError, Unreadable):
                data = self._read(path) or b""
                if any(needle in data for needle in self._needles):
                    source = Source(data, self._tree.config)
            self._headers[path] = _Header(data, list(self.direct(path, data)), source)
        return self._headers[path]

    def direct(self, path: str, data: bytes) -> Iterator[str]:
        for quoted, angled in _INCLUDE.findall(data):
            yield from self.locate((quoted or angled).decode(errors="surrogateescape"), path, beside=bool(quoted))

    def locate(self, spelling: str, includer: str, *, beside: bool = True) -> list[str]:
        """The files that an include may mean: the one beside the includer, else the nearest whose paths end so."""
        named = self._by_name.get(spelling.rpartition("/")[2])
        if not named:
            return []
        if beside:
            neighbour = includer[: includer.rfind("/") + 1] + spelling
            if (neighbour := posixpath.normpath(neighbour) if "./" in spelling else neighbour) in named:
                return [neighbour]
        if spelling not in self._found:
            self._found[spelling] = [path for path in named if f"/{path}".endswith("/" + spelling)]
        found = self._found[spelling]
        if len(found) > 1:
            for folder in folders_above(includer):
                if near := [path for path in found if path.startswith(folder + "/")]:
                    return near
        return found

    def is_missing(self, spelling: str, includer: str) -> bool:
        """Whether an include names a folder of the tree, unlike `gsl/gsl`, but no file in it."""
        folder = "/" + spelling[: spelling.rfind("/") + 1]
        ours = folder == "/" or any(folder in f"/{path}" for path in self._tree.files)
        return ours and spelling.endswith(HEADERS) and not self.locate(spelling, includer)

    @cached_property
    def _by_name(self) -> dict[str, dict[str, None]]:
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for path in self._tree.files:
            if path.endswith(HEADERS):
                found[path.rpartition("/")[2]][path] = None
        return found
