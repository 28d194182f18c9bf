"""The macros of a tree and of one translation unit, as far as they bear on kernel definitions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from kregmod.cpp.conditions import Guards
from kregmod.cpp.expansion import Expander, ExpansionError, TooLarge
from kregmod.cpp.includes import Includes
from kregmod.cpp.macro_scope import HeaderMacros, MacroScope, UnreadableHeader, under_guards
from kregmod.cpp.macros import Macro
from kregmod.cpp.text import WORD
from kregmod.cpp.variants import Variant, Variants
from kregmod.kernels.definitions.defining_macros import DefiningMacros, base_macros, simplified
from kregmod.kernels.model import Kernel
from kregmod.kernels.names.macros import is_class_name
from kregmod.kernels.signature import pasted_name

_BUDGET = 4 * 1024 * 1024  # bytes of expansions for each unit
_BUDGET_PER_BYTE = 200  # and for each byte of its file
_BUDGET_PER_NAME = 4096
_CALLED = re.compile(rb"(\w+)\s*\(")


class TreeMacros:
    """What all units share."""

    def __init__(self, includes: Includes) -> None:
        config = includes.tree.config
        self.includes = includes
        self.headers = HeaderMacros(includes)
        self.template = config.entry_template.encode()
        self.class_name_macros = config.class_name_macros
        self.unbounded: set[Macro] = set()  # those that passed the limit once, and are not expanded again
        self._simplified: dict[Macro, Macro] = {}

    @cached_property
    def defining(self) -> DefiningMacros:
        return DefiningMacros(self.template, (macro for _, macro in self.headers.all))

    def simplified(self, define: Macro, defining: set[bytes]) -> Macro:
        if define not in self._simplified:
            self._simplified[define] = simplified(define, self.template, defining)
        return self._simplified[define]

    @cached_property
    def base_headers(self) -> set[str]:
        """The headers with a macro that spells out a specialization."""
        found = set()
        for header, macro in self.headers.all:
            if {self.template, b"template"} <= macro.words:
                found.add(header)
        return found


class UnitMacros:
    def __init__(self, tree: TreeMacros, size: int) -> None:
        self._tree = tree
        self._scope = MacroScope(tree.headers)
        self._expander = Expander(_BUDGET + _BUDGET_PER_BYTE * size, self._is_builder, base_macros())
        self._expected: dict[Macro, None] = {}
        self._configurations: dict[Guards, Variants] = {}
        self._latest: dict[bytes, Macro | None] = {}
        self._unknown: set[bytes] = set()
        self.own_defining: set[bytes] = set()
        self.defining = tree.defining.names  # the names that may lead to a definition

    def expect(self, macros: Sequence[Macro]) -> None:
        """Takes note of a file's macros, which `define` will be told of later."""
        known = len(self._expected)
        self._expected.update(dict.fromkeys(macros))
        if len(self._expected) > known:
            self.defining = self._tree.defining.with_own(self._expected)

    def define(self, define: Macro, outer: Guards) -> None:
        self._scope.define(under_guards(define, outer))
        if define.name in self.defining:
            self.own_defining.add(define.name)
        self._forget()

    def include(self, path: str, guards: Guards) -> None:
        self._scope.include(path, guards)
        self._forget()

    def _forget(self) -> None:
        self._configurations.clear()
        self._latest.clear()

    def expand(self, text: bytes, guards: Guards) -> list[Variant]:
        """Leaves the calls of class-name macros as they are, since their arguments say what the kernel is."""
        if guards not in self._configurations:
            self._configurations[guards] = Variants(self._expander, self._history, guards)
        name = WORD.match(text)
        outermost = self._find_latest(name[0]) if name else None
        if outermost in self._tree.unbounded:
            raise TooLarge("macros expand without bounds")
        budget = self._expander.budget
        try:
            return self._configurations[guards].expand(text)
        except TooLarge:
            if outermost and budget - self._expander.budget > _BUDGET and outermost.name not in base_macros():
                self._tree.unbounded.add(outermost)
            raise

    def unknown_calls(self, variants: Sequence[Variant]) -> list[bytes]:
        """The macros left in these expansions that define kernels elsewhere, but are not defined here."""
        found: set[bytes] = set()
        if self._unknown:
            for variant in variants:
                found |= self._unknown.intersection(_CALLED.findall(variant.text))
        return sorted(found)

    def identifier(self, kernel: Kernel) -> bytes:
        """The name of the kernel's class, as the unit's class-name macro pastes it."""
        try:
            pasted = self._pasted(kernel)
        except (ExpansionError, UnreadableHeader):
            return pasted_name(kernel)
        return pasted if WORD.fullmatch(pasted) else pasted_name(kernel)

    def _pasted(self, kernel: Kernel) -> bytes:
        define = self._find_latest(kernel.macro)
        arguments = kernel.arguments.split(b",")
        if define and define.is_one_paste and define.accepts(arguments):  # the usual case, and far quicker
            return b"".join(define.substitute(arguments, bytes))
        self._expander.budget += _BUDGET_PER_NAME
        return self._expander.expand(b"%b(%b)" % (kernel.macro, kernel.arguments), self._find_latest).strip()

    def _find_latest(self, name: bytes) -> Macro | None:
        if name not in self._latest:
            history = self._scope.history(name)
            if not history and is_class_name(name, self._tree.class_name_macros):
                history = self._from_base_header(name)
            self._latest[name] = history[-1] if history and history[-1].body is not None else None
        return self._latest[name]

    def _history(self, name: bytes) -> list[Macro]:
        history = self._scope.history(name)
        if history and is_class_name(name, self._tree.class_name_macros):
            return []
        if name not in self.defining or name == self._tree.template:
            return history
        history = history or self._from_base_header(name)
        if not history:
            self._unknown.add(name)
        return [self._tree.simplified(define, self.defining) for define in history]

    def _from_base_header(self, name: bytes) -> list[Macro]:
        """A file may get the framework's macros through a generated, precompiled or forced include."""
        headers = self._tree.base_headers.intersection(self._tree.headers.defining.get(name, ()))
        if not headers:
            return []
        return self._tree.headers.named(
            name, max(sorted(headers), key=self._popularity) if len(headers) > 1 else min(headers)
        )

    def _popularity(self, header: str) -> int:
        headers = self._tree.headers
        return sum(header in headers.below(other) for other in headers.paths)

    def _is_builder(self, argument: bytes) -> bool:
        """An expression such as `KernelDefBuilder().TypeConstraint(...)` is read later, and only if it is asked for."""
        return b"." in argument and self.defining.isdisjoint(WORD.findall(argument))
