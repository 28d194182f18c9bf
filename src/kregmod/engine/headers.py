"""A file's headers: what they bring, and where new code can go in its own one."""

from __future__ import annotations

import re

from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards, condition_of, covers
from kregmod.cpp.text import Directive
from kregmod.engine.draft import Draft
from kregmod.kernels.placement import has_c_linkage
from kregmod.kernels.source import Source
from kregmod.workspace.tree import stem_of

_CXX_ONLY = re.compile(rb"\b(?:namespace|class|template)\b|::")


def is_included_at(draft: Draft, name: bytes, offset: int, likely: bytes) -> bool:
    """Whether an include above the offset, in force there, is `likely` or leads to a header that holds the name."""
    source = draft.source
    includes = includes_in_force(source, offset, source.guards_at(offset))
    for include in includes:  # this first, since it reads no header
        if include.body.strip() == likely:
            return True
    return any(draft.surroundings.brings(include, name) for include in includes)


def includes_in_force(source: Source, end: int, guards: Guards) -> list[Directive]:
    """The includes above `end` that count wherever these guards hold."""
    includes = []
    for directive in source.text.directives_in(0, end):
        if directive.name == b"include" and covers(source.guards_at(directive.start), guards):
            includes.append(directive)
    return includes


def _include_guard_end(source: Source) -> int | None:
    """Where the #endif is, if `#ifndef X`, `#define X` and it enclose the whole file."""
    text = source.text
    if len(text.directives) < 3 or not source.macros.own:
        return None
    first, second, last = text.directives[0], text.directives[1], text.directives[-1]
    if second.name != b"define" or condition_of(first) != f"!defined({source.macros.own[0].name.decode()})":
        return None
    if source.preprocessor.conditionals[-1].span != (first.start, last.end):
        return None
    if text.next_code(0) <= first.start or text.previous_code(len(text.data)) > last.start:
        return None
    return last.start


def build_guards(source: Source, offset: int) -> Guards:
    """The guards at an offset that depend on the build: all but an include guard."""
    guards = source.guards_at(offset)
    return guards if _include_guard_end(source) is None else guards[1:]


def _can_hold_code(header: Source) -> bool:
    """It must be C++ only, and safe to include twice."""
    text = header.text
    if header.is_skipped(0) or b"__cplusplus" in text.data or not _CXX_ONLY.search(text.code):
        return False
    has_pragma_once = any(directive.body.split() == [b"once"] for directive in text.directives)
    return has_pragma_once or _include_guard_end(header) is not None


def own_header(draft: Draft, offset: int) -> Draft | None:
    """The companion for the header with the file's name, if the code at the offset sees it and it may be edited."""
    if draft.is_header:
        return None
    project, text = draft.project, draft.text
    for directive in text.directives_in(0, text.next_code(0)):
        for path in project.includes.direct(draft.path, text.data[directive.start : directive.end]):
            if stem_of(path) != stem_of(draft.path) or not project.may_edit(path):
                continue
            header = project.source(path)
            if header is None:
                return None
            in_force = covers(draft.source.guards_at(directive.start), draft.source.guards_at(offset))
            if in_force and _can_hold_code(header):
                return draft.companion(path, header)
    return None


def place_in_header(header: Source, namespace: Namespace, guards: Guards) -> int | None:
    """The last line of the header's innermost block that code in this namespace, under these guards, would see."""
    text, outline = header.text, header.outline
    ends = []
    for block in sorted(outline.blocks, key=lambda block: (len(block.path), block.open)):
        in_sight = all(block.path) and namespace[: len(block.path)] == block.path
        if in_sight and not has_c_linkage(header, block.open + 1):
            ends.append(outline.closing[block.open])
    if not ends:
        ends.append(_include_guard_end(header) or len(text.data))
    for end in reversed(ends):
        if text.starts_line(end) and covers(build_guards(header, end), guards):
            return text.line_start(end)
    return None
