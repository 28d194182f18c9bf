"""Compiles the real translation units of a compilation database, before and after, in copies of the tree."""

import json
import os
import re
from collections import defaultdict
from concurrent.futures import Executor
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.verify.compiler import Rejection, run_compiler, split_command, takes_msvc_options
from kregmod.verify.parts import Side
from kregmod.verify.results import CannotTell, FileResult
from kregmod.workspace.settings import on_disk
from kregmod.workspace.tree import HEADERS, copy_files
from kregmod.workspace.workers import counted

_LAUNCHERS = frozenset({"ccache", "sccache", "distcc", "icecc", "buildcache", "env"})
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_WINDOWS_PROGRAM = re.compile(r'\s*"?(?:[A-Za-z]:[\\/]|\\\\|[^\s"]*\.exe\b)', re.IGNORECASE)  # C:\VS\cl.exe
# Options that write files, or that need one which the build may not have made yet.
_DROPPED_WITH_VALUE = {"-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"}
_DROPPED = re.compile(r"-c|--|-MM?D|-MP|-M[FTQJ].+|-o[^b].*|--?save-temps.*|-gsplit-dwarf|-Wp,-MM?D.*|-Winvalid-pch")
_DROPPED_FOR_MSVC = re.compile(r"--|[-/](?:c|F[odpaA].*|Y[uc].*|showIncludes.*|Z[iI]|FS|MP\d*)|[-/]clang:-M.*")
# Options that name a folder of headers, or a header to include.
_PATH_OPTION = re.compile(r"(?:(-I|-isystem|-iquote|-idirafter)|(-include-pch|-include|-imacros))(.*)")
_PATH_OPTION_FOR_MSVC = re.compile(r"(?:([-/]I|[-/]imsvc|[-/]external:I)|([-/]FI))(.*)")
# The entry template with its class, as g++ and as MSVC write it in a symbol.
_INSTANCE = rb"%b(?:I\w+?(?:EE|\b)|@\w[\w@]*?@@)"
_LARGEST_OTHER_FILE = 200_000  # in bytes; a larger file that is not C++ is hardly included


class CompileCommand(NamedTuple):
    """How one file is compiled, without launchers."""

    folder: Path
    arguments: list[str]
    variables: dict[str, str]

    def words(self) -> list[str]:
        """With response files read, and with `-Xclang -include -Xclang x` as `-include x`."""
        windows = os.name == "nt" or takes_msvc_options(self.arguments)
        words: list[str] = []
        for word in self.arguments:
            response = self.folder / word[1:]
            if word.startswith("@") and response.is_file():
                words += split_command(os.fsdecode(response.read_bytes()), windows=windows)
            elif words[-3:] in (["-Xclang", "-include", "-Xclang"], ["-Xclang", "-include-pch", "-Xclang"]):
                words[-3:] = [words[-2], word]
            else:
                words.append(word)
        return words


def read_database(file: Path) -> dict[Path, list[CompileCommand]]:
    units = defaultdict(list)
    try:
        for row in json.loads(file.read_bytes()):
            folder = file.resolve().parent / row["directory"]
            words = row.get("arguments") or split_command(
                row["command"], windows=os.name == "nt" or bool(_WINDOWS_PROGRAM.match(row["command"]))
            )
            units[(folder / row["file"]).resolve()].append(_unit(folder, words))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise KregmodError(f"{file} is not a compilation database: {error!r}") from None
    return units


def _unit(folder: Path, words: list[str]) -> CompileCommand:
    variables = {}
    while True:
        program = PureWindowsPath(words[0]).stem.lower()
        if assignment := _ASSIGNMENT.fullmatch(words[0]):
            variables[assignment[1]] = assignment[2]
        elif program == "cmake" and words[1:3] == ["-E", "env"]:
            del words[:2]
        elif program not in _LAUNCHERS or words[1].startswith("-"):
            return CompileCommand(folder, words, variables)
        del words[0]


