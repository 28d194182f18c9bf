"""The forms that a macro call takes under different guards: by the #ifs in its arguments, and by its macros."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import product
from math import prod
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, all_of, can_hold, joined
from kregmod.cpp.expansion import Expander, ExpansionError, TooLarge, split_call
from kregmod.cpp.macros import Macro
from kregmod.cpp.preprocessor import Conditional, Preprocessor
from kregmod.cpp.spans import Span, blank
from kregmod.cpp.text import WORD

_MOST_VARIANTS = 256
_WORD_OR_CALL = re.compile(rb"(?P<name>\w+)(?P<opening>\s*\()?")
_MOST_BRANCH_CHOICES = 64


class Variant(NamedTuple):
    """An expansion, and what must hold for it besides the guards of the call."""

    text: bytes
    guards: Guards
    calls: Sequence[list[bytes]] = ()  # as the expander watched them


class _Option(NamedTuple):
    define: Macro | None
    guards: Guards


class _Fork(Exception):
    """The meaning of a name depends on the configuration."""

    def __init__(self, name: bytes, options: list[_Option]) -> None:
        self.name = name
        self.options = options


class Variants:
    """Expands text under some guards, once for each way in which its macros can be defined there."""

    def __init__(self, expander: Expander, history: Callable[[bytes], list[Macro]], guards: Guards) -> None:
        self._expander = expander
        self._history = history
        self._guards = guards
        self._certain: dict[bytes, Macro | None] = {}
        self._chosen: dict[bytes, Macro | None] = {}

    def expand(self, text: bytes) -> list[Variant]:
        variants = []
        pending: list[tuple[dict[bytes, Macro | None], Guards]] = [({}, ())]
        while pending:
            self._chosen, guards = pending.pop()
            try:
                variants.append(Variant(self._expander.expand(text, self._find), guards, self._expander.calls))
            except _Fork as fork:
                for option in fork.options:
                    narrower = joined(guards, option.guards)
                    if can_hold(self._guards + narrower):
                        pending.append((self._chosen | {fork.name: option.define}, narrower))
            if len(variants) + len(pending) > _MOST_VARIANTS:
                raise TooLarge(f"its macros can be defined in more than {_MOST_VARIANTS} ways")
        return variants

    def _find(self, name: bytes) -> Macro | None:
        if name in self._certain:
            return self._certain[name]
        if name in self._chosen:
            return self._chosen[name]
        options = self._options(name)
        if len(options) > 1:
            raise _Fork(name, options)
        self._certain[name] = options[0].define if options else None
        return self._certain[name]

    def _options(self, name: bytes) -> list[_Option]:
        options: list[_Option] = []
        later: list[Guards] = []
        for define in [*reversed(self._history(name)), None]:
            needed = self._needs(name, define)
            guards = needed
            for overriding in later:
                if can_hold(self._guards + needed + overriding):
                    guards += (f"!({all_of(overriding)})",)
            if can_hold(self._guards + guards):
                options.append(_Option(define if define and define.body is not None else None, guards))
            if not needed:
                break
            later.append(needed)
        return options

    def _needs(self, name: bytes, define: Macro | None) -> Guards:
        """The guards of a #define that do not hold at the call anyway."""
        if define is None:
            return ()
        given = (*self._guards, f"!defined({name.decode()})", f"defined({name.decode()})")
        return tuple(guard for guard in define.guards if guard not in given)


def calls_with(code: bytes, bodies: Sequence[Span], names: Set[bytes]) -> Iterator[Span]:
    """Each of these names outside the bodies, with its arguments; or the call that has one among its arguments."""
    position = 0
    for body in (*bodies, Span(len(code), len(code))):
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
