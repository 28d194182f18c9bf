"""Compiles the real translation units of a compilation database, before and after, in copies of the tree."""

import json
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.verify.compiler import Rejection, run_compiler, split_command, takes_msvc_options
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.workspace.tree import HEADERS, Tree, copy_files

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
# The entry template with its class, as g++ and as MSVC write it in a symbol.
_INSTANCE = rb"%b(?:I\w+?(?:EE|\b)|@\w[\w@]*?@@)"
_LARGEST_OTHER_FILE = 200_000  # in bytes; a larger file that is not C++ is hardly included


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


@dataclass
class Redirection:
    """Turns the paths in a command from the tree `root` to its `copy`."""

    unit: CompileCommand
    root: Path
    copy: Path
    scratch: Path

    def options(self, file: Path) -> list[str]:
        """The command without its source file and its outputs."""
        msvc = self.unit.is_msvc
        folder_option = _FOLDER_OPTION_FOR_MSVC if msvc else _FOLDER_OPTION
        file_option = _FILE_OPTION_FOR_MSVC if msvc else _FILE_OPTION
        pending = self._words()[::-1]
        kept = [pending.pop()]
        while pending:
            word = pending.pop()
            if (self.unit.folder / word).resolve() == file:
                continue
            if word == "-o" or (word in _DROPPED_WITH_VALUE and not msvc):
                del pending[-1:]
            elif option := folder_option.fullmatch(word):
                folder = option[2] or pending.pop()
                for place in filter(None, [self._in_copy(folder), folder]):
                    kept += [option[1], str(place)]
            elif option := file_option.fullmatch(word):
                kept += self._forced_include(option[1], option[2] or pending.pop())
            elif not (_DROPPED_FOR_MSVC if msvc else _DROPPED).fullmatch(word):
                kept.append(word)
        # The copy lacks what git ignores, such as a generated header beside the source.
        return [*kept, "-I" if msvc or "nvcc" in kept[0] else "-iquote", str(file.parent)]

    def _words(self) -> list[str]:
        """With response files read, and with `-Xclang -include -Xclang x` as `-include x`."""
        words: list[str] = []
        for word in self.unit.arguments:
            response = self.unit.folder / word[1:]
            if word.startswith("@") and response.is_file():
                words += split_command(os.fsdecode(response.read_bytes()), windows=os.name == "nt" or self.unit.is_msvc)
            elif words[-3:] in (["-Xclang", "-include", "-Xclang"], ["-Xclang", "-include-pch", "-Xclang"]):
                words[-3:] = [words[-2], word]
            else:
                words.append(word)
        return words

    def _in_copy(self, path: str) -> Path | None:
        place = (self.unit.folder / path).resolve()
        if place.is_relative_to(self.root) and (copied := self.copy / place.relative_to(self.root)).exists():
            return copied
        return None

    def _forced_include(self, option: str, path: str) -> list[str]:
        """A precompiled header is read from its source. CMake's names the tree's headers by their full paths."""
        if option == "-include-pch":
            option, path = "-include", os.path.splitext(path)[0]
            if not (self.unit.folder / path).is_file() or path in self.unit.arguments:
                return []
        original = self._in_copy(path) or self.unit.folder / path
        root = os.fsencode(self.root.as_posix() + "/")
        if not original.is_file() or root not in original.read_bytes():
            return [option, str(self._in_copy(path) or path)]

        def redirected(match: re.Match[bytes]) -> bytes:
            copied = self._in_copy(os.fsdecode(match[0]))
            return os.fsencode(copied.as_posix()) if copied else match[0]

        forced = self.scratch / original.name
        forced.write_bytes(re.sub(re.escape(root) + rb'[^">\r\n]+', redirected, original.read_bytes()))
        return [option, str(forced)]


def copy_side(tree: Tree, needed: Collection[str], folder: Path) -> Path:
    """Copies the files that a compiler may read."""
    paths = [
        path
        for path in tree.files
        if path in needed or path.endswith(HEADERS) or tree.size(path) <= _LARGEST_OTHER_FILE
    ]
    copy_files(tree, paths, folder)
    return folder


def compare_builds(
    tree: Tree, path: str, unit: CompileCommand, copies: Sequence[Path], *, has_subject: bool
) -> CheckOutcome:
    """The file must still compile. If it has a table or a policy, its object must also name the same kernels."""
    try:
        old, new = (_object_file(unit, tree.root, copy, path) for copy in copies)
        if isinstance(old, Rejection):
            raise CannotTell(f"the base does not compile: {old.first_error}")
        if isinstance(new, Rejection):
            return CheckOutcome(differences=[f"with the build's flags: it no longer compiles: {new.first_error}"])
        instances = re.compile(_INSTANCE % tree.config.entry_template.encode()).findall
        if has_subject and (unshared := set(instances(old)) ^ set(instances(new))):
            raise CannotTell(f"only one of the object files names {min(unshared).decode()}")
    except CannotTell as doubt:
        return CheckOutcome(doubts=[f"with the build's flags, {doubt}"])
    return CheckOutcome(sizes=(len(old), len(new)))


def _object_file(unit: CompileCommand, root: Path, copy: Path, path: str) -> bytes | Rejection:
    """Empty if the copy lacks the source."""
    file, scratch = copy / path, Path(mkdtemp(dir=copy.parent))
    if not file.exists():
        return b""
    binary = scratch / "unit.o"
    command = [*Redirection(unit, root, copy, scratch).options(root / path), "-c"]
    command += [f"-Fo{binary}"] if unit.is_msvc else ["-o", str(binary)]
    if unit.is_msvc and file.root == "/":  # clang-cl would take a path such as /Users/... for an option
        command.append("--")
    if rejection := run_compiler([*command, str(file)], unit.folder, unit.variables):
        return Rejection(rejection.output.replace(str(copy), str(root)))
    if not binary.is_file():
        raise CannotTell("the build's compiler wrote no object file")
    return binary.read_bytes()
