"""The C++ standard that a file is built with."""

from __future__ import annotations

import posixpath
import re

from kregmod.tree import Tree, folders_above

_COMMENT = re.compile(rb"#.*")
# A project that sets the standard may still name other ones in flags, to probe the compiler.
_STANDARDS = (
    re.compile(rb'CXX_STANDARD\s+"?(\d\d)\b'),
    re.compile(rb"(?:cxx_std_|[-/]std[=:](?:c|gnu)\+\+)(\d\d)\b"),
)


def cxx_standard(tree: Tree, path: str) -> int | None:
    """The setting, else the oldest standard that the nearest CMake project names."""
    if tree.config.cxx_standard:
        return tree.config.cxx_standard
    for folder in folders_above(path):
        for name in ("CMakeLists.txt", "cmake/CMakeLists.txt"):
            text = _COMMENT.sub(b"", tree.read(posixpath.join(folder, name)) or b"")
            for pattern in _STANDARDS:
                if found := [int(number) for number in pattern.findall(text)]:
                    return min(3 if number == 98 else number for number in found)
    return None