class Redirection(NamedTuple):
    """Runs a command of the tree `root` in its `copy`."""

    unit: CompileCommand
    root: Path
    copy: Path

    def object_file(self, path: str) -> bytes | Rejection:
        """Empty if the copy lacks the source."""
        file, scratch = self.copy / path, Path(mkdtemp(dir=self.copy.parent))
        if not file.exists():
            return b""
        binary = scratch / "unit.o"
        command = self._options(self.root / path, scratch)
        # The copy lacks what git ignores, such as a generated header beside the source.
        beside = str((self.root / path).parent)
        if takes_msvc_options(command):  # without `--`, clang-cl would take a path such as /Users/... for an option
            command += ["-I", beside, f"-Fo{binary}", "-c"] + ["--"] * (file.root == "/")
        else:
            command += ["-I" if "nvcc" in command[0] else "-iquote", beside, "-o", str(binary), "-c"]
        if rejection := run_compiler([*command, str(file)], self.unit.folder, self.unit.variables):
            return Rejection(rejection.output.replace(str(self.copy), str(self.root)))
        if not binary.is_file():
            raise CannotTell("the build's compiler wrote no object file")
        return binary.read_bytes()

    def _options(self, file: Path, scratch: Path) -> list[str]:
        """The command without its source file and its outputs."""
        msvc = takes_msvc_options(self.unit.arguments)
        path_option, dropped = (_PATH_OPTION_FOR_MSVC, _DROPPED_FOR_MSVC) if msvc else (_PATH_OPTION, _DROPPED)
        words = iter(self.unit.words())
        kept = [next(words)]
        for word in words:
            if (self.unit.folder / word).resolve() == file:
                continue
            if word == "-o" or (word in _DROPPED_WITH_VALUE and not msvc):
                next(words, "")
            elif option := path_option.fullmatch(word):
                path = option[3] or next(words, "")
                if option[1]:
                    kept += [option[1], self._redirected(path), option[1], path]
                else:
                    kept += self._forced_include(option[2], path, scratch)
            elif not dropped.fullmatch(word):
                kept.append(word)
        return kept

    def _redirected(self, path: str) -> str:
        """The same place in the copy, if that has it."""
        place = (self.unit.folder / path).resolve()
        if place.is_relative_to(self.root) and (copied := self.copy / place.relative_to(self.root)).exists():
            return copied.as_posix()
        return path

    def _forced_include(self, option: str, path: str, scratch: Path) -> list[str]:
        """A precompiled header is read from its source. CMake's names the tree's headers by their full paths."""
        if option == "-include-pch":
            option, path = "-include", os.path.splitext(path)[0]
        path = self._redirected(path)
        text = (on_disk(self.unit.folder / path) or b"").decode(errors="surrogateescape")
        full_path = re.escape(self.root.as_posix()) + r'/[^">\r\n]+'
        text, count = re.subn(full_path, lambda match: self._redirected(match[0]), text)
        if count:
            path = str(scratch / Path(path).name)
            Path(path).write_bytes(text.encode(errors="surrogateescape"))
        return [option, path]


class Build(NamedTuple):
    side: Side  # the current one
    units: dict[Path, list[CompileCommand]]
    scratch: Path

    def judge(self, results: dict[str, FileResult], changed: set[str], pool: Executor) -> list[str]:
        """Compiles the changed files and the compared ones, and adds to `results`. Returns those that it compiled."""
        tree = self.side.tree
        needed = changed | {path for path, result in results.items() if result.status != "unchanged"}
        paths = [
            path for path in needed if tree.root / path in self.units and tree.is_selected(path) and tree.exists(path)
        ]
        # Names of equal length, so that no path in an object makes one side larger.
        for side, name in (self.side.other, "old"), (self.side, "new"):
            files = needed | {
                path for path in side.tree.files if path.endswith(HEADERS) or tree.size(path) <= _LARGEST_OTHER_FILE
            }
            copy_files(side.tree, sorted(files), self.scratch / name)
        built = pool.map(self._compare, [results.get(path) or FileResult(path) for path in paths])
        # A changed file with no table and no policy has a result only if it does not compile.
        results.update({result.path: result for result in counted("building", built, len(paths)) if result.reasons})
        for result in results.values():
            if result.tables and result.methods == ["skeleton"]:
                result.add("proved", "by its skeleton only: the build does not compile it")
        return paths

    def _compare(self, result: FileResult) -> FileResult:
        """The file must still compile. If it has a table or a policy, its object must also name the same kernels."""
        tree = self.side.tree
        instances = re.compile(_INSTANCE % tree.config.entry_template.encode()).findall
        for unit in self.units[tree.root / result.path]:
            try:
                old, new = (
                    Redirection(unit, tree.root, self.scratch / name).object_file(result.path)
                    for name in ("old", "new")
                )
                if isinstance(old, Rejection):
                    raise CannotTell(f"the base does not compile: {old.first_error}")
                if isinstance(new, Rejection):
                    result.add("differs", f"with the build's flags: it no longer compiles: {new.first_error}")
                elif result.status != "unchanged" and (unshared := set(instances(old)) ^ set(instances(new))):
                    raise CannotTell(f"only one of the object files names {min(unshared).decode()}")
                elif not result.object_bytes:
                    result.object_bytes = len(old), len(new)
                    result.methods.append("build")
            except CannotTell as doubt:
                result.add("unknown", f"with the build's flags, {doubt}")
        return result
