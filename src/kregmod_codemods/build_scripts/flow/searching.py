"""Tests and searches in provider text: `startswith`, `in`, `find` and regular expressions."""

from __future__ import annotations

import ast
import re

from kregmod_codemods.build_scripts.constants import UNKNOWN
from kregmod_codemods.build_scripts.flow import patterns
from kregmod_codemods.build_scripts.flow.machine import Machine
from kregmod_codemods.build_scripts.flow.values import (
    ENTRY_TEST,
    LINES,
    NOTHING,
    PIECE,
    PLAIN,
    Atom,
    Control,
    Kind,
    Layout,
    Value,
    details,
    from_text,
    has,
    one,
    only,
    union,
    without,
)

_FILTER = one(Kind.TEST, (Control.SOME_LINES, Control.LINE))
_OTHER_TEST = one(Kind.TEST, (Control.SOME_LINES, Control.SOME_LINES))
_MENTION_TEST = one(Kind.TEST, (Control.MENTION, Control.LINE))
_ENTRY_START = one(Kind.CHANGED, "the start of an entry, which gains `class`")
_ENTRY_END = re.compile(r"[)>,][)>,;} ]*")
_COMMENT_MARKS = ("//", "/*", "*", "#")
_DECLARATIONS = "this looks for forward declarations, which the migration removes"


def note_search(machine: Machine, node: ast.AST, subject: Value, needle: Value) -> None:
    """Text in which a script looks for entries is provider text, wherever it came from."""
    if not machine.is_telling(needle):
        return
    inputs = details(subject, Kind.INPUT)
    for origin, kind in inputs:
        machine.origins.setdefault(origin, kind)
    if not inputs and has(subject, Kind.PLAIN) and not has(subject, Kind.PIECE) and not from_text(subject):
        machine.report(node, "this looks for entries, declarations or tables in text whose origin is not understood")


def plain_test(machine: Machine, node: ast.expr, how: str, subject: Value, needle: Value) -> Value:
    """`how` is `startswith`, `endswith` or `in`, and `node` is the needle's expression."""
    note_search(machine, node, subject, needle)
    needle = without(machine.contents(needle), Kind.COLLECTION, Kind.TUPLE)
    machine.require_same(node, "this searches for", needle)
    answers = []
    for atom in from_text(subject):
        if atom.kind not in (*LINES, Kind.TEXT):
            answers.append(machine.refuse(node, "this tests", atom))
            continue
        for wanted in needle:
            text = wanted.detail if wanted.kind is Kind.STRING else UNKNOWN
            answers.append(_answer(machine, node, how, atom, text))
    return union(answers) or PLAIN


def _answer(machine: Machine, node: ast.expr, how: str, subject: Atom, text: str) -> Value:
    spelling = machine.spelling
    if spelling.is_declaration(text):
        return machine.report(node, _DECLARATIONS)
    if how != "endswith" and _finds_entries(machine, node, how, text):
        return ENTRY_TEST if subject.kind in (Kind.LINE, Kind.MENTION) else PLAIN
    if how == "in" and spelling.is_macro_part(text) and spelling.is_telling(text):
        return _mention(machine, node) if subject.kind is Kind.LINE else PLAIN
    if subject.kind in (Kind.TEXT, Kind.MENTION):
        return machine.refuse(node, "this tests", subject)
    if not spelling.is_same_in_entries(text, how):
        shown = "text that is not known" if UNKNOWN in text else f"`{text.strip() or text}`"
        machine.report(node, f"a test for {shown} may give another answer after the migration")
        return ENTRY_TEST
    if subject.kind is Kind.ENTRY:
        loops = machine.frame.loops
        if loops and loops[-1].continues_entry and not _ENTRY_END.fullmatch(text):
            return machine.report(node, "this may read on beyond the end of an entry")
        return PLAIN
    return _FILTER if text.startswith(_COMMENT_MARKS) else _OTHER_TEST


def _finds_entries(machine: Machine, node: ast.expr, how: str, text: str) -> bool:
    spelling = machine.spelling
    if text == spelling.template + "<":  # the added check holds this too, but not at the start of a line
        machine.takes_sentinel = True
        return how == "startswith"
    return text.startswith((spelling.template, "<")) and node in machine.frame.module.matchers.accepting


