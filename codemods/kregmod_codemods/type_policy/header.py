"""Where a policy goes in a file's own header, and the namespace that it gets there."""

from __future__ import annotations

import posixpath
import re
from itertools import count

from kregmod.cpp.conditions import Guards, covers
from kregmod.cpp.outline import Namespace
from kregmod.engine.draft import Draft, is_taken
from kregmod.engine.including import build_guards
from kregmod.kernels.names.surroundings import hiding_std
from kregmod.kernels.source import Source
from kregmod.kernels.tables.placement import has_c_linkage
from kregmod.workspace.tree import stem_of
from kregmod_codemods.naming import words_of
from kregmod_codemods.type_policy.calls import POLICY_VARIABLES
from kregmod_codemods.type_policy.policies import read_policies

_CXX_ONLY = re.compile(rb"\b(?:namespace|class|template)\b|::")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh")


def _can_hold_code(header: Source) -> bool:
    """It must be C++ only, and safe to include twice."""
    text = header.text
    if header.is_skipped(0) or b"__cplusplus" in text.data or not _CXX_ONLY.search(text.code):
        return False
    has_pragma_once = any(directive.body.split() == [b"once"] for directive in text.directives)
    return has_pragma_once or header.preprocessor.include_guard is not None


def _is_upset_by_an_includer(draft: Draft, header: str, offset: int) -> bool:
    """Whether another file that is compiled with the header has a macro or a `std` that a policy would trip on."""
    includes = draft.project.includes
    others = set(includes.companions(header)).difference(draft.surroundings.headers, [draft.path])
    if any(macro.name in POLICY_VARIABLES for path in others for macro in includes.skim(path).macros):
        return True
    return hiding_std(includes, sorted(others), draft.source.namespace_at(offset)) is not None


def own_header(draft: Draft, offset: int) -> Draft | None:
    """The companion for the header with the file's name, if the code at the offset sees it and it may be edited."""
    if draft.is_header:
        return None
    project, text = draft.project, draft.text
    for directive in text.directives_in(0, text.next_code(0)):
        for path in project.includes.resolve(directive, draft.path).headers:
            if stem_of(path) != stem_of(draft.path) or not project.may_edit(path):
                continue
            header = project.source(path)
            if header is None:
                return None
            in_force = covers(draft.source.guards_at(directive.start), draft.source.guards_at(offset))
            if in_force and _can_hold_code(header) and not _is_upset_by_an_includer(draft, path, offset):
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
        guard = header.preprocessor.include_guard
        ends.append(guard.directives[-1].start if guard else len(text.data))
    for end in reversed(ends):
        if text.starts_line(end) and covers(build_guards(header, end), guards):
            return text.line_start(end)
    return None


def internal_namespace(draft: Draft, header: Draft) -> bytes:
    """No other header gets the same one, or the linker could take one `inline` table for both."""
    for policy in read_policies(header.source).values():
        if policy.internal:
            return policy.internal
    words = _distinct_words(header)
    if not words or words[0][0].isdigit():
        words.insert(0, "types")
    plain = "_".join([*words, "internal"]).encode()
    name = plain
    numbers = count(2)
    while is_taken(draft, name):
        name = b"%b%d" % (plain, next(numbers))
    return name


def _distinct_words(header: Draft) -> list[str]:
    """Those of its name, after those of as many folders as tell it from its namesakes."""
    own = _words(header.path, 1)
    ending = own[-1] if own else ""
    others = []
    for path in header.project.files:
        if path.endswith(_HEADERS) and ending in path.lower() and path != header.path:
            others.append(path)
    for depth in range(1, header.path.count("/") + 2):
        own = _words(header.path, depth)
        others = _namesakes(others, own, depth)
        if not others:
            return own
    return words_of(header.path.encode(errors="replace"))


def _namesakes(paths: list[str], words: list[str], depth: int) -> list[str]:
    found = []
    for path in paths:
        if _words(path, depth) == words:
            found.append(path)
    return found


def _words(path: str, depth: int) -> list[str]:
    parts = posixpath.splitext(path)[0].split("/")
    return words_of("_".join(parts[-depth:]).encode(errors="replace"))
