"""Writes a new file as the files beside it are written: their licence heading, include guard and line ending."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple, TypeVar

from kregmod.cpp.includes import guard_macro
from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod.workspace.tree import stem_of
from kregmod_codemods.generated import BLOCK_COMMENT

_Habit = TypeVar("_Habit")

_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_SOURCES = (".cc", ".cpp", ".cxx")
_SAMPLE = 9
_BOM = b"\xef\xbb\xbf"
_TOP_COMMENT = re.compile(rb"\s*((?://.*\n)+|%b)" % BLOCK_COMMENT)
_LEGAL = re.compile(rb"copyright|licen[cs]e|spdx", re.IGNORECASE)


class _Neighbour(NamedTuple):
    path: str
    text: bytes  # with LF
    newline: bytes


def create_like_neighbours(draft: Draft, path: str, body: bytes) -> None:
    """`body` has LF line endings, and a header's has no guard yet."""
    if draft.project.exists(path):
        return
    neighbours = _neighbours(draft.project, path) or [_read(draft.path, draft.text.data)]
    if path.endswith(_HEADERS):
        body = _guarded(path, body, neighbours)
    if heading := _licence(neighbours):
        body = heading + b"\n" + body
    newlines = [neighbour.newline for neighbour in neighbours]
    draft.create(path, body.replace(b"\n", _most_common(newlines)))


@lru_cache(maxsize=8)  # each provider asks about the same header
def _neighbours(project: Project, path: str) -> list[_Neighbour]:
    """Files of the same kind in its folder, else any C++ there."""
    folder = posixpath.dirname(path)
    same_kind = _HEADERS if path.endswith(_HEADERS) else _SOURCES
    return _sample(project, folder, same_kind) or _sample(project, folder, _HEADERS + _SOURCES)


def _sample(project: Project, folder: str, suffixes: tuple[str, ...]) -> list[_Neighbour]:
    """A few files, evenly spread over those of the folder."""
    prefix = posixpath.join(folder, "")
    paths = []
    for path in project.files:
        if path.startswith(prefix) and path.endswith(suffixes) and "/" not in path[len(prefix) :]:
            paths.append(path)
    paths.sort()
    stride = 1 + len(paths) // _SAMPLE
    found = []
    for path in paths[::stride]:
        if data := project.read(path):
            found.append(_read(path, data))
    return found


def _read(path: str, data: bytes) -> _Neighbour:
    newline = b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"
    return _Neighbour(path, data.removeprefix(_BOM).replace(b"\r\n", b"\n"), newline)


def _most_common(habits: list[_Habit]) -> _Habit:
    return Counter(habits).most_common(1)[0][0]


def _licence(neighbours: list[_Neighbour]) -> bytes:
    """The commonest one, if most files have any."""
    headings = []
    for neighbour in neighbours:
        comment = _TOP_COMMENT.match(neighbour.text)
        if comment and _LEGAL.search(comment[1]):
            headings.append(_legal_part(comment[1]))
    return _most_common(headings) if 2 * len(headings) >= len(neighbours) else b""


def _legal_part(comment: bytes) -> bytes:
    """As whole lines, without the last paragraphs of a line comment where they describe the one file."""
    if comment.startswith(b"/*"):
        return comment + b"\n"
    paragraphs = comment.split(b"//\n")
    while not _LEGAL.search(paragraphs[-1]):
        paragraphs.pop()
    return b"//\n".join(paragraphs)


def _guarded(path: str, body: bytes, neighbours: list[_Neighbour]) -> bytes:
    headers = []
    with_pragma = 0
    for neighbour in neighbours:
        if neighbour.path.endswith(_HEADERS):
            headers.append(neighbour)
            if guard_macro(neighbour.text) == b"":
                with_pragma += 1
    if 2 * with_pragma > len(headers):
        return b"#pragma once\n\n" + body
    name = _guard_name(path, headers)
    return b"#ifndef %b\n#define %b\n\n%b\n#endif  // %b\n" % (name, name, body, name)


def _guard_name(path: str, headers: list[_Neighbour]) -> bytes:
    """A neighbour's guard with this file's name in it, else the whole path, as cpplint asks."""
    names = []
    for header in headers:
        if guard := guard_macro(header.text):
            before, stem, after = guard.rpartition(_macro_name(stem_of(header.path)))
            if stem:
                names.append(before + _macro_name(stem_of(path)) + after)
    return _most_common(names) if names else _macro_name(path).lstrip(b"_0123456789") + b"_"


def _macro_name(text: str) -> bytes:
    return re.sub(r"[^A-Za-z0-9]", "_", text).upper().encode()
