"""The functions that check a table at compile time, whoever wrote them, and the `static_assert`s that call them."""

import re
from bisect import bisect_left
from itertools import takewhile
from typing import NamedTuple

from kregmod.cpp.conditions import covers
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import WORD, Span
from kregmod.kernels.model import Table
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.workspace.settings import VALIDATOR

NOT_NULL = b'"No entry may be null."'
SENTINEL_FIRST = b'"The disabled entry must come first, and no entry may be null."'
GENERATED_NAMES = ("kernel_registration_validation.h", "kernel_table_validation.h")  # the second, if the first is taken

# (const Fn (&table)[N], Fn disabled) noexcept
_PARAMETERS = re.compile(
    rb"""
    \s* \( \s*
    (?P<table> [\w\s:]* (?:
        \( \s* & \s* \w* \s* \) \s* \[ \s* \w+ \s* \]     # a reference to an array
        | \bspan \s* < [\w\s:]* > [\s&]* \w*
        | & \s* \w*                                       # a reference to anything
    ) ) \s*
    (?: , (?P<disabled> (?: [^(),] | \( [^()]* \) )+ ) )?
    \) [\w\s>-]*
    """,
    re.VERBOSE,
)
_NO_ENTRY = re.compile(rb"\b(?:size_t|u?int\w*|unsigned|long|bool|char|string\w*)\b")
_CONSTANT = re.compile(rb"const(?:expr|eval)", re.IGNORECASE)  # also in a macro's name
_FIRST_CALL = re.compile(rb"static_assert\s*\(\s*[\w:]+\s*\(\s*\Z")  # static_assert(ns::IsValid(


class Validator(NamedTuple):
    """One overload."""

    path: str
    start: int
    namespace: Namespace
    takes_sentinel: bool
    is_generic: bool  # whether it leaves the type of an entry open
    is_consteval: bool


def read_validators(path: str, source: Source) -> list[Validator]:
    """The definitions at namespace scope that take a table, and perhaps its sentinel."""
    code = source.text.code
    found: list[Validator] = []
    outline = source.outline
    names = source.mentions(VALIDATOR)
    bodies = outline.bodies[bisect_left(outline.bodies, (names[0],)) :] if names else []
    for body in takewhile(lambda body: outline.item(body).start <= names[-1], bodies):
        head = source.outline.head(body)
        for name in source.mentions(VALIDATOR, head):
            parameters = _PARAMETERS.fullmatch(code, name + len(VALIDATOR), body.start)
            if not parameters or _NO_ENTRY.search(parameters["disabled"] or b""):
                continue
            if source.text.qualifier_before(name) or not _CONSTANT.search(code, head.start, name):
                continue
            words = WORD.findall(code, *head)
            is_generic = source.table_type not in words and not {b"typename", b"class", b"auto"}.isdisjoint(words)
            if is_generic or source.table_type in words:
                takes_sentinel = parameters["disabled"] is not None
                namespace = source.namespace_at(name)
                found.append(Validator(path, name, namespace, takes_sentinel, is_generic, b"consteval" in words))
    return found


def holds_only_constants(header: Source) -> bool:
    """Whether all that a header defines is `constexpr` or `consteval`, so that it adds nothing to a program."""
    return all(_CONSTANT.search(header.text.code, *head) for head, _ in heads_and_bodies(header))


def check_of(source: Source, table: Table) -> int | None:
    """Where the table's check names the validator."""
    for use in source.uses(table).found:
        if use.asserted and _applies(source, table, use.start):
            statement = Span(source.text.code.rfind(b"static_assert", 0, use.start), use.start)
            if offsets := source.mentions(VALIDATOR, statement):
                return offsets[0]
    return None


def _applies(source: Source, table: Table, offset: int) -> bool:
    """Whether a check at this place is this table's, and not that of its alternative in another #if branch."""
    if offset < table.start:
        return False
    guards = source.guards_at(offset)
    if covers(table.guards, guards) or covers(guards, table.guards):
        return True
    identity = (table.name, table.namespace, table.scope)
    alternatives = [other for other in source.tables if (other.name, other.namespace, other.scope) == identity]
    return not any(covers(other.guards, guards) for other in alternatives)


def checks_of(source: Source, table: Table) -> list[Span]:
    """Those that pass the table to a function, as the migration writes them; not `sizeof(table)` and the like."""
    code = source.text.code
    found = []
    for use in source.uses(table).found:
        if not use.asserted:
            continue
        start = code.rfind(b"static_assert", 0, use.start)
        head = code[start : use.start]
        if _FIRST_CALL.match(head) and not re.search(rb"\bsize(?:of)?\b", head):
            found.append(Span(start, code.find(b";", use.end) + 1))
    return found


def is_generated_check(statement: bytes) -> bool:
    """Whether a `static_assert` is one that kregmod wrote."""
    return VALIDATOR in statement and (NOT_NULL in statement or SENTINEL_FIRST in statement)
