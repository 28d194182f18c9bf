"""Finds and runs a compiler. All that a proof takes from it is whether it accepts a program."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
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
namespace kregmod_new { constexpr kregmod::Entry table[] = {Make<class A>, Make<class %b>}; }
kregmod_differs<0, FirstDifference(kregmod::ViewOf(kregmod_old::table), kregmod::ViewOf(kregmod_new::table))> same;
"""
_PART = re.compile(r'(\\*)"|\s|\\+|[^\s"\\]+')  # a quote with its backslashes, a space, or other text


class Rejection(NamedTuple):
    """What a compiler said about a program that it did not accept."""

    output: str

    @property
    def first_error(self) -> str:
        lines = self.output.splitlines() or ["no message"]
        errors = list(filter(_ERROR.search, lines))
        return re.sub(r"kregmod_(?:old|new)::", "", (errors or lines)[0])

    @property
    def differences(self) -> dict[int, int]:
        """For each comparison that failed, the first position at which it did."""
        return {int(number): int(position) for number, position in _DIFFERS.findall(self.output)}


def takes_msvc_options(command: Sequence[str]) -> bool:
    return "--driver-mode=cl" in command or any(
        _CL.fullmatch(PureWindowsPath(word).name.lower()) for word in command[:2]
    )


def run_compiler(command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Rejection | None:
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=_TIME_LIMIT,
            env={**os.environ, **variables, "LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotTell(f"cannot run {command[0]}: {error}") from None
    if result.returncode:
        return Rejection((result.stderr or result.stdout).decode(errors="replace"))
    return None


class Compiler(NamedTuple):
    command: list[str]
    options: list[str]
    scratch: Path

    def rejects(self, program: bytes) -> Rejection | None:
        folder = Path(mkdtemp(dir=self.scratch))
        (folder / "skeleton.cc").write_bytes(program)
        return run_compiler([*self.command, *self.options, "skeleton.cc"], folder, {})


def find_compiler(given: str | None, scratch: Path, *, large: bool = False) -> Compiler:
    """The named compiler, else the first one that works. `$CXX` may well be MSVC, which does not."""
    # GCC walks a namespace's names for each template that it instantiates there, so its time grows quadratically.
    names = ("clang++", *_USUAL) if large else _USUAL
    named = given or os.environ.get("CXX")
    candidates = [_words(named)] if named else [[name] for name in names if shutil.which(name)]
    if not given and find_spec("ziglang"):
        candidates.append([sys.executable, "-m", "ziglang", "c++"])
    failure = ""
    for command in candidates:
        try:
            return _tried(command, scratch)
        except CannotTell as cause:
            failure = failure or f"cannot use the compiler '{' '.join(command)}': {cause}. "
    raise KregmodError(
        f"{failure}verify needs g++, clang++ or clang-cl: put one on the PATH or name it with --compiler; {_EXTRA}"
    )


def _words(command: str) -> list[str]:
    words = [command] if shutil.which(command) else split_command(command, windows=os.name == "nt")
    program = shutil.which(words[0]) if words else None
    if program is None:
        raise KregmodError(f"cannot find the compiler '{command}'; {_EXTRA}")
    return [os.path.abspath(program) if os.path.dirname(words[0]) else words[0], *words[1:]]


def _tried(command: list[str], scratch: Path) -> Compiler:
    """It must accept two equal tables, and reject two different ones for that reason."""
    for options in _option_sets(command):
        compiler = Compiler(command, options, scratch)
        if not (rejection := compiler.rejects(SUPPORT + _CANARY % b"B")):
            break
    else:
        raise CannotTell(f"it rejects a correct program: {rejection and rejection.first_error}")
    rejection = compiler.rejects(SUPPORT + _CANARY % b"C")
    if not rejection or rejection.differences != {0: 1}:
        raise CannotTell("it does not reject a program that is wrong on purpose")
    return compiler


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
    if windows:
        return _split_as_windows_does(command)
    try:
        return shlex.split(command)
    except ValueError as error:
        raise KregmodError(f"cannot read the command '{command}': {error}") from None


def _split_as_windows_does(command: str) -> list[str]:
    """Backslashes are plain text, except that before a quote each pair is one, and an odd one makes the quote text."""
    words = []
    word: str | None = None
    quoted = False
    just_closed = False
    for part in _PART.finditer(command):
        backslashes = part[1]
        follows_quote, just_closed = just_closed, False
        if backslashes is not None:
            word = (word or "") + "\\" * (len(backslashes) // 2)
            if len(backslashes) % 2:
                word += '"'
            elif follows_quote and not backslashes:  # "" inside quotes
                word += '"'
                quoted = True
            else:
                just_closed = quoted
                quoted = not quoted
        elif quoted or not part[0].isspace():
            word = (word or "") + part[0]
        elif word is not None:
            words.append(word)
            word = None
    return words if word is None else [*words, word]
