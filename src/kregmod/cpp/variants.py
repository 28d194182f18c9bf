"""The expansions of a text whose macros are defined in different ways under different guards."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kregmod.cpp.conditions import all_of
from kregmod.cpp.defines import Define
from kregmod.cpp.expansion import Expander, TooLarge
from kregmod.cpp.macro_scope import can_hold, joined
from kregmod.cpp.preprocessor import Guards

_MOST_VARIANTS = 256


class Variant(NamedTuple):
    """An expansion, and what must hold for it besides the guards of the call."""

    text: bytes
    guards: Guards


class _Option(NamedTuple):
    define: Define | None
    guards: Guards


class _Fork(Exception):
    """The meaning of a name depends on the configuration."""

    def __init__(self, name: bytes, options: list[_Option]) -> None:
        self.name = name
        self.options = options


class Configurations:
    """Expands text under some guards, once for each way in which its macros can be defined there."""

    def __init__(self, expander: Expander, history: Callable[[bytes], list[Define]], guards: Guards) -> None:
        self._expander = expander
        self._history = history
        self._guards = guards
        self._certain: dict[bytes, Define | None] = {}
        self._chosen: dict[bytes, Define | None] = {}

    def expand(self, text: bytes) -> list[Variant]:
        variants = []
        pending: list[tuple[dict[bytes, Define | None], Guards]] = [({}, ())]
        while pending:
            self._chosen, guards = pending.pop()
            try:
                variants.append(Variant(self._expander.expand(text, self._find), guards))
            except _Fork as fork:
                for option in fork.options:
                    narrower = joined(guards, option.guards)
                    if can_hold(self._guards + narrower):
                        pending.append((self._chosen | {fork.name: option.define}, narrower))
            if len(variants) + len(pending) > _MOST_VARIANTS:
                raise TooLarge(f"its macros can be defined in more than {_MOST_VARIANTS} ways")
        return variants

    def _find(self, name: bytes) -> Define | None:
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

    def _needs(self, name: bytes, define: Define | None) -> Guards:
        """The guards of a #define that do not hold at the call anyway."""
        if define is None:
            return ()
        given = (*self._guards, f"!defined({name.decode()})", f"defined({name.decode()})")
        return tuple(guard for guard in define.guards if guard not in given)
