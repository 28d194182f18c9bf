"""Compiles the real translation units of a compilation database, before and after, in copies of the tree."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp
from typing import NamedTuple

from kregmod.cpp.text import squeeze
from kregmod.cpp.tokens import list_items
from kregmod.engine.edits import Edit, splice
from kregmod.kernels.model import Entry, Table
from kregmod.kernels.names.lookup import LOCAL, Homes
from kregmod.messages import KregmodError
from kregmod.verify.compiler import Rejection, run_compiler, split_command, takes_msvc_options
from kregmod.verify.proof import FileComparison
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.verify.skeleton.configurations import entry_name, list_changes
from kregmod.verify.text.parts import MigratedParts, Usage
from kregmod.verify.text.versions import Side, Version
from kregmod.workspace.tree import HEADERS, copy_files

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
_MARK = re.compile(rb"\bkregmod_mark_(\d+)\b")  # with the offset of a table, an entry, a table's end or a use
_KEYWORD = re.compile(rb"\b(?:class|struct)\s+|^\s*&")
_PLAIN_ENTRY = re.compile(rb"(\w+)<(\w+)>")
_LARGEST_OTHER_FILE = 200_000  # in bytes; a larger file that is not C++ is hardly included
_CANARY = b'static_assert(sizeof(char) == 2, "kregmod_canary");\n'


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


class Element(NamedTuple):
    entry: Entry
    spelling: bytes  # expanded, without `class` and white space
    expected: bytes  # as C++ that means the same in any place, as far as kregmod can tell


def _mark(offset: int) -> Edit:
    return Edit(offset, offset, b" kregmod_mark_%d " % offset)


def marked(parts: MigratedParts) -> bytes:
    """The file, for the preprocessor alone."""
    offsets = set()
    for usage in parts.usages:
        if usage.is_use:
            offsets.add(usage.span.start)
    for table in parts.source.tables:
        offsets.update([table.start, table.initializer.end - 1])
        for entry in table.entries:
            offsets.add(entry.start)
    text = splice(parts.source.text.data, list(map(_mark, sorted(offsets))))
    return text + b"\n\nkregmod_mark_%d\n" % (len(parts.source.text.data) + 1)


class Preprocessed:
    """The preprocessor's output for a marked file."""

    def __init__(self, version: Version, output: bytes) -> None:
        self._version = version
        lines = output[output.find(b"kregmod_mark_") :].splitlines()
        parts = _MARK.split(b"\n".join(line for line in lines if not line.lstrip().startswith(b"#")))
        self._after = dict(zip(map(int, parts[1::2]), parts[2::2], strict=True))
        if len(version.text.data) + 1 not in self._after:
            raise CannotTell("the build's compiler did not preprocess the file")

    def table_of(self, usage: Usage | None) -> Table | None:
        """The table that a usage gets in this build."""
        if usage is None or (usage.is_use and usage.span.start not in self._after):
            return None
        for table in reversed(usage.tables):
            if table.start in self._after:
                return table
        return None

    def elements(self, table: Table) -> list[Element]:
        lookup = self._version.lookup
        template_homes = lookup.support_homes(self._version.source.template, lookup.levels_of(table))
        calls: dict[int, list[tuple[Entry, Homes]]] = {}
        for entry, homes in zip(table.entries, lookup.homes[table], strict=True):
            if entry.start in self._after:
                calls.setdefault(entry.start, []).append((entry, homes))
        found = []
        for start, entries in calls.items():
            for index, spelling in enumerate(_elements_of(self._after[start])):
                entry, homes = entries[min(index, len(entries) - 1)]
                found.append(Element(entry, squeeze(spelling), _qualified(spelling, template_homes, homes)))
        return found


def _elements_of(text: bytes) -> list[bytes]:
    parts = [_KEYWORD.sub(b"", text[start:end]).split() for start, end in list_items(text, 0, len(text))]
    return [b" ".join(words) for words in parts if words]


def _qualified(spelling: bytes, template_homes: Homes, class_homes: Homes) -> bytes:
    plain = _PLAIN_ENTRY.fullmatch(squeeze(spelling))
    if plain is None:
        return spelling
    return b"%b%b< %b%b>" % (_qualifier(template_homes), plain[1], _qualifier(class_homes), plain[2])


def _qualifier(homes: Homes) -> bytes:
    if len(homes) != 1 or LOCAL in homes:
        return b""
    return b"::".join([b"", *filter(None, min(homes)), b""])


def with_assertions(parts: MigratedParts, expected: dict[Table, tuple[list[Element], bytes]]) -> bytes:
    """The file with each table's elements and bound asserted after it, and with every line in its place."""
    edits = []
    for table, (elements, bound) in sorted(expected.items(), key=lambda item: item[0].start):
        if b"constexpr" not in table.specifiers:
            edits.append(Edit(table.type_span.start, table.type_span.start, b"constexpr "))
        size = bound or b"%d" % len(elements)
        checks = [
            b' static_assert(sizeof(%b) / sizeof(%b[0]) == (%b), "kregmod_size");' % (table.name, table.name, size)
        ]
        for index, element in enumerate(elements):
            value = b"static_cast<decltype(+%b[0])>(%b)" % (table.name, element.expected)
            checks.append(b' static_assert(%b[%d] == %b, "kregmod_entry %d");' % (table.name, index, value, index + 1))
        edits.append(Edit(table.end, table.end, b"".join(checks)))
    return splice(parts.source.text.data, edits)


_Expected = dict[Table, tuple[list[Element], bytes]]


