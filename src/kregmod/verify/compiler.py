"""Finds and runs a compiler. All that a proof takes from it is whether it accepts a program."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from subprocess import CompletedProcess
from tempfile import mkdtemp
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.verify.results import CannotTell
from kregmod.verify.skeleton.program import SUPPORT

_TIME_LIMIT = 1800
_USUAL = ("c++", "g++", "clang++", "clang-cl")
_EXTRA = "the extra kregmod[zig] brings one: run `pip install '.[zig]'` in the clone of kregmod"
_ERROR = re.compile(r"\berror\b")
_CL = re.compile(r"(clang-)?cl(-\d+)?(\.exe)?")  # clang-cl-19.exe
_NEW_ENOUGH = re.compile(r"[-/]std[=:]\w+\+\+(?:17|1z|2\w|latest)")  # -std=gnu++17
_DIFFERS = re.compile(r"kregmod_differs<(\d+), ?(\d+)>")  # kregmod_differs<3, 17>
_CANARY = b"""
template <class T> constexpr kregmod::Identity Make() { return {0, kregmod::Spelling<T>()}; }
namespace kregmod_old { constexpr kregmod::Entry table[] = {Make<class A>, Make<class B>}; }
namespace kregmod_new {
constexpr kregmod::Entry same[] = {Make<class A>, Make<class B>}, other[] = {Make<class A>, Make<class C>};
}
kregmod_differs<0, FirstDifference(kregmod::ViewOf(kregmod_old::table), kregmod::ViewOf(kregmod_new::same))> same;
kregmod_differs<1, FirstDifference(kregmod::ViewOf(kregmod_old::table), kregmod::ViewOf(kregmod_new::other))> other;
"""


# On Windows a backslash is plain text, but before a quote each pair is one, and an odd one makes the quote text.
_WINDOWS_WORD = re.compile(r'(?:\\[\\"]|"(?:\\[\\"]|[^"])*"?|\S)+')
_OUTSIDE_AND_INSIDE = re.compile(r'((?:\\[\\"]|[^"])*"?)((?:\\[\\"]|""|[^"])*"?)')  # inside quotes, "" is a quote
_QUOTE = re.compile(r'(\\*)\1(?:[\\"](")|")')


Command = str | list[str]  # a line for the shell, or the words


class Rejection(NamedTuple):
    """What a compiler said about a program that it did not accept."""

    output: str

    @property
    def first_error(self) -> str:
        lines = self.output.splitlines() or ["no message"]
        return re.sub(r"kregmod_(?:old|new)::", "", next(filter(_ERROR.search, lines), lines[0]))

    @property
    def differences(self) -> dict[int, int]:
        """For each comparison that failed, the first position at which it did."""
        return {int(number): int(position) for number, position in _DIFFERS.findall(self.output)}


def takes_msvc_options(command: Sequence[str]) -> bool:
    return "--driver-mode=cl" in command or any(
        _CL.fullmatch(PureWindowsPath(word).name.lower()) for word in command[:2]
    )


def run_program(
    command: Command, folder: Path, variables: dict[str, str], given: bytes = b""
) -> CompletedProcess[bytes]:
    """`given` is for standard input. Raises `CannotTell`."""
    try:
        return subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=os.environ | variables,
            input=given,
            capture_output=True,
            timeout=_TIME_LIMIT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotTell(f"it cannot be run: {error}") from None


def run_compiler(command: list[str], folder: Path, variables: dict[str, str]) -> Rejection | None:
    result = run_program(command, folder, variables | {"LC_ALL": "C"})
    return Rejection((result.stderr or result.stdout).decode(errors="replace")) if result.returncode else None


class Compiler(NamedTuple):
    command: list[str]
    options: list[str]
    scratch: Path

    def rejects(self, program: bytes) -> Rejection | None:
        folder = Path(mkdtemp(dir=self.scratch))
        (folder / "skeleton.cc").write_bytes(program)
        return run_compiler([*self.command, *self.options, "skeleton.cc"], folder, {})


def find_compiler(given: str | None, scratch: Path, *, large: bool) -> Compiler:
    """The named compiler, else the first one that works. `$CXX` may well be MSVC, which does not."""
    # GCC walks a namespace's names for each template that it instantiates there, so its time grows quadratically.
    names = ("clang++", *_USUAL) if large else _USUAL
    named = given or os.environ.get("CXX")
    candidates = [_words(named)] if named else [[name] for name in names if shutil.which(name)]
    if not given and find_spec("ziglang"):
        candidates.append([sys.executable, "-m", "ziglang", "c++"])
    failure = ""
    for command in candidates:
        for options in _option_sets(command):
            compiler = Compiler(command, options, scratch)
            if not (fault := _fault_of(compiler)):
                return compiler
            failure = failure or f"cannot use the compiler '{' '.join(command)}': {fault}. "
    raise KregmodError(
        f"{failure}verify needs g++, clang++ or clang-cl: put one on the PATH or name it with --compiler; {_EXTRA}"
    )


def _fault_of(compiler: Compiler) -> str | None:
    """Of two equal tables and two different ones, it must find just the difference."""
    try:
        rejection = compiler.rejects(SUPPORT + _CANARY)
    except CannotTell as cause:
        return str(cause)
    if not rejection:
        return "it does not reject a program that is wrong on purpose"
    return None if rejection.differences == {1: 1} else f"it misreads a test program: {rejection.first_error}"


def _words(command: str) -> list[str]:
    words = [command] if shutil.which(command) else split_command(command, windows=os.name == "nt")
    program = shutil.which(words[0]) if words else None
    if program is None:
        raise KregmodError(f"cannot find the compiler '{command}'; {_EXTRA}")
    return [os.path.abspath(program) if os.path.dirname(words[0]) else words[0], *words[1:]]


def _option_sets(command: list[str]) -> list[list[str]]:
    """C++20 if it has that, since a validator may be consteval."""
    if takes_msvc_options(command):
        options, standards = ["/Zs", "/w"], ["/std:c++20", "/std:c++17"]
    elif "ziglang" in command or PureWindowsPath(command[0]).stem == "zig":  # it always wants an object file
        options, standards = ["-c", "-w", "-o", "skeleton.o"], ["-std=c++20"]
    else:
        options, standards = ["-fsyntax-only", "-w"], ["-std=c++20", "-std=c++17"]
    if any(map(_NEW_ENOUGH.fullmatch, command)):
        return [options]
    return [[*options, standard] for standard in standards]


def split_command(command: str, *, windows: bool) -> list[str]:
    try:
        return list(map(_unquoted, _WINDOWS_WORD.findall(command))) if windows else shlex.split(command)
    except ValueError as error:
        raise KregmodError(f"cannot read the command '{command}': {error}") from None


def _unquoted(word: str) -> str:
    return "".join(_QUOTE.sub(r"\1\2", part) for parts in _OUTSIDE_AND_INSIDE.findall(word) for part in parts)
