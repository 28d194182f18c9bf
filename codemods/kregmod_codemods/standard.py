"""The C++ standard that a file is built with."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from functools import lru_cache

from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod_codemods.shared import CXX_STANDARD

_DEFAULT = 17
_DRAFTS = {b"98": 3, b"0x": 11, b"1y": 14, b"1z": 17}
_COMMENT = re.compile(rb"#.*")
_VARIABLE = re.compile(rb'CXX_STANDARD\s+"?(\d\d)\b')
# `cxx_std_17`, `-std=gnu++1z`, `/std:c++20`
_FLAG = re.compile(
    rb"""
    (?: cxx_std_ | [-/]std[=:] (?:c|gnu) \+\+ )
    ( \d\d | 0x | 1y | 1z ) \b
    """,
    re.VERBOSE,
)


def cxx_standard(draft: Draft, path: str) -> int:
    """The setting, else the oldest standard that the nearest CMake project names."""
    return draft.config.get(CXX_STANDARD) or _from_cmake(draft.project, path)


@lru_cache(maxsize=8)  # each provider asks about the same header
def _from_cmake(project: Project, path: str) -> int:
    modules: dict[str, list[str]] = defaultdict(list)  # by their folders
    for name in project.files:
        if name.endswith(".cmake"):
            modules[posixpath.dirname(name)].append(name)
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        projects = []
        near = []
        for place in (folder, posixpath.join(folder, "cmake")):
            projects.append(posixpath.join(place, "CMakeLists.txt"))
            near += modules[place]
        # A project that sets the variable may still name other standards in flags, to probe the compiler.
        for pattern, paths in ((_VARIABLE, projects), (_VARIABLE, near), (_FLAG, projects), (_FLAG, near)):
            if standards := _named(project, pattern, paths):
                return min(standards)
    return _DEFAULT


def _named(project: Project, pattern: re.Pattern[bytes], paths: list[str]) -> list[int]:
    standards = []
    for path in paths:
        text = _COMMENT.sub(b"", project.read(path) or b"")
        for number in pattern.findall(text):
            standards.append(_DRAFTS.get(number) or int(number))
    return standards
