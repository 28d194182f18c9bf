"""A policy is a sorted table of type names with its predicate. This reads, places and extends policies."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Namespace
from kregmod.cpp.preprocessor import Guards, condition_of, covers, shared_guards
from kregmod.cpp.text import Span
from kregmod.engine.draft import Draft
from kregmod.engine.layout import add_includes
from kregmod.kernels.placement import has_c_linkage
from kregmod.kernels.source import Source
from kregmod.workspace.tree import stem_of
from kregmod_codemods.generated import render

TABLE_TYPE = b"std::array<std::string_view,"
_TABLE = re.compile(re.escape(TABLE_TYPE) + rb'\s*(\d+)>\s*k(\w+)s\s*\{((?:\s*" *"\s*,?)+\s*)\}')
_POINTER_PREDICATE = re.compile(rb"\bIs(\w+)\(const std::string\s*\*")
_INCLUDES = (b"<array>", b"<string>", b"<string_view>")


class Policy(NamedTuple):
    stem: str  # kXs and IsX have the stem X
    names: tuple[str, ...]
    namespace: Namespace
    guards: Guards
    size: Span = Span(0, 0)
    literals: tuple[Span, ...] = ()

    @property
    def predicate(self) -> bytes:
        return f"Is{self.stem}".encode()


class Home(NamedTuple):
    """The file's own header."""

    path: str
    source: Source


def read_policies(source: Source) -> dict[bytes, Policy]:
    """By predicate. Only those in kregmod's own shape, whose predicate takes ONNX's `DataType`."""
    text, found = source.text, {}
    stems = set(_POINTER_PREDICATE.findall(text.code))
    for match in _TABLE.finditer(text.code):
        if match[2] in stems and not text.directives_in(*match.span()):
            literals = tuple(Span(*item.span()) for item in re.compile(rb'" *"').finditer(text.code, *match.span(3)))
            names = tuple(text.data[start + 1 : end - 1].decode(errors="replace") for start, end in literals)
            place = source.outline.namespace_at(match.start()), real_guards(source, match.start())
            found[b"Is" + match[2]] = Policy(match[2].decode(), names, *place, Span(*match.span(1)), literals)
    return found


def _include_guard_end(source: Source) -> int | None:
    """Where the #endif is, if `#ifndef X`, `#define X` and it enclose the whole file."""
    text = source.text
    if len(text.directives) < 3 or not source.macros.own:
        return None
    first, second, last = text.directives[0], text.directives[1], text.directives[-1]
    paired = second.name == b"define" and condition_of(first) == f"!defined({source.macros.own[0].name.decode()})"
    whole = paired and source.preprocessor.conditionals[-1].span == (first.start, last.end)
    return (
        last.start
        if whole and text.next_code(0) > first.start and text.previous_code(len(text.data)) <= last.start
        else None
    )


def real_guards(source: Source, offset: int) -> Guards:
    """Without the include guard."""
    return source.preprocessor.guards_at(offset)[_include_guard_end(source) is not None :]


def _can_hold_policies(header: Source) -> bool:
    """It must be C++ only, and safe to include twice."""
    text = header.text
    once = _include_guard_end(header) is not None or any(item.body.split() == [b"once"] for item in text.directives)
    cxx = re.search(rb"\b(?:namespace|class|template)\b|::", text.code) and b"__cplusplus" not in text.data
    return once and bool(cxx) and not header.is_skipped(0)


def own_header(draft: Draft, guards: Guards) -> Home | None:
    """The header with the file's name, if the file includes it wherever `guards` hold and it may be edited."""
    stem = stem_of(draft.path)
    for directive in () if draft.is_header else draft.text.directives_in(0, draft.text.next_code(0)):
        line = draft.text.data[directive.start : directive.end]
        for path in draft.project.includes.direct(draft.path, line):
            if stem_of(path) != stem or draft.project.tree.real(path) != path:
                continue
            try:
                source = Source(draft.project.tree.read(path) or b"", draft.config)
            except (OSError, Unreadable):
                return None
            usable = covers(draft.source.preprocessor.guards_at(directive.start), guards)
            if usable and _can_hold_policies(source) and not draft.project.tree.is_excluded(path):
                return Home(path, source)
    return None


def place_in_header(header: Source, namespace: Namespace, guards: Guards) -> int | None:
    """The last line of the header's namespace block from which the chain would see the policy."""
    text, outline = header.text, header.outline
    outside_c = [block for block in outline.blocks if not has_c_linkage(header, block.open + 1)]
    blocks = [block for block in outside_c if all(block.path) and namespace[: len(block.path)] == block.path]
    ends = [outline.closing[block.open] for block in sorted(blocks, key=lambda block: (len(block.path), block.open))]
    if not ends:
        ends = [_include_guard_end(header) or len(text.data)]
    usable = (end for end in reversed(ends) if text.starts_line(end) and covers(real_guards(header, end), guards))
    return next((text.line_start(end) for end in usable), None)


def define(draft: Draft, offset: int, policy: Policy, *, literal: bool) -> None:
    """Writes the policy at the start of a line.

    It is `static` in headers too: if two headers chose one name, the linker must not take one table for both.
    """
    text = draft.text
    spelled = "as they were written for" if literal else "in the spelling of"
    block = render(
        "policy.h.in",
        comment=f"Sorted type names, {spelled} {draft.config.type_lookup}.",
        size=str(len(policy.names)),
        table=f"k{policy.stem}s",
        table_check=f"Are{policy.stem}sValid",
        predicate=policy.predicate.decode(),
        names="".join(f'    "{name}",\n' for name in policy.names),
    )
    above = text.data[text.line_start(max(offset - 1, 0)) : offset].strip()
    draft.insert_lines(offset, [*[b""] * bool(above), *block.splitlines(), *[b""] * (offset < len(text.data))])


def include_what_policies_need(draft: Draft, offsets: Iterable[int]) -> None:
    add_includes(draft, _INCLUDES, shared_guards([draft.source.preprocessor.guards_at(at) for at in offsets]))


def refill(draft: Draft, policy: Policy, names: Sequence[str]) -> bool:
    """Replaces the names of a table, unless that would lose a comment."""
    text, first, last = draft.text, policy.literals[0], policy.literals[-1]
    if text.comments_in(first.start, last.end):
        return False
    gap = text.newline + text.indent(first.start) if text.starts_line(first.start) else b" "
    draft.replace(*policy.size, b"%d" % len(names))
    draft.replace(first.start, last.end, (b"," + gap).join(f'"{name}"'.encode() for name in names))
    return True


def extend(draft: Draft, policy: Policy, names: Iterable[str]) -> None:
    """Adds names to a table in their sorted places."""
    text = draft.text
    new = sorted(set(names) - set(policy.names))
    draft.replace(*policy.size, b"%d" % (len(policy.names) + len(new)))
    for name in new:
        quoted = f'"{name}"'.encode()
        following = next((at for old, at in zip(policy.names, policy.literals, strict=True) if old > name), None)
        beside = following or policy.literals[-1]
        gap = text.newline + text.indent(beside.start) if text.starts_line(beside.start) else b" "
        if following:
            draft.insert(text.lead_start(following.start), quoted + b"," + gap)
        elif text.code.startswith(b",", beside.end):
            draft.insert(text.trail_end(beside.end + 1), gap + quoted + b",")
        else:
            draft.insert(beside.end, b"," + gap + quoted)
