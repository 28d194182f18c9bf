"""Compiles the real translation units of a compilation database, before and after, in copies of the tree."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from tempfile import mkdtemp

from kregmod.kernels.model import Table
from kregmod.verify.compilers.compiler import Rejection, run_compiler
from kregmod.verify.compilers.database import CompileCommand, Redirection
from kregmod.verify.compilers.preprocessed import Element, Preprocessed, marked, with_assertions
from kregmod.verify.proof import FileComparison
from kregmod.verify.results import CannotTell, CheckOutcome
from kregmod.verify.skeleton.wording import entry_name, list_changes
from kregmod.verify.text.account import Account
from kregmod.verify.text.versions import Side
from kregmod.workspace.copying import copy_files
from kregmod.workspace.tree import HEADERS

_LARGEST_OTHER_FILE = 200_000  # in bytes; a larger file that is not C++ is hardly included
_CANARY = b'static_assert(sizeof(char) == 2, "kregmod_canary");\n'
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
            if comparison and comparison.probes:
                outcome = _compare_tables(comparison, before, after)
            else:
                outcome = _compile_both(before, old.side.read(path), after, new.side.read(path) or b"")
        except CannotTell as doubt:
            outcome = CheckOutcome(doubt=f"with the build's flags, {doubt}")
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
    for old_probe, new_probe in comparison.probes:
        was, now = old.table_of(old_probe), new.table_of(new_probe)
        old_elements = old.elements(was) if was else []
        probe = new_probe or old_probe
        differences += _changes(probe.owner if probe else "", old_elements, new.elements(now) if now else [])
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


def _expand(account: Account, compilation: _Compilation) -> Preprocessed | Rejection:
    output = compilation.preprocess(marked(account))
    return output if isinstance(output, Rejection) else Preprocessed(account.version, output)


def _changes(owner: str, old: list[Element], new: list[Element]) -> list[str]:
    if _spellings(old) == _spellings(new):
        return []
    return list_changes(owner, _names(old), _names(new)) or list_changes(owner, _spellings(old), _spellings(new))


def _spellings(elements: list[Element]) -> list[str]:
    return [element.spelling.decode(errors="backslashreplace") for element in elements]


def _names(elements: list[Element]) -> list[str]:
    return [entry_name(element.entry) for element in elements]
