"""Layout that edits must make: includes, and `#if` wrappers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kregmod.cpp.preprocessor import Branch, Guards, covers, shared_guards
from kregmod.cpp.text import Directive, Text
from kregmod.engine.draft import Draft
from kregmod.kernels.source import Source


def guard_transition(text: Text, old: Sequence[Branch], new: Sequence[Branch]) -> list[bytes]:
    """The directive lines that lead from inside the branches `old` to inside `new`."""
    shorter = min(len(old), len(new))
    same = 0
    while same < shorter and old[same] == new[same]:
        same += 1
    closed, opened = list(old[same:]), list(new[same:])
    if same < shorter and opened[0][: len(closed[0])] == closed[0]:  # a later branch of the same #if
        passed = closed.pop(0)
        opened[0] = opened[0][len(passed) :]
    lines = []
    for branch in reversed(closed):
        lines.append(text.indent(branch[0].start) + b"#endif")
    for branch in opened:
        for directive in branch:
            lines.append(text.indent(directive.start) + text.data[directive.start : directive.end])
    return lines


def _is_included(source: Source, spelling: bytes, guards: Guards) -> bool:
    # An include below the first table comes too late for it.
    first_need = source.tables[0].start if source.tables else source.text.next_code(0)
    for directive in source.text.directives_in(0, first_need):
        named = directive.name == b"include" and directive.body.strip() == spelling
        if named and covers(source.guards_at(directive.start), guards):
            return True
    return False


def add_includes(draft: Draft, spellings: Iterable[bytes], users: Iterable[int]) -> None:
    """Adds those that are missing, such as `<array>` or `"a/b.h"`, so that the code at each offset sees them."""
    source, text = draft.source, draft.text
    guards = shared_guards([source.guards_at(offset) for offset in users])
    lines = [b"#include " + spelling for spelling in spellings if not _is_included(source, spelling, guards)]
    if not lines:
        return
    code = text.next_code(0)
    usable = [item for item in text.directives_in(0, code) if covers(source.guards_at(item.end), guards)]
    last = _last_include(usable, angled=lines[0].endswith(b">"))
    if last:
        draft.insert_lines(text.next_line(last.end), lines, first=True)
    elif usable:
        draft.insert_lines(text.next_line(usable[-1].end), [b"", *lines], first=True)
    else:
        first = min(code, text.directives[0].start) if text.directives else code
        draft.insert_lines(text.line_start(text.lead_start(first)), [*lines, b""], first=True)


def _last_include(directives: Sequence[Directive], *, angled: bool) -> Directive | None:
    included = [item for item in directives if item.name == b"include"]
    if angled:
        included = [item for item in included if item.body.strip().endswith(b">")] or included
    return included[-1] if included else None
