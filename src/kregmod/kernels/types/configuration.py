"""The build whose types kregmod reports: the tree's default one for x64, with the providers of its kernel page."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.conditions import Guards, Undecided, all_of, macros_tested, satisfy
from kregmod.workspace.tree import Tree

# A build sets these only on request. MLAS has its float16 intrinsics on Arm alone.
_SWITCHES = ("DISABLE_", "ENABLE_", "USE_", "ORT_", "BUILD_", "SHARED_PROVIDER", "MLAS_F16VEC_INTRINSICS_SUPPORTED")
_SECTION = re.compile(r"## Operators implemented by (\w+)ExecutionProvider")
_CMAKE_FILE = re.compile(r"cmake/(CMakeLists\.txt|[^/]*\.cmake)")
_COMMAND = re.compile(r'(?m)^\s*(\w+)\s*\(\s*((?:"[^"]*"|[^()"])*)')
_OPTION = re.compile(r'onnxruntime_(\w+)\s+"[^"]*"\s+ON(?:\s+"onnxruntime_(\w+)"\s+OFF)?\s*')


class Configuration:
    """A switch is off, unless CMake defines it under an option that is on by default. Any other macro is unknown.

    The `documented-macros` have the last word.
    """

    def __init__(self, tree: Tree) -> None:
        page = (tree.read(tree.config.kernel_page) or b"").decode(errors="replace")
        providers = {f"USE_{name.upper()}" for name in _SECTION.findall(page)}
        scripts = [
            (tree.read(path) or b"").decode(errors="replace") for path in filter(_CMAKE_FILE.fullmatch, tree.files)
        ]
        commands = [(name.lower(), text) for script in scripts for name, text in _COMMAND.findall(script)]
        self._options = set(_options_on(commands, providers))
        self._values: dict[str, int | None] = dict.fromkeys([*providers, *_defined(commands, self._options)], 1)
        self._verdicts: dict[Guards, bool | None] = {(): True}
        for macro in tree.config.documented_macros:
            name, _, number = macro.partition("=")
            self._values[name.removeprefix("!")] = None if name.startswith("!") else int(number or 1)

    def holds(self, guards: Guards) -> bool | None:
        """None if that depends on an unknown macro."""
        if guards not in self._verdicts:
            condition = all_of(guards)
            others = macros_tested(condition) - self._options
            given = {name: None for name in others if name.startswith(_SWITCHES)} | self._values
            try:
                can_hold, can_fail = (satisfy(case, given) is not None for case in (condition, f"!({condition})"))
                self._verdicts[guards] = None if can_hold and can_fail else can_hold
            except Undecided:
                self._verdicts[guards] = None
        return self._verdicts[guards]


def _options_on(commands: list[tuple[str, str]], providers: set[str]) -> Iterator[str]:
    for name, arguments in commands:
        option = _OPTION.fullmatch(arguments) if name.endswith("option") else None
        if option and option[2] in (None, *providers):
            yield option[1]


def _defined(commands: list[tuple[str, str]], options: set[str]) -> Iterator[str]:
    """The switches under an `if` that tests one of the options and has the switch's name, but for its first word.

    `onnxruntime_USE_CUDA_NHWC_OPS` gives `ENABLE_CUDA_NHWC_OPS`. A test of the toolchain in between is taken to pass.
    """
    subjects = {f"onnxruntime_{option}": option.partition("_")[2] for option in options}
    enclosing: list[str | None] = []
    for name, arguments in commands:
        if name in ("elseif", "else", "endif"):
            del enclosing[-1:]
        if name in ("if", "elseif", "else"):
            enclosing.append(subjects.get(arguments.strip()) if name != "else" else None)
        for word in re.findall(r"\w+" if name.endswith("compile_definitions") else r"-D(\w+)", arguments):
            if word.partition("_")[2] in enclosing:
                yield word
