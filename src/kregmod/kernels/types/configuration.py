"""The build whose types kregmod reports: the one that the kernel page documents."""

from __future__ import annotations

import re

from kregmod.cpp.conditions import Guards, Undecided, all_of, macros_tested, satisfy
from kregmod.cpp.text import show
from kregmod.workspace.tree import Tree

_SWITCHES = ("DISABLE_", "ENABLE_", "USE_", "ORT_")  # a build sets these only on request
_OPTION = re.compile(rb'option\(onnxruntime_(\w+) "[^"]*" ON\b')


class Configuration:
    """The `documented-macros` have their values. Any other switch is off, unless CMake turns it on by default.

    That one, and any other macro, is unknown.
    """

    def __init__(self, tree: Tree) -> None:
        self._on_by_default = set(map(show, _OPTION.findall(tree.read("cmake/CMakeLists.txt") or b"")))
        self._values: dict[str, int | None] = {}
        self._verdicts: dict[Guards, bool | None] = {(): True}
        for macro in tree.config.documented_macros:
            name, _, number = macro.partition("=")
            self._values[name.removeprefix("!")] = None if name.startswith("!") else int(number or 1)

    def holds(self, guards: Guards) -> bool | None:
        """None if that depends on an unknown macro."""
        if guards not in self._verdicts:
            condition = all_of(guards)
            others = macros_tested(condition) - self._on_by_default
            given = {name: None for name in others if name.startswith(_SWITCHES)} | self._values
            try:
                can_hold, can_fail = (satisfy(case, given) is not None for case in (condition, f"!({condition})"))
                self._verdicts[guards] = None if can_hold and can_fail else can_hold
            except Undecided:
                self._verdicts[guards] = None
        return self._verdicts[guards]
