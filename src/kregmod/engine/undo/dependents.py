"""What depends on a file: its includers, the build files that list it, and code that counts on its includes."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable

from kregmod.cpp.text import WORD, Directive, blank
from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod.kernels.source import Source
from kregmod.workspace.search import files_with
from kregmod.workspace.tree import HEADERS, SOURCES

_BUILD_FILES = (
    *("CMakeLists.txt", ".cmake", "Makefile", ".mk", "meson.build", "BUILD", ".bazel", ".bzl", ".gn", ".gni"),
    *(".vcxproj", ".vcxitems", ".nuspec", ".podspec"),
)
_FUNCTION_NAME = re.compile(rb"(\w+)\s*\(")
_CONSTANT = re.compile(rb"const(?:expr|eval)", re.IGNORECASE)  # also in a macro's name


def dependents(project: Project, path: str) -> list[str]:
    """The files that may include this one, and the build files that name it."""
    name = os.fsencode(posixpath.basename(path))
    build_files = [other for other in project.files if other.endswith(_BUILD_FILES)]
    return includers(project, path) + files_with(project.tree.root, build_files, [name])


def includers(project: Project, path: str) -> list[str]:
    """The C++ files that may include this one directly. One that cannot be read counts."""
    name = os.fsencode(posixpath.basename(path))
    suspects = project.sources_with([name]) if path.endswith(HEADERS) else _includers_of_sources(project)
    found = []
    for other in suspects:
        if other != path and _may_include(project, other, path, name):
            found.append(other)
    return found


def _includers_of_sources(project: Project) -> list[str]:
    """Few files include a source, so one search serves every provider."""
    endings: list[bytes] = []
    for suffix in SOURCES:
        endings += (suffix.encode() + b'"', suffix.encode() + b">")
    return project.sources_with(endings)


def _may_include(project: Project, includer: str, path: str, name: bytes) -> bool:
    try:
        if name not in (project.read(includer) or b"").replace(b"\0", b""):
            return False
    except OSError:
        return True
    source = project.source(includer)
    if source is None:
        return True
    for directive in source.text.directives:
        if name not in directive.body:
            continue
        located = project.locate(_spelling_of(directive), includer) if directive.name == b"include" else []
        if path in located or not located:  # a macro may hold the name, or an unknown include path lead to it
            return True
    return False


def _spelling_of(include: Directive) -> str:
    return os.fsdecode(include.body.strip()[1:-1])


def remove_includes(draft: Draft, includes: Iterable[Directive]) -> None:
    """Deletes these, but not their comments, nor a header's `<name>` that its includers may count on."""
    text = draft.text
    for include in includes:
        spelling = include.body.strip()
        if draft.is_header and spelling.startswith(b"<") and _is_counted_on(draft, spelling):
            continue
        comments = text.comments_in(include.start, include.end)
        draft.delete(include.start, comments[0].start if comments else include.end)


def _is_counted_on(draft: Draft, spelling: bytes) -> bool:
    """Whether a file uses `std::name`, and has `<name>` through this header alone."""
    project = draft.project
    use = b"std::" + spelling[1:-1]
    seen = {draft.path, *draft.removals}
    pending = [draft.path]
    while pending:
        path = pending.pop()
        data = draft.text.data if path == draft.path else project.read(path) or b""
        if _has_another_include(draft, path, data, spelling):
            continue
        if path != draft.path and use in data:
            return True
        if path.endswith(HEADERS):
            further = set(includers(project, path)) - seen
            seen |= further
            pending += further
    return False


def _has_another_include(draft: Draft, path: str, data: bytes, spelling: bytes) -> bool:
    includes = draft.project.includes
    if path != draft.path and spelling in data:
        return True
    for header in includes.reachable(path, data):
        if header != draft.path and spelling in includes.text_of(header):
            return True
    return False


def serves_only(draft: Draft, include: Directive, function: bytes) -> bool:
    """Whether a header of constant functions gives the file nothing that it uses but this one."""
    paths = draft.project.locate(_spelling_of(include), draft.path)
    header = draft.project.source(paths[0]) if len(paths) == 1 else None
    names = _function_names(header) if header else None
    if header is None or names is None:
        return False
    names.update(macro.name for macro in header.macros.own)
    used = set(WORD.findall(draft.source.rest))
    for directive in draft.text.directives:
        used.update(WORD.findall(directive.body) if directive.name != b"include" else ())
    if not used.isdisjoint(names - {function}):
        return False
    includes, data = draft.project.includes, draft.text.data
    otherwise = includes.reachable(draft.path, data[: include.start] + data[include.end :])
    return set(includes.reachable(paths[0], header.text.data)).issubset(otherwise)


def _function_names(header: Source) -> set[bytes] | None:
    """None if the header declares anything but constant functions."""
    code = bytearray(header.text.code)
    names = set()
    for body in header.outline.bodies:
        item = header.outline.item(body)
        name = _FUNCTION_NAME.search(header.text.code, item.start, body.start)
        if name is None or not _CONSTANT.search(header.text.code, item.start, name.start()):
            return None
        names.add(name[1])
        blank(code, *item)
    return None if b";" in code else names
