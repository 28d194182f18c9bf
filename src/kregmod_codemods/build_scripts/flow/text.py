"""The operations on provider text whose result a migration cannot change. Any other is reported."""

from __future__ import annotations

import ast
import re

from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.flow import searching
from kregmod_codemods.build_scripts.flow.machine import Arguments, Machine
from kregmod_codemods.build_scripts.flow.patterns import Match
from kregmod_codemods.build_scripts.flow.values import (
    LINES,
    NOTHING,
    PIECE,
    PLAIN,
    Atom,
    Control,
    Kind,
    Layout,
    Value,
    describe,
    from_text,
    has,
    known_integer,
    known_strings,
    one,
    only,
    union,
    without,
)

EVERY_LINE = one(Kind.LINE, Layout.INDENTED) | one(Kind.PER_LINE)
_MOST_STRINGS = 64
_LONGEST_STRING = 10_000
_PIECES_FROM_THE_END = {",": 3, ", ": 3, "(": 1, ")": 1, ">": 1, ")>": 1}


def method(machine: Machine, node: ast.AST, subject: Atom, name: str, arguments: Arguments) -> Value:
    """Calls a method of provider text, or of something made from it."""
    result = None
    if name in ("encode", "decode", "close", "__enter__"):
        result = frozenset([subject])
    elif subject.kind in (Kind.FILE, Kind.TEXT):
        result = _file_method(machine, node, subject, name, arguments)
    elif subject.kind in LINES:
        result = _line_method(machine, node, subject, name, arguments)
    elif subject.kind is Kind.MATCH:
        result = _match_method(machine, node, subject.detail, name, arguments)
    elif subject.kind in (Kind.SPACED, Kind.FIELD):
        result = _spaced_method(machine, node, subject, name, arguments)
    elif subject.kind is Kind.TAIL:
        result = _tail_method(name, arguments)
    elif subject.kind is Kind.TEST:  # it only says when the rest of the value is there
        result = NOTHING
    if result is None:
        return machine.refuse(node, f"this applies `{name}` to", subject)
    return result


def _file_method(machine: Machine, node: ast.AST, subject: Atom, name: str, arguments: Arguments) -> Value | None:
    texts = known_strings(arguments.everything)
    if name == "read" and texts == []:
        return one(Kind.TEXT)
    if name in ("readlines", "splitlines") or (name == "split" and texts in (["\n"], ["\r\n"])):
        return machine.collection(node, EVERY_LINE)
    if name == "readline" and continues_entry(machine):
        return one(Kind.ENTRY, Layout.INDENTED)
    if name == "replace" and texts is not None and _replaces_a_word(machine, texts):
        return frozenset([subject])
    return None


def _replaces_a_word(machine: Machine, texts: list[str]) -> bool:
    if set(texts) <= {"\r\n", "\n", "\r", ""}:
        return "\r\n" in texts or "\r" in texts
    words = all(text.isidentifier() for text in texts)
    return words and not any(map(machine.spelling.is_migration_word, texts))


def continues_entry(machine: Machine) -> bool:
    loops = machine.frame.loops
    return machine.frame.control is Control.ENTRY and bool(loops) and loops[-1].continues_entry


def _line_method(machine: Machine, node: ast.AST, line: Atom, name: str, arguments: Arguments) -> Value | None:
    texts = known_strings(arguments.at(0))
    if name in ("find", "rfind", "index", "rindex"):
        return searching.position(machine, node, line, arguments.at(0), arguments.at(1))
    if texts is None:
        return None
    if name in ("strip", "lstrip", "rstrip") and not re.search(r"[\w<]", "".join(texts)):
        stripped = name != "rstrip" and not texts and line.detail is Layout.INDENTED
        return one(line.kind, Layout.STRIPPED if stripped else line.detail)
    if name in ("split", "partition") and texts == ["//"]:
        return one(Kind.CODE_FIRST, line)
    if line.kind is Kind.LINE or len(texts) != 1:
        return None
    if name in ("split", "rsplit", "partition", "rpartition"):
        return _split(machine, line, name, texts[0], known_integer(arguments.at(1)))
    if name == "count" and texts[0] in ("(", ")", ",") and line.kind is Kind.ENTRY:
        return PLAIN
    return None


def _split(machine: Machine, line: Atom, name: str, separator: str, limit: int | None) -> Value | None:
    from_end = _PIECES_FROM_THE_END.get(separator)
    if machine.spelling.is_macro_part(separator):
        from_end = 0
    if from_end is None or line.kind is Kind.MENTION:
        return None
    if machine.takes_sentinel and line.detail is Layout.INDENTED:  # it has no brackets to split at
        from_end = 0
    elif name.endswith("partition"):
        from_end = 1
    elif limit is not None:
        from_end = min(from_end, limit)
    piece = Kind.SPACED if line.detail is Layout.JOINED else Kind.PIECE
    return one(Kind.PARTS, (piece, from_end))