class Copy:
    """One side's files, in a scratch folder."""

    def __init__(self, side: Side, changed: Collection[str], folder: Path) -> None:
        self.side = side
        self.folder = folder

        def wanted(path: str) -> bool:
            return path in changed or path.endswith(HEADERS) or side.tree.size(path) <= _LARGEST_OTHER_FILE

        copy_files(side.tree, filter(wanted, side.tree.files), folder)


class _Compilation:
    """Compiles texts in the place of one file of a copy."""

    def __init__(self, copy: Copy, path: str, unit: CompileCommand) -> None:
        self._copy = copy
        self._unit = unit
        self._scratch = Path(mkdtemp(dir=copy.folder.parent))
        self._root = copy.side.tree.root
        self._file = copy.folder / path
        self._command = Redirection(unit, self._root, copy.folder, self._scratch).options(self._root / path)

    def _run(self, text: bytes, options: list[str]) -> bytes | Rejection:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.unlink(missing_ok=True)  # it may be read-only
        self._file.write_bytes(text)
        # clang-cl would take a path such as /Users/... for an option.
        source = ["--", str(self._file)] if self._unit.is_msvc and str(self._file)[0] == "/" else [str(self._file)]
        result = run_compiler([*self._command, *options, *source], self._unit.folder, self._unit.variables)
        if isinstance(result, Rejection):
            return Rejection(result.output.replace(str(self._copy.folder), str(self._root)))
        return result

    def preprocess(self, text: bytes) -> bytes | Rejection:
        return self._run(text, ["-E", "-w"])

    def compile(self, text: bytes) -> int | Rejection:
        """The size of the object file."""
        binary = self._scratch / "unit.o"
        binary.unlink(missing_ok=True)
        result = self._run(text, ["-c", f"-Fo{binary}"] if self._unit.is_msvc else ["-c", "-o", str(binary)])
        if isinstance(result, Rejection):
            return result
        if not binary.is_file():
            raise CannotTell("the build's compiler wrote no object file")
        return binary.stat().st_size


def compare_builds(
    path: str, comparison: FileComparison | None, units: list[CompileCommand], old: Copy, new: Copy
) -> list[CheckOutcome]:
    """Without a comparison, it only sees that the file still compiles."""
    outcomes = []
    for unit in units:
        before, after = _Compilation(old, path, unit), _Compilation(new, path, unit)
        try:
            if comparison and comparison.usages:
                outcome = _compare_tables(comparison, before, after)
            else:
                outcome = _compile_both(before, old.side.read(path), after, new.side.read(path) or b"")
        except CannotTell as doubt:
            outcome = CheckOutcome(doubts=[f"with the build's flags, {doubt}"])
        outcome.differences = [f"with the build's flags: {text}" for text in outcome.differences]
        outcomes.append(outcome)
    return outcomes


def _compile_both(before: _Compilation, old: bytes | None, after: _Compilation, new: bytes) -> CheckOutcome:
    was = 0 if old is None else before.compile(old)
    if isinstance(was, Rejection):
        raise CannotTell(f"the base does not compile: {was.first_error}")
    now = after.compile(new)
    if isinstance(now, Rejection):
        if entry := re.search(r"kregmod_(?:entry (\d+)|size)", now.first_error):
            what = f"entry {entry[1]} is another function" if entry[1] else "the table has another size"
            return CheckOutcome(differences=[f"{what}: {now.first_error.partition(': ')[0]}"])
        return CheckOutcome(differences=[f"it no longer compiles: {now.first_error}"])
    return CheckOutcome(sizes=(was, now))


def _compare_tables(comparison: FileComparison, before: _Compilation, after: _Compilation) -> CheckOutcome:
    """Both versions must hold what the base's tables expand to."""
    old = _expand(comparison.before, before)
    if isinstance(old, Rejection):
        raise CannotTell(f"the base does not compile: {old.first_error}")
    new = _expand(comparison.after, after)
    if isinstance(new, Rejection):
        return CheckOutcome(differences=[f"it no longer compiles: {new.first_error}"])
    old_expected: _Expected = {}
    new_expected: _Expected = {}
    differences = []
    for old_usage, new_usage in comparison.usages:
        was, now = old.table_of(old_usage), new.table_of(new_usage)
        old_elements = old.elements(was) if was else []
        usage = new_usage or old_usage
        differences += _changes(usage.owner if usage else "", old_elements, new.elements(now) if now else [])
        if was and now:
            old_expected[was] = new_expected[now] = (old_elements, was.bound)
    if differences:
        return CheckOutcome(differences=list(dict.fromkeys(differences)))
    if not isinstance(after.compile(_CANARY), Rejection):
        raise CannotTell("the compiler does not reject a program that is wrong on purpose")
    old_text = with_assertions(comparison.before, old_expected)
    new_text = with_assertions(comparison.after, new_expected)
    outcome = _compile_both(before, old_text, after, new_text)
    if new_expected and not outcome.differences:
        outcome.configurations = 1
    return outcome


def _expand(parts: MigratedParts, compilation: _Compilation) -> Preprocessed | Rejection:
    output = compilation.preprocess(marked(parts))
    return output if isinstance(output, Rejection) else Preprocessed(parts.version, output)


def _changes(owner: str, old: list[Element], new: list[Element]) -> list[str]:
    if _spellings(old) == _spellings(new):
        return []
    return list_changes(owner, _names(old), _names(new)) or list_changes(owner, _spellings(old), _spellings(new))


def _spellings(elements: list[Element]) -> list[str]:
    return [element.spelling.decode(errors="backslashreplace") for element in elements]


def _names(elements: list[Element]) -> list[str]:
    return [entry_name(element.entry) for element in elements]
