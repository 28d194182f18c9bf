"""The translation units that a file is part of, through the files that include it."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kregmod.verify.versions import Side
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n]+)[">]')  # #include "a/kernels.cc" gives a/kernels.cc


class Inclusion(NamedTuple):
    path: str  # of the file that includes another
    above: bytes  # its text, up to the #include


class Units:
    """Unlike `Includes`, this follows includes backwards, and to files that are not named like headers."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._inclusions: dict[tuple[Side, str], list[Inclusion]] = {}

    def inclusions(self, side: Side, path: str) -> list[Inclusion]:
        """Each #include that leads to a file, directly or not."""
        if (side, path) not in self._inclusions:
            self._inclusions[side, path] = self._find_inclusions(side, path)
        return self._inclusions[side, path]

    def _find_inclusions(self, side: Side, path: str) -> list[Inclusion]:
        found = []
        seen = {path}
        pending = [path]
        while pending:
            for inclusion in self._direct_inclusions(side, pending.pop()):
                found.append(inclusion)
                if inclusion.path not in seen:
                    seen.add(inclusion.path)
                    pending.append(inclusion.path)
        return found

    def included(self, side: Side, path: str, data: bytes) -> set[str]:
        """The files that some text of a file includes, directly or not."""
        found = set(side.includes.reachable(path, data))
        pending = list(self._sources_included(side, path, data))
        while pending:
            source = pending.pop()
            if source not in found:
                text = side.includes.text_of(source)
                found.update([source], side.includes.reachable(source, text))
                pending += self._sources_included(side, source, text)
        return found

    def companions(self, side: Side, path: str) -> set[str]:
        """The files that are compiled together with one, apart from those that it includes itself."""
        found = set()
        for inclusion in self.inclusions(side, path):
            found.add(inclusion.path)
            found |= self.included(side, inclusion.path, side.includes.text_of(inclusion.path))
        return found - {path, *side.includes.reachable(path, side.includes.text_of(path))}

    def _direct_inclusions(self, side: Side, path: str) -> Iterator[Inclusion]:
        name = posixpath.basename(path)
        for includer in self._includers_by_name.get(name, ()):
            data = side.includes.text_of(includer)
            for offset, spelling in _includes_in(data):
                if spelling.endswith(name) and path in self._locate(side, spelling, includer):
                    yield Inclusion(includer, data[:offset])

    def _sources_included(self, side: Side, path: str, data: bytes) -> Iterator[str]:
        for _, spelling in _includes_in(data):
            if not spelling.endswith(HEADERS):
                yield from self._locate(side, spelling, path)

    def _locate(self, side: Side, spelling: str, includer: str) -> list[str]:
        if spelling.endswith(HEADERS):
            return side.includes.locate(spelling, includer)
        named = self._sources_by_name.get(posixpath.basename(spelling), [])
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), spelling))
        if beside in named:
            return [beside]
        ending = "/" + spelling.rpartition("../")[2]
        found = []
        for path in named:
            if f"/{path}".endswith(ending):
                found.append(path)
        return found

    @cached_property
    def _sources_by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._tree.files:
            if path.endswith(CPP_FILES) and not path.endswith(HEADERS):
                found[posixpath.basename(path)].append(path)
        return found

    @cached_property
    def _includers_by_name(self) -> dict[str, list[str]]:
        """For each file name, the files of the working tree that have an #include of it."""
        found = defaultdict(list)
        for path in self._tree.files:
            if path.endswith(CPP_FILES):
                for name in self._names_included_by(path):
                    found[name].append(path)
        return found

    def _names_included_by(self, path: str) -> set[str]:
        names = set()
        with suppress(OSError):  # as for headers, a file that cannot be read is as good as one outside the tree
            for _, spelling in _includes_in((self._tree.root / path).read_bytes()):
                names.add(posixpath.basename(spelling))
        return names


def _includes_in(data: bytes) -> Iterator[tuple[int, str]]:
    """The offset and the spelling of each."""
    end = data.find(b"\n", data.rfind(b"#") + 1)  # spares the search most of a large file of numbers
    for match in _INCLUDE.finditer(data, 0, end if end >= 0 else len(data)):
        yield match.start(), match[1].decode(errors="surrogateescape")
