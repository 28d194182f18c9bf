"""The macro calls that stand at namespace scope in a file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from itertools import product
from math import prod

from kregmod.cpp.conditions import all_of
from kregmod.cpp.expansion import ExpansionError, split_call
from kregmod.cpp.macro_scope import joined
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Conditional, Guards, Preprocessor
from kregmod.cpp.text import WORD, Span, blank
from kregmod.cpp.variants import Variant

_WORD_OR_CALL = re.compile(rb"(?P<name>\w+)(?P<opening>\s*\()?")
_MOST_BRANCH_CHOICES = 64


def calls_with(code: bytes, outline: Outline, names: Set[bytes]) -> Iterator[Span]:
    """Each of these names outside any body, with its arguments; or the call that has one among its arguments."""
    position = 0
    for body in (*outline.bodies, Span(len(code), len(code))):
        stop = body.start
        if position < stop and _holds_a_name(code, position, stop, names):
            while word := _WORD_OR_CALL.search(code, position, stop):
                position = word.end()
                if word["opening"]:
                    position = _end_of_arguments(code, word.end("name"))
                if word["name"] in names or _holds_a_name(code, word.end(), position, names):
                    yield Span(word.start(), position)
        position = max(position, body.end)


def _holds_a_name(code: bytes, start: int, end: int, names: Set[bytes]) -> bool:
    return not names.isdisjoint(WORD.findall(code, start, end))


def _end_of_arguments(code: bytes, offset: int) -> int:
    """In `PICK(a)(b)`, the second list may be that of the macro that the first picks."""
    try:
        while call := split_call(code, offset):
            offset = call.end
    except ExpansionError:
        return len(code)
    return offset


def spellings(code: bytes, call: Span, preprocessor: Preprocessor, inside: list[Conditional]) -> list[Variant]:
    """The text of a call, once for each choice among the branches of the #ifs in its arguments."""
    choices = [_branches(conditional, preprocessor) for conditional in inside]
    if prod(map(len, choices)) > _MOST_BRANCH_CHOICES:
        raise ExpansionError("its arguments hold too many #ifs")
    found = []
    for choice in product(*choices):
        text = bytearray(code[call.start : call.end])
        guards: Guards = ()
        for guard, hidden in choice:
            guards = joined(guards, (guard,))
            for start, end in hidden:
                blank(text, start - call.start, end - call.start)
        found.append(Variant(bytes(text), guards))
    return found


def _branches(conditional: Conditional, preprocessor: Preprocessor) -> list[tuple[str, list[Span]]]:
    """For each way through an #if, its guard and the branches that it leaves out."""
    bodies = [body for _, body in conditional.branches()]
    ways = []
    for index, body in enumerate(bodies):
        others = bodies[:index] + bodies[index + 1 :]
        ways.append((preprocessor.guards_at(body.start)[-1], others))
    if conditional.directives[-2].name != b"else":
        negations = tuple(f"!({guard})" for guard, _ in ways)
        ways.append((all_of(negations), bodies))
    return ways