def _match_method(machine: Machine, node: ast.AST, match: Match, name: str, arguments: Arguments) -> Value | None:
    if name == "group" and len(arguments.positional) > 1:
        groups = [searching.chosen_group(match, choice) for choice in arguments.positional]
        return one(Kind.TUPLE, tuple(groups))
    if name == "group":
        return searching.chosen_group(match, arguments.at(0))
    if name == "groups":
        return searching.all_groups(match)
    if name == "groupdict":
        groups = [searching.group(match, number) for _, number in match.names]
        return machine.collection(node, union(groups), kind=Kind.MAPPING)
    if name == "end" and not arguments.positional:
        return one(Kind.POSITION, Control.ALWAYS)
    return None


def _spaced_method(machine: Machine, node: ast.AST, piece: Atom, name: str, arguments: Arguments) -> Value | None:
    texts = known_strings(arguments.at(0))
    if name == "strip" and texts == []:
        return PIECE if piece.kind is Kind.FIELD else frozenset([piece])
    if name == "split" and texts == []:
        return machine.collection(node, PIECE)
    if name == "split" and texts == [","] and len(arguments.positional) == 1:
        return machine.collection(node, one(Kind.FIELD))
    return None


def _tail_method(name: str, arguments: Arguments) -> Value | None:
    texts = known_strings(arguments.at(0))
    if name == "strip" and texts == []:
        return one(Kind.TAIL)
    if name in ("find", "index") and texts in (["("], [")"], [","]):
        return one(Kind.POSITION, Control.ALWAYS)
    return None


def part(subject: Atom, index: int | None) -> Value:
    """One part of a split line."""
    if subject.kind is Kind.CODE_FIRST:
        return frozenset([subject.detail]) if index == 0 else one(Kind.CHANGED, "a comment, which may move")
    piece, from_end = subject.detail
    if index is not None and (index > 0 or -from_end <= index < 0):
        return one(piece)
    return one(Kind.CHANGED, describe(subject))


def sliced(machine: Machine, node: ast.AST, subject: Atom, lower: Value, upper: Value) -> Value:
    start = known_integer(lower)
    if subject.kind is Kind.PARTS and start:
        return machine.collection(node, part(subject, start))
    if (
        subject.kind in (*LINES, Kind.TAIL)
        and has(lower, Kind.POSITION)
        and not from_text(without(lower, Kind.POSITION))
    ):
        counts_forward = any(atom.kind is Kind.INTEGER and atom.detail >= 0 for atom in upper)
        if not counts_forward and not from_text(without(upper, Kind.POSITION)):
            if subject.kind is not Kind.ENTRY and not has(upper, Kind.POSITION):
                return one(Kind.TAIL)
            return one(Kind.SPACED) if subject.detail is Layout.JOINED else PIECE
    return machine.refuse(node, "this slices", subject)


def concatenated(machine: Machine, left: Value, right: Value) -> Value:
    """`left + right` for strings, and for the parts of a format."""
    both = left | right
    if machine.changing(without(both, Kind.PER_MENTION)):
        return _with_text(machine, left, right)
    kept = only(both, Kind.INPUT, Kind.PIECE, Kind.PER_MENTION, Kind.RECORD)
    if not has(both, Kind.STRING):
        return kept or PLAIN
    starts, ends = _texts(left), _texts(right)
    if len(starts) * len(ends) > _MOST_STRINGS:
        return kept | machine.blurred(both)
    strings = set()
    for start in starts:
        for end in ends:
            joined = (start + end).replace(UNKNOWN * 2, UNKNOWN)
            strings.add(Atom(Kind.STRING, joined[:_LONGEST_STRING]))
    return kept | strings


def _texts(value: Value) -> set[str]:
    return {atom.detail if atom.kind is Kind.STRING else UNKNOWN for atom in value}


def _with_text(machine: Machine, left: Value, right: Value) -> Value:
    changing = frozenset(machine.changing(without(left | right, Kind.PER_MENTION, Kind.TEST)))
    kinds = {atom.kind for atom in changing}
    if not kinds:
        return PIECE
    if kinds == {Kind.TAIL, Kind.MENTION} and not has(left, Kind.MENTION):  # a continuation line
        return one(Kind.TAIL)
    if kinds == {Kind.ENTRY} and has(left, Kind.ENTRY) and has(right, Kind.ENTRY):
        return joined_entry(right)
    if kinds <= {Kind.LINE, Kind.ENTRY, Kind.COPY, Kind.TEXT}:
        return one(Kind.COPY, Kind.LINE in kinds or Kind.TEXT in kinds)
    return one(Kind.CHANGED, describe(machine.changing(changing)[0]))


def joined_entry(lines: Value) -> Value:
    stripped = only(lines, Kind.ENTRY) == one(Kind.ENTRY, Layout.STRIPPED)
    return one(Kind.ENTRY, Layout.STRIPPED if stripped else Layout.JOINED)
