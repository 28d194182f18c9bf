"""The C++ standard that a file is built with."""

from __future__ import annotations

import posixpath
import re

from kregmod.workspace.tree import Tree, folders_above
from kregmod_codemods import settings

_DRAFTS = {b"98": 3, b"0x": 11, b"1y": 14, b"1z": 17}
_COMMENT = re.compile(rb"#.*")
# A project that sets the standard may still name other ones in flags, to probe the compiler.
_STANDARDS = (
    re.compile(rb'CXX_STANDARD\s+"?(\d\d)\b'),
    re.compile(rb"(?:cxx_std_|[-/]std[=:](?:c|gnu)\+\+)(\d\d|0x|1y|1z)\b"),
)


def cxx_standard(tree: Tree, path: str) -> int | None:
    """The setting, else the oldest standard that the nearest CMake project names."""
    if tree.config.get(settings.CXX_STANDARD):
        return tree.config.get(settings.CXX_STANDARD)
    modules = [name for name in tree.files if name.endswith(".cmake")]
    for folder in folders_above(path):
        places = (folder, posixpath.join(folder, "cmake"))
        projects = [posixpath.join(place, "CMakeLists.txt") for place in places]
        for pattern in _STANDARDS:
            for names in (projects, [name for name in modules if posixpath.dirname(name) in places]):
                text = _COMMENT.sub(b"", b"\n".join(tree.read(name) or b"" for name in names))
                if found := pattern.findall(text):
                    return min(_DRAFTS.get(number) or int(number) for number in found)
    return None
