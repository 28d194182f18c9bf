"""Whether a definition's guard means the same in its table's file."""

from __future__ import annotations

import re
from functools import cache

from kregmod.cpp.conditions import Guards
from kregmod.cpp.expressions import IDENTIFIER
from kregmod.cpp.preprocessor import CONDITIONAL
from kregmod.cpp.text import WORD
from kregmod.kernels.index import Index
from kregmod.kernels.provider import Place
from kregmod.workspace.tree import BUILD_FILES

_PREDEFINED = re.compile(r"__(?!cpp_lib|GLIBC)\w+|_WIN\d+|_MSC_VER|_M_\w+|NDEBUG")
_SET_BY_BUILD = rb"[-/]D\s*%(name)b\b | (?i:definitions) [^)]* \b%(name)b\b"


class GuardMeaning:
    def __init__(self, index: Index) -> None:
        self._includes = index.includes
        self._macros = cache(index.includes.macros)
        self._outside = cache(self._outside_headers)
        self._is_set_by_build = cache(self._search_build_files)

    def difference(self, guards: Guards, path: str, place: Place) -> str | None:
        """Why guards that stand in the file `path` may hold in other builds there than in the table's file."""
        for name in sorted(set(IDENTIFIER.findall(" ".join(guards)))) if path != place.path else ():
            here, there = (self._macros(file).by_name.get(name.encode(), []) for file in (path, place.path))
            if here != there:
                return f"its #if tests {name}, which {path} and {place.path} do not get from the same #define"
            if not here and self._outside(path) != self._outside(place.path) and not self._is_shared(name, place):
                return (
                    f"its #if tests {name}, which may come from a header that only one of {path} and {place.path} has"
                )
        return None

    def _outside_headers(self, path: str) -> set[str]:
        """Those outside the tree. Of the C++ library's, only the ones that wrap C's define macros for programs."""
        found = set()
        for _, include in self._includes.walk([path]):
            spelling = include.spelling
            if not include.headers and (not spelling.isidentifier() or spelling.startswith(("c", "version"))):
                found.add(spelling)
        return found

    def _is_shared(self, name: str, place: Place) -> bool:
        """Whether the compiler or the build sets it for every file, or the table's file tests it already."""
        directives = place.source.text.directives
        is_tested = any(item.name in CONDITIONAL and name.encode() in WORD.findall(item.body) for item in directives)
        return is_tested or _PREDEFINED.fullmatch(name) is not None or self._is_set_by_build(name)

    def _search_build_files(self, name: str) -> bool:
        tree = self._includes.tree
        pattern = re.compile(_SET_BY_BUILD % {b"name": name.encode()}, re.VERBOSE)
        paths = tree.files_with([path for path in tree.files if path.endswith(BUILD_FILES)], [name.encode()])
        return any(pattern.search(self._includes.text_of(path)) for path in paths)
