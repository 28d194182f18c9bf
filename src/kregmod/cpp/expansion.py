"""Expands macros as the C preprocessor does, in text whose comments and strings are blank."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from dataclasses import dataclass

from kregmod.cpp.limits import Unreadable
from kregmod.cpp.macros import PAINT, Macro, cost_of
from kregmod.cpp.tokens import Arguments, call_arguments

_NAME = re.compile(rb'"\w*"|\w+%b?' % PAINT)
_ENDING = re.compile(rb"\s*\Z")
_MOST_NESTED_ARGUMENTS = 100


class ExpansionError(Exception):
    """A compiler would reject the text, or it needs more of the preprocessor than is here."""


class TooLarge(ExpansionError):
    pass


@dataclass
class _Context:
    """Text that is being scanned: what was given, or the replacement of one macro."""

    text: bytes
    macro: bytes = b""
    position: int = 0


def split_call(text: bytes, offset: int) -> Arguments | None:
    """`call_arguments` for text that is being expanded, where an offset would mean no place in the file."""
    try:
        return call_arguments(text, offset)
    except Unreadable:
        raise ExpansionError("a ( is never closed") from None


class Expander:
    """`budget` bounds the bytes of all its expansions together.

    An argument for which `is_inert` holds is passed on unexpanded, which saves the work if it is dropped later.
    After an expansion, `calls` has the arguments of each outermost call of a `watched` macro.
    """

    def __init__(
        self, budget: int, is_inert: Callable[[bytes], bool] | None = None, watched: Set[bytes] = frozenset()
    ) -> None:
        self.calls: list[list[bytes]] = []
        self._watched = watched
        self.budget = budget
        self._is_inert = is_inert
        self._find: Callable[[bytes], Macro | None] = lambda _: None
        self._active: set[bytes] = set()
        self._nesting = 0

    def expand(self, text: bytes, find: Callable[[bytes], Macro | None]) -> bytes:
        """`find` gives the macro of a name, if there is one."""
        self._find = find
        self._active = set()
        self._nesting = 0
        self.calls = []
        return self._scan(text).replace(PAINT, b"")

    def _scan(self, text: bytes) -> bytes:
        output: list[bytes] = []
        stack = [_Context(text)]
        while stack:
            macro = self._next_macro(stack[-1], output)
            if macro is None:
                self._active.discard(stack.pop().macro)
                output.append(b" ")  # what follows is another token
                continue
            if macro.is_restored:
                raise ExpansionError(f"`#pragma pop_macro` decides what {macro.name.decode()} means")
            arguments = [] if macro.parameters is None else self._take_arguments(macro, stack)
            if arguments is None:
                output.append(macro.name + b" ")
                continue
            if macro.name in self._watched and self._active.isdisjoint(self._watched):
                self.calls.append(arguments)
            pieces = macro.substitute(arguments, self._expand_argument)
            self._spend(cost_of(pieces))
            self._active.add(macro.name)
            stack.append(_Context(b"".join(pieces), macro.name))
        return b"".join(output)

    def _next_macro(self, context: _Context, output: list[bytes]) -> Macro | None:
        """Moves past the next name that can expand, and puts what lies before it in the output."""
        text = context.text
        for word in _NAME.finditer(text, context.position):
            macro = self._find(word[0])
            if macro is None:
                continue
            output.append(text[context.position : word.start()])
            context.position = word.end()
            if macro.name not in self._active:
                return macro
            output.append(macro.name + PAINT)
        output.append(text[context.position :])
        return None

    def _take_arguments(self, macro: Macro, stack: list[_Context]) -> list[bytes] | None:
        # A name at the end of a replacement takes its arguments from the text that follows that call.
        while len(stack) > 1 and _ENDING.match(stack[-1].text, stack[-1].position):
            self._active.discard(stack.pop().macro)
        context = stack[-1]
        call = split_call(context.text, context.position)
        if call is None:
            return None
        arguments, context.position = call
        if not macro.accepts(arguments):
            raise ExpansionError(f"{macro.name.decode()} does not take {len(arguments)} arguments")
        return arguments

    def _expand_argument(self, argument: bytes) -> bytes:
        if argument.replace(b"_", b"").isalnum():
            if self._find(argument) is None:
                return argument
        elif self._is_inert and self._is_inert(argument):
            return argument
        self._nesting += 1
        if self._nesting > _MOST_NESTED_ARGUMENTS:
            raise TooLarge(f"macro calls nest more than {_MOST_NESTED_ARGUMENTS} deep in arguments")
        expanded = self._scan(argument).strip()
        self._nesting -= 1
        return expanded

    def _spend(self, cost: int) -> None:
        self.budget -= cost
        if self.budget < 0:
            raise TooLarge("macros expand without bounds")