def _mention(machine: Machine, node: ast.AST) -> Value:
    if machine.frame.control is Control.SOME_LINES:
        machine.report(node, _DECLARATIONS)
        return ENTRY_TEST
    return _MENTION_TEST


def position(machine: Machine, node: ast.AST, subject: Atom, needle: Value, start: Value) -> Value:
    """`line.find(needle, start)`"""
    if subject.kind is not Kind.ENTRY and subject.kind is not Kind.MENTION and subject.kind is not Kind.LINE:
        return machine.refuse(node, "this takes a position in", subject)
    if has(start, Kind.POSITION):
        return one(Kind.POSITION, Control.ALWAYS)
    texts = details(needle, Kind.STRING)
    if texts and len(texts) == len(needle) and not start:
        macros = all(map(machine.spelling.is_macro_part, texts))
        if subject.kind is Kind.LINE and macros and machine.is_telling(needle):
            _mention(machine, node)
            return one(Kind.POSITION, Control.MENTION)
        if subject.kind is not Kind.LINE and (macros or set(texts) <= {"(", ")", ","}):
            return one(Kind.POSITION, Control.ALWAYS)
    return machine.report(node, "this takes a position that the migration may shift")


def regex(machine: Machine, node: ast.AST, how: str, pattern: Value, subject: Value) -> Value:
    """`how` is the name of the function in `re`."""
    note_search(machine, node, subject, pattern)
    machine.require_same(node, "this searches for", pattern)
    answers = [only(subject, Kind.INPUT, Kind.PIECE)]
    for atom in from_text(subject):
        for wanted in pattern:
            text = wanted.detail if wanted.kind in (Kind.STRING, Kind.REGEX) else UNKNOWN
            answers.append(_regex_answer(machine, node, how, text, atom))
    return union(answers) or PLAIN


def _regex_answer(machine: Machine, node: ast.AST, how: str, pattern: str, subject: Atom) -> Value:
    if subject.kind in (Kind.SPACED, Kind.FIELD) and how == "findall" and pattern in (r"\w+", r"\d+"):
        return machine.collection(node, PIECE)
    if subject.kind not in (*LINES, Kind.TEXT) or how in ("split", "sub", "subn"):
        return machine.refuse(node, "this applies a regular expression to", subject)
    if machine.spelling.is_declaration(pattern):
        return machine.report(node, _DECLARATIONS)
    kind = Kind.LINE if subject.kind is Kind.MENTION else subject.kind
    match = patterns.understand(machine.spelling, pattern, kind, how in ("match", "fullmatch"))
    if match is None or (match.control is Control.MENTION and how in ("match", "fullmatch")):
        machine.report(node, "this regular expression may match otherwise after the migration")
        return PIECE | ENTRY_TEST
    if subject.detail is Layout.JOINED:
        spaced = [Kind.SPACED if group is Kind.PIECE else group for group in match.groups]
        match = match._replace(groups=tuple(spaced))
    if match.control is Control.MENTION:
        _mention(machine, node)
    return _found(machine, node, how, match, kind)


def _found(machine: Machine, node: ast.AST, how: str, match: patterns.Match, subject: Kind) -> Value:
    test = one(Kind.TEST, (match.control, Control.LINE)) if subject is Kind.LINE else NOTHING
    found = one(Kind.MATCH, match)
    if how not in ("findall", "finditer"):
        if subject is Kind.TEXT and match.control is Control.MENTION:
            return machine.report(node, _DECLARATIONS)
        return found | test
    if how == "findall":
        found = all_groups(match) if len(match.groups) > 2 else group(match, len(match.groups) - 1)
    if match.control is Control.MENTION:
        found |= one(Kind.PER_MENTION)
    return machine.collection(node, found) | test


def group(match: patterns.Match, which: int | str) -> Value:
    number = dict(match.names).get(which, 0) if isinstance(which, str) else which
    if not 0 <= number < len(match.groups) or match.groups[number] is Kind.CHANGED:
        return _ENTRY_START
    return one(match.groups[number])


def all_groups(match: patterns.Match) -> Value:
    groups = [group(match, number) for number in range(1, len(match.groups))]
    return one(Kind.TUPLE, tuple(groups))


def chosen_group(match: patterns.Match, choice: Value) -> Value:
    groups = []
    for atom in choice or one(Kind.INTEGER, 0):
        known = atom.kind in (Kind.INTEGER, Kind.STRING)
        groups.append(group(match, atom.detail if known else -1))
    return union(groups)
