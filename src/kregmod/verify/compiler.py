"""Runs a GCC-like compiler, and reads tables out of the assembly that it writes."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.verify.results import CannotTell

Registered = Mapping[str, Sequence[str]]  # the symbols that each function registers, in order

_ROW = re.compile(
    r'^(?:"?([\w.$]+)"?:|\s+\.(?:quad|xword|dword|long|word|8byte|4byte|int32|int64)\s+"?([\w.$]+)|\s+\.(zero|space)\b)',
    re.MULTILINE,
)
_TIME_LIMIT = 1800
_NAMES_SHOWN = 8


class CompileError(Exception):
    """The text is the compiler's first error."""


def find_compiler(given: str | None) -> list[str]:
    if command := given or os.environ.get("CXX"):
        words = [command] if shutil.which(command) else split_command(command)
        if not words or not shutil.which(words[0]):
            raise KregmodError(f"cannot find the compiler '{command}'")
        return words
    if found := next((name for name in ("c++", "g++", "clang++") if shutil.which(name)), None):
        return [found]
    raise KregmodError("verify needs g++ or clang++; put one on the PATH, or name it with --compiler")


def split_command(command: str) -> list[str]:
    return [word.strip('"') for word in shlex.split(command, posix=False)] if os.name == "nt" else shlex.split(command)


def run_compiler(command: Sequence[str], folder: Path) -> None:
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=_TIME_LIMIT,
            env={**os.environ, "LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotTell(f"cannot run {command[0]}: {error}") from None
    if result.returncode:
        lines = result.stderr.decode(errors="replace").splitlines() or [f"exit code {result.returncode}"]
        raise CompileError(next((line for line in lines if "error" in line), lines[0]))


def data_objects(assembly: Path) -> dict[str, list[str]]:
    """The words after each label: symbols, or "0"."""
    found: dict[str, list[str]] = {}
    words: list[str] = []
    try:
        text = assembly.read_text(encoding="latin-1")
    except FileNotFoundError:
        raise CannotTell("the compiler wrote no assembly") from None
    for label, word, _ in _ROW.findall(text):
        if label:
            words = found[label] = []
        elif not word or word == "0" or not word[0].isdigit():
            words.append(word or "0")
    return found


def differences(before: Registered, after: Registered) -> Iterator[str]:
    for owner in sorted({*before, *after}):
        old, new = list(before.get(owner, ())), list(after.get(owner, ()))
        lost, gained = list((Counter(old) - Counter(new)).elements()), list((Counter(new) - Counter(old)).elements())
        if lost:
            yield f"{owner} no longer registers {_named(lost)}"
        if gained:
            yield f"{owner} now registers {_named(gained)}"
        if old != new and not lost and not gained:
            index = next(index for index, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1])
            was, now = _named([old[index]]), _named([new[index]])
            yield f"{owner} has another order: entry {index + 1} was {was}, and is {now}"


def _named(symbols: list[str]) -> str:
    names = symbols[:_NAMES_SHOWN]
    if demangler := shutil.which("c++filt") or shutil.which("llvm-cxxfilt"):
        result = subprocess.run([demangler], input="\n".join(names), capture_output=True, text=True, check=False)
        names = result.stdout.splitlines() or names
    more = f" and {len(symbols) - _NAMES_SHOWN:,} more" if len(symbols) > _NAMES_SHOWN else ""
    return ", ".join("a null entry" if name == "0" else name for name in names) + more
