"""What depends on a file: its includers, the build files that list it, and code that counts on its includes."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable

from kregmod.cpp.spans import Directive, blank
from kregmod.cpp.text import WORD
from kregmod.engine.draft import Draft
from kregmod.engine.project import Project
from kregmod.kernels.source import Source
from kregmod.workspace.tree import BUILD_FILES, HEADERS

_FUNCTION_NAME = re.compile(rb"(\w+)\s*\(")
_CONSTANT = re.compile(rb"const(?:expr|eval)", re.IGNORECASE)  # also in a macro's name


def dependents(project: Project, path: str) -> list[str]:
    """The files that may include this one, and the build files that name it."""
    name = os.fsencode(posixpath.basename(path))
    build_files = [other for other in project.files if other.endswith(BUILD_FILES)]
    return includers(project, path) + project.tree.files_with(build_files, [name])


def includers(project: Project, path: str) -> list[str]:
    """The C++ files that may include this one directly, or have its name in a macro or in an unresolved include."""
    includes = project.includes
    name = os.fsencode(posixpath.basename(path))
    found = {includer for includer, _ in includes.inclusions(path)}
    for other in project.sources_with([name]) if path.endswith(HEADERS) else ():
        skimmed = includes.skim(other)
        unresolved = [include.directive for include in skimmed.includes if not include.headers]
        if any(name in directive.body for directive in (*skimmed.defines, *unresolved)):
            found.add(other)
    return sorted(found - {path})


def remove_includes(draft: Draft, includes: Iterable[Directive]) -> None:
    """Deletes these, but not their comments, nor a header's `<name>` that its includers may count on."""
    text = draft.text
    for include in includes:
        spelling = include.included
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
    paths = draft.project.includes.resolve(include, draft.path).headers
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
