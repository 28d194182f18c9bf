"""Adds includes where a maintainer would: among those of their kind, in order."""

import re
from collections.abc import Iterable, Sequence

from kregmod.cpp.conditions import Guards, covers, shared_guards
from kregmod.cpp.text import Directive, Text
from kregmod.engine.draft import Draft
from kregmod.kernels.names.lookup import shared_length
from kregmod.kernels.source import Source
from kregmod.workspace.tree import stem_of

_STANDARD = re.compile(rb"<\w+>")


def add_includes(draft: Draft, spellings: Iterable[bytes], users: Iterable[int], after: int = 0) -> None:
    """Adds those that are missing, such as `<array>` or `"a/b.h"`, below `after`, for the code at each offset."""
    source, text = draft.source, draft.text
    guards_of_users = [source.guards_at(offset) for offset in users]
    guards = shared_guards(guards_of_users)
    usable = [item for item in text.directives_in(0, text.next_code(0)) if covers(source.guards_at(item.end), guards)]
    includes = _includes_among(usable)
    if includes and not draft.is_header:
        after = max(after, _end_of_leading(draft, includes))
    homeless = []
    for spelling in sorted(spellings):
        if _is_included(source, spelling, guards):
            continue
        offset = _among_its_kind(text, includes, spelling, after)
        if offset is None:
            homeless.append(spelling)
        else:
            draft.insert_lines(offset, [b"#include " + spelling], first=True)
    if homeless:
        _add_block(draft, homeless, usable, after)


def _includes_among(directives: Sequence[Directive]) -> list[Directive]:
    return [directive for directive in directives if directive.name == b"include"]


def _end_of_leading(draft: Draft, includes: Sequence[Directive]) -> int:
    """A source's own header stays ahead of new ones, and so does its first, which may be precompiled."""
    for include in includes:
        if stem_of(include.included[1:-1].decode(errors="replace")) == stem_of(draft.path):
            return include.end
    return includes[0].end


def _is_included(source: Source, spelling: bytes, guards: Guards) -> bool:
    # An include below the first table comes too late for it.
    first_need = source.tables[0].start if source.tables else source.text.next_code(0)
    includes = includes_in_force(source, first_need, guards)
    return any(include.included == spelling for include in includes)


def _kind(spelling: bytes) -> bytes:
    return b"standard" if _STANDARD.fullmatch(spelling) else spelling[:1]


def _runs(text: Text, includes: Sequence[Directive], kind: bytes) -> list[list[Directive]]:
    """The includes of one kind, grouped where they stand on consecutive lines."""
    runs: list[list[Directive]] = []
    for include in includes:
        if _kind(include.included) != kind:
            continue
        if runs and text.next_line(runs[-1][-1].end) == text.line_start(include.start):
            runs[-1].append(include)
        else:
            runs.append([include])
    return runs


def _among_its_kind(text: Text, includes: Sequence[Directive], spelling: bytes, after: int) -> int | None:
    """The line in the run with the most similar path at which the fewest includes are out of order with it."""
    runs = [run for run in _runs(text, includes, _kind(spelling)) if run[-1].end >= after]
    if not runs:
        return None
    # Of equally similar runs the last wins, since the first is often the file's own header.
    run = max(reversed(runs), key=lambda run: _shared_folders(run, spelling))
    places = []  # the disorder at each, and its offset
    if run[0].start >= after:
        places.append((0, _line_above(text, run[0])))
    disorder = 0
    for include in run:
        disorder += 1 if include.included > spelling else -1
        if include.end >= after:
            places.append((disorder, text.next_line(include.end)))
    _, best = min(places)
    return best


def _shared_folders(run: Sequence[Directive], spelling: bytes) -> int:
    """How many of the spelling's folders some include of the run starts with."""
    return max(shared_length(spelling.split(b"/")[:-1], include.included.split(b"/")[:-1]) for include in run)


def _line_above(text: Text, directive: Directive) -> int:
    """Above its comment too, unless that is the heading of the file."""
    lead = text.lead_start(directive.start)
    return text.line_start(lead if text.data[text.start : lead].strip() else directive.start)


def _add_block(draft: Draft, spellings: list[bytes], usable: list[Directive], after: int) -> None:
    """Standard headers go below other angled ones and above quoted ones, as cpplint asks; others go last."""
    text = draft.text
    lines = [b"#include " + spelling for spelling in spellings]
    includes = _includes_among(usable)
    quoted = next((item for item in includes if item.start >= after and item.included.startswith(b'"')), None)
    if quoted and _STANDARD.fullmatch(spellings[0]):
        offset = _line_above(text, quoted)
        follows_an_include = any(text.next_line(include.end) == offset for include in includes)
        if not follows_an_include:
            lines.append(b"")
        draft.insert_lines(offset, lines, first=True)
    elif includes:
        draft.insert_lines(text.next_line(includes[-1].end), lines, first=True)
    elif usable:
        draft.insert_lines(text.next_line(usable[-1].end), [b"", *lines], first=True)
    else:
        code = text.next_code(0)
        first = min(code, text.directives[0].start) if text.directives else code
        draft.insert_lines(text.line_start(text.lead_start(first)), [*lines, b""], first=True)


def includes_in_force(source: Source, end: int, guards: Guards) -> list[Directive]:
    """The includes above `end` that count wherever these guards hold."""
    includes = _includes_among(source.text.directives_in(0, end))
    return [include for include in includes if covers(source.guards_at(include.start), guards)]


def build_guards(source: Source, offset: int) -> Guards:
    """The guards at an offset that depend on the build: all but an include guard."""
    return source.preprocessor.build_guards_at(offset)


def is_included_at(draft: Draft, name: bytes, offset: int, likely: bytes) -> bool:
    """Whether an include above the offset, in force there, is `likely` or leads to a header that holds the name."""
    source = draft.source
    includes = includes_in_force(source, offset, source.guards_at(offset))
    is_plain = any(include.included == likely for include in includes)  # this first, since it reads no header
    return is_plain or any(draft.surroundings.brings(include, name) for include in includes)
