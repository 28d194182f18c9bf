"""The build whose types kregmod reports: the tree's default one for x64, with the providers of its kernel page."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kregmod.cpp.conditions import Guards, Undecided, all_of, macros_tested, satisfy
from kregmod.cpp.includes import Includes

_SWITCHES = ("DISABLE_", "ENABLE_", "USE_", "ORT_", "BUILD_")  # a build sets these only on request
_OFF = ("SHARED_PROVIDER", "MLAS_F16VEC_INTRINSICS_SUPPORTED")  # MLAS has these intrinsics on Arm alone
_SECTION = re.compile(r"## Operators implemented by (\w+)ExecutionProvider")
_CMAKE_FILE = re.compile(r"cmake/(CMakeLists\.txt|[^/]*\.cmake)")
_COMMAND = re.compile(r'(?m)^\s*(\w+)\s*\(\s*((?:"[^"]*"|[^()"])*)')
_OPTION = re.compile(r'onnxruntime_(\w+)\s+"[^"]*"\s+ON(?:\s+"onnxruntime_(\w+)"\s+OFF)?\s*')


class Configuration:
    """A switch is on if CMake defines it by default, and off if neither CMake nor a header may. The rest is unknown.

    The `documented-macros` have the last word.
    """

    def __init__(self, includes: Includes) -> None:
        tree = includes.tree
        self._includes = includes
        page = (tree.read(tree.config.kernel_page) or b"").decode(errors="replace")
        providers = {f"USE_{name.upper()}" for name in _SECTION.findall(page)}
        scripts = [
            (tree.read(path) or b"").decode(errors="replace") for path in filter(_CMAKE_FILE.fullmatch, tree.files)
        ]
        commands = [(name.lower(), text) for script in scripts for name, text in _COMMAND.findall(script)]
        options = providers | set(_options_on(commands, providers))
        defined = _defined(commands, options)
        self._unsettled = options | (defined[None] - defined[False])
        self._values: dict[str, int | None] = dict.fromkeys(providers | defined[True], 1)
        self._verdicts: dict[Guards, bool | None] = {(): True}
        for macro in tree.config.documented_macros:
            name, _, number = macro.partition("=")
            self._values[name.removeprefix("!")] = None if name.startswith("!") else int(number or 1)

    def holds(self, guards: Guards) -> bool | None:
        """None if that depends on an unknown macro."""
        if guards not in self._verdicts:
            condition = all_of(guards)
            others = macros_tested(condition) - self._unsettled
            switches = {
                name for name in others if name.startswith(_SWITCHES) and name.encode() not in self._includes.definers
            }
            given = dict.fromkeys((*switches, *_OFF)) | self._values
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


def _defined(commands: list[tuple[str, str]], options: set[str]) -> dict[bool | None, set[str]]:
    """The macros that CMake defines, by whether it does so by default; None if that is not known.

    It does under an `if` that tests an option with the macro's name but for its first word:
    `onnxruntime_USE_CUDA_NHWC_OPS` gives `ENABLE_CUDA_NHWC_OPS`. A test of the toolchain in between is taken to pass.
    """
    conditions: list[str] = []
    found: dict[bool | None, set[str]] = {True: set(), False: set(), None: set()}
    for name, arguments in commands:
        if name in ("elseif", "else", "endif"):
            del conditions[-1:]
        if name in ("if", "elseif", "else"):
            conditions.append(arguments.strip() if name != "else" else "")
        macros = re.findall(r"\w+" if name.endswith("compile_definitions") else r"-D(\w+)", arguments)
        tested = [set(re.findall(r"(?<!NOT )onnxruntime_(\w+)", text)) for text in conditions if macros]
        is_off = any(names and options.isdisjoint(names) for names in tested)
        subjects = {text.split("_", 2)[-1] for text in conditions if text.removeprefix("onnxruntime_") in options}
        for macro in macros:
            is_on = macro.partition("_")[2] in subjects
            found[False if is_off else is_on or None].add(macro)
    return found
