"""Which definition of a macro holds where in one file, and single steps of expansion that keep to a budget."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from kregmod.cpp.conditions import covers
from kregmod.cpp.limits import MAX_EXPANSION_BYTES, MAX_EXPANSION_DEPTH, Unreadable
from kregmod.cpp.macros import Macro, cost_of, read_macros
from kregmod.cpp.preprocessor import Preprocessor


class MacroTable:
    """The macros of one file, after those that it inherits from headers."""

    def __init__(self, preprocessor: Preprocessor, inherited: Iterable[Macro] = ()) -> None:
        self._preprocessor = preprocessor
        self._budget = MAX_EXPANSION_BYTES
        self.own = read_macros(preprocessor)
        self.by_name: dict[bytes, list[Macro]] = {}
        for macro in (*inherited, *self.own):
            self.by_name.setdefault(macro.name, []).append(macro)

    def mentions_word(self, word: bytes) -> list[Macro]:
        """The macros whose bodies hold this identifier."""
        return self._users.get(word, [])

    @cached_property
    def _users(self) -> dict[bytes, list[Macro]]:
        users = defaultdict(list)
        for macros in self.by_name.values():
            for macro in macros:
                for word in macro.words:
                    users[word].append(macro)
        return users

    def candidates(self, name: bytes, offset: int) -> list[Macro]:
        """The definitions that may be in force at `offset`, latest first."""
        macros = self.by_name.get(name, [])
        guards = self._preprocessor.guards_at(offset)
        found = []
        above = bisect_left(macros, offset, key=lambda macro: macro.span.start)
        for index in reversed(range(above)):
            macro = macros[index]
            found.append(macro)
            if not macro.is_inherited and covers(macro.guards, guards):
                break
        return found

    def definition(self, name: bytes, offset: int) -> Macro | None:
        """The one definition in force at `offset` in every configuration."""
        candidates = self.candidates(name, offset)
        if not candidates:
            return None
        latest = candidates[0]
        if latest.body is None:
            return None
        if latest.is_inherited:
            certain = _all_agree(candidates)
        else:
            certain = covers(latest.guards, self._preprocessor.guards_at(offset))
        return latest if certain else None

    def expand(self, macro: Macro, arguments: list[bytes], offset: int, depth: int) -> bytes | None:
        """One step of expansion; None if the arguments do not fit."""
        if not macro.accepts(arguments):
            return None
        pieces = macro.substitute(arguments, bytes)
        self._budget -= cost_of(pieces)
        if depth > MAX_EXPANSION_DEPTH or self._budget < 0:
            limits = f"{MAX_EXPANSION_DEPTH} levels or {MAX_EXPANSION_BYTES >> 20} MB"
            raise Unreadable("limit-exceeded", offset, f"macros expand past {limits}")
        return b"".join(pieces)


def _all_agree(macros: list[Macro]) -> bool:
    meanings = {(macro.parameters, macro.body) for macro in macros}
    return len(meanings) == 1
