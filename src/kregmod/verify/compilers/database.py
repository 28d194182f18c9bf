"""Reads compile_commands.json, and makes its commands work on a copy of the tree."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.verify.compilers.compiler import split_command, takes_msvc_options

_LAUNCHERS = frozenset({"ccache", "sccache", "distcc", "icecc", "buildcache", "env"})
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_WINDOWS_PROGRAM = re.compile(r'\s*"?(?:[A-Za-z]:[\\/]|\\\\|[^\s"]*\.exe\b)', re.IGNORECASE)  # C:\VS\cl.exe
# Options that write files, or that need one which the build may not have made yet.
_DROPPED_WITH_VALUE = frozenset({"-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"})
_DROPPED = re.compile(r"-c|--|-MM?D|-MP|-M[FTQJ].+|-o[^b].*|--?save-temps.*|-gsplit-dwarf|-Wp,-MM?D.*|-Winvalid-pch")
_DROPPED_FOR_MSVC = re.compile(r"--|[-/](?:c|F[odpaA].*|Y[uc].*|showIncludes.*|Z[iI]|FS|MP\d*)|[-/]clang:-M.*")
_FOLDER_OPTION = re.compile(r"(-I|-isystem|-iquote|-idirafter)(.*)")
_FOLDER_OPTION_FOR_MSVC = re.compile(r"([-/]I|[-/]imsvc|[-/]external:I)(.*)")
_FILE_OPTION = re.compile(r"(-include-pch|-include|-imacros)(.*)")
_FILE_OPTION_FOR_MSVC = re.compile(r"([-/]FI)(.*)")


class CompileCommand(NamedTuple):
    """How one file is compiled, without launchers and response files."""

    folder: Path
    arguments: list[str]
    variables: dict[str, str]

    @property
    def is_msvc(self) -> bool:
        return takes_msvc_options(self.arguments)


def read_database(file: Path) -> dict[Path, list[CompileCommand]]:
    units: dict[Path, list[CompileCommand]] = {}
    try:
        for row in json.loads(file.read_bytes()):
            folder = file.resolve().parent / row["directory"]
            arguments = row.get("arguments") or _split(row["command"])
            units.setdefault((folder / row["file"]).resolve(), []).append(_unit(folder, arguments))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise KregmodError(f"{file} is not a compilation database: {error!r}") from None
    return units


def _split(command: str) -> list[str]:
    return split_command(command, windows=os.name == "nt" or _WINDOWS_PROGRAM.match(command) is not None)


def _unit(folder: Path, arguments: list[str]) -> CompileCommand:
    variables = {}
    words = list(arguments)
    while True:
        program = PureWindowsPath(words[0]).stem.lower()
        if assignment := _ASSIGNMENT.fullmatch(words[0]):
            variables[assignment[1]] = assignment[2]
        elif program == "cmake" and words[1:3] == ["-E", "env"]:
            del words[:2]
        elif program not in _LAUNCHERS or words[1].startswith("-"):
            return CompileCommand(folder, words, variables)
        del words[0]


class Redirection:
    """Turns the paths in a command from the tree `root` to its `copy`."""

    def __init__(self, unit: CompileCommand, root: Path, copy: Path, scratch: Path) -> None:
        self._unit = unit
        self._root = root
        self._copy = copy
        self._scratch = scratch

    def options(self, file: Path) -> list[str]:
        """The command without its source file and its outputs."""
        msvc = self._unit.is_msvc
        folder_option = _FOLDER_OPTION_FOR_MSVC if msvc else _FOLDER_OPTION
        file_option = _FILE_OPTION_FOR_MSVC if msvc else _FILE_OPTION
        pending = self._words()[::-1]
        kept = [pending.pop()]
        while pending:
            word = pending.pop()
            if (self._unit.folder / word).resolve() == file:
                continue
            if word == "-o" or (word in _DROPPED_WITH_VALUE and not msvc):
                del pending[-1:]
            elif option := folder_option.fullmatch(word):
                for folder in self._folders(option[2] or pending.pop()):
                    kept += [option[1], folder]
            elif option := file_option.fullmatch(word):
                kept += self._forced_include(option[1], option[2] or pending.pop())
            elif not (_DROPPED_FOR_MSVC if msvc else _DROPPED).fullmatch(word):
                kept.append(word)
        # The copy lacks what git ignores, such as a generated header beside the source.
        return [*kept, "-I" if msvc or "nvcc" in kept[0] else "-iquote", str(file.parent)]

    def _words(self) -> list[str]:
        """With response files read, and with `-Xclang -include -Xclang x` as `-include x`."""
        words: list[str] = []
        for word in self._unit.arguments:
            response = self._unit.folder / word[1:]
            if word.startswith("@") and response.is_file():
                words += split_command(
                    os.fsdecode(response.read_bytes()), windows=os.name == "nt" or self._unit.is_msvc
                )
            elif words[-3:] in (["-Xclang", "-include", "-Xclang"], ["-Xclang", "-include-pch", "-Xclang"]):
                words[-3:] = [words[-2], word]
            else:
                words.append(word)
        return words

    def _in_copy(self, path: str) -> Path | None:
        place = (self._unit.folder / path).resolve()
        if place.is_relative_to(self._root) and (self._copy / place.relative_to(self._root)).exists():
            return self._copy / place.relative_to(self._root)
        return None

    def _folders(self, path: str) -> list[str]:
        copied = self._in_copy(path)
        return [str(copied), path] if copied else [path]

    def _forced_include(self, option: str, path: str) -> list[str]:
        """A precompiled header is read from its source. CMake's names the tree's headers by their full paths."""
        if option == "-include-pch":
            option, path = "-include", os.path.splitext(path)[0]
            if not (self._unit.folder / path).is_file() or path in self._unit.arguments:
                return []
        original = self._in_copy(path) or self._unit.folder / path
        root = os.fsencode(self._root.as_posix() + "/")
        if not original.is_file() or root not in original.read_bytes():
            return [option, str(self._in_copy(path) or path)]

        def redirected(match: re.Match[bytes]) -> bytes:
            copied = self._in_copy(os.fsdecode(match[0]))
            return os.fsencode(copied.as_posix()) if copied else match[0]

        forced = self._scratch / original.name
        forced.write_bytes(re.sub(re.escape(root) + rb'[^">\r\n]+', redirected, original.read_bytes()))
        return [option, str(forced)]
