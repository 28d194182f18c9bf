"""Adds includes where a maintainer would: among those of their kind, in order."""

import re
from collections.abc import Iterable, Sequence

from kregmod.cpp.conditions import Guards, covers, shared_guards
from kregmod.cpp.text import Directive, Text, show
from kregmod.engine.draft import Draft
from kregmod.kernels.source import Source
from kregmod.workspace.grouping import runs_of, shared_length
from kregmod.workspace.tree import stem_of

_STANDARD = re.compile(rb"<\w+>")


def add_includes(draft: Draft, spellings: Iterable[bytes], users: Iterable[int], after: int = 0) -> None:
    """Adds those that are missing, such as `<array>` or `"a/b.h"`, below `after`, for the code at each offset."""
    source, text = draft.source, draft.text
    guards, code = shared_guards(list(map(source.guards_at, users))), text.next_code(0)
    usable = [item for item in text.directives_in(0, code) if covers(source.guards_at(item.end), guards)]
    includes = _includes_among(usable)
    if includes and not draft.is_header:
        # A source's own header stays ahead of new ones, and so does its first, which may be precompiled.
        own = [item for item in includes if stem_of(show(item.included[1:-1])) == stem_of(draft.path)]
        after = max(after, (own or includes)[0].end)
    # An include below the first table comes too late for it.
    present = includes_in_force(source, source.tables[0].start if source.tables else code, guards)
    homeless = []
    for spelling in sorted(set(spellings) - {include.included for include in present}):
        offset = _among_its_kind(text, includes, spelling, after)
        if offset is None:
            homeless.append(spelling)
        else:
            draft.insert_lines(offset, [b"#include " + spelling], first=True)
    if homeless:
        _add_block(draft, homeless, usable, after)


def _includes_among(directives: Sequence[Directive]) -> list[Directive]:
    return [directive for directive in directives if directive.name == b"include"]


def _kind(spelling: bytes) -> bytes:
    return b"standard" if _STANDARD.fullmatch(spelling) else spelling[:1]


def _among_its_kind(text: Text, includes: Sequence[Directive], spelling: bytes, after: int) -> int | None:
    """The line in the run with the most similar path at which the fewest includes are out of order with it."""
    alike = [include for include in includes if _kind(include.included) == _kind(spelling)]
    runs = runs_of(alike, lambda last, include: text.next_line(last.end) == text.line_start(include.start))
    runs = [run for run in runs if run[-1].end >= after]
    if not runs:
        return None
    folders = spelling.split(b"/")[:-1]
    # Of equally similar runs the last wins, since the first is often the file's own header.
    run = max(runs[::-1], key=lambda run: max(shared_length(folders, item.included.split(b"/")) for item in run))
    places = [(0, _line_above(text, run[0]))] if run[0].start >= after else []  # the disorder at each, and its offset
    disorder = 0
    for include in run:
        disorder += 1 if include.included > spelling else -1
        if include.end >= after:
            places.append((disorder, text.next_line(include.end)))
    return min(places)[1]


def _line_above(text: Text, directive: Directive) -> int:
    """Above its comment too, unless that is the heading of the file."""
    lead = text.lead_start(directive.start)
    return text.line_start(lead if text.data[text.start : lead].strip() else directive.start)


def _add_block(draft: Draft, spellings: list[bytes], usable: list[Directive], after: int) -> None:
    """Standard headers go below other angled ones and above quoted ones, as cpplint asks; others go last."""
    text = draft.text
    lines = [b"#include " + spelling for spelling in spellings]
    includes = _includes_among(usable)
    quoted = [item for item in includes if item.start >= after and item.included.startswith(b'"')]
    if quoted and _STANDARD.fullmatch(spellings[0]):
        offset = _line_above(text, quoted[0])
        if all(text.next_line(include.end) != offset for include in includes):
            lines.append(b"")
    elif includes:
        offset = text.next_line(includes[-1].end)
    elif usable:
        offset, lines = text.next_line(usable[-1].end), [b"", *lines]
    else:
        first = min([text.next_code(0), *(directive.start for directive in text.directives)])
        offset, lines = text.line_start(text.lead_start(first)), [*lines, b""]
    draft.insert_lines(offset, lines, first=True)


def includes_in_force(source: Source, end: int, guards: Guards) -> list[Directive]:
    """The includes above `end` that count wherever these guards hold."""
    includes = _includes_among(source.text.directives_in(0, end))
    return [include for include in includes if covers(source.guards_at(include.start), guards)]


def build_guards(source: Source, offset: int) -> Guards:
    """The guards at an offset that depend on the build: all but an include guard."""
    return source.preprocessor.build_guards_at(offset)


def is_included_at(draft: Draft, name: bytes, offset: int, likely: bytes) -> bool:
    """Whether an include above the offset, in force there, is `likely` or leads to a header that holds the name."""
    includes = includes_in_force(draft.source, offset, draft.source.guards_at(offset))
    is_plain = any(include.included == likely for include in includes)  # this first, since it reads no header
    return is_plain or bool(draft.project.includes.naming(draft.surroundings.reached_by(includes), name))
