"""Judges the programs that read provider files: by their text, or by running them in copies of both sides."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from kregmod.cpp.text import Unreadable
from kregmod.engine.readers import find_readers
from kregmod.engine.script import KNOWN_SCRIPTS, Script
from kregmod.kernels.model import Entry
from kregmod.kernels.source import Source
from kregmod.verify.parts import Side
from kregmod.verify.results import CannotTell, CommandResult, ReaderResult
from kregmod.verify.skeleton.configurations import list_changes
from kregmod.verify.trust import Trust
from kregmod.workspace.tree import CPP_FILES, copy_files

_ASK = "only running it can tell; pass --run-scripts"
_TIME_LIMIT = 600
_LOG_TIME = re.compile(r"(?m)^\d{4}-\d\d-\d\d [\d:,.]+")


def read_scripts(
    trust: Trust, sides: tuple[Side, Side], with_tables: Sequence[str]
) -> tuple[ReaderResult | None, list[CommandResult]]:
    """The result of the registration reader, and those of the other scripts and the `reader-commands`."""
    results = {item.command: item for item in trust.unrun_commands()}
    for command in trust.commands:
        results[command] = (
            CommandResult(command, "unknown", [_ASK]) if trust.changed else CommandResult(command, "unchanged")
        )
    if not with_tables:
        return None, list(results.values())
    for script in find_readers(trust.tree, ()):
        paths = [path for path in with_tables if script.reads(path) and trust.changed & {path, script.path}]
        results[script.path] = _judge_by_text(script, sides, paths)
    reader = trust.find(trust.reader)
    scripts = [reader, *(trust.find(script.path) for script in KNOWN_SCRIPTS)]
    if not all(path.endswith(CPP_FILES) for path in trust.changed):  # an edit may hide a script that was a reader
        scripts += [script.path for script in find_readers(trust.base, ())]
    for path in filter(None, scripts):
        if edited := trust.unrun(path, [path, trust.tree.real(path) or path]):
            results[path] = edited
    own = results.pop(reader or "", CommandResult("", "unchanged"))
    return ReaderResult(reader, own.status, reasons=own.reasons) if reader else None, list(results.values())


def _judge_by_text(script: Script, sides: tuple[Side, Side], paths: Sequence[str]) -> CommandResult:
    for path in paths:
        try:
            old, new = (side.version(path).source for side in sides)
        except Unreadable:  # the file's own result says so
            continue
        if doubt := script.doubt(new):
            return CommandResult(script.path, "unknown", [f"it {doubt}; name it in `reader-commands`, since {_ASK}"])
        is_blind = script.report.patches and any(entry.keyword for entry in _entries(new))
        if is_blind or any(_entries_after(old, name) != _entries_after(new, name) for name in script.report.starts_at):
            return CommandResult(script.path, "differs", [f"it no longer sees all the entries of {path}"])
        if script.report.by_line and _wrapped(new) > _wrapped(old):
            return CommandResult(script.path, "unknown", [f"it may read {path} line by line, so {_ASK}"])
    return CommandResult(script.path, "proved" if paths else "unchanged")


def _entries(source: Source) -> list[Entry]:
    return [entry for table in source.tables for entry in table.entries]


def _entries_after(source: Source, name: bytes) -> int:
    start = source.text.data.find(name)
    return sum(0 <= start < entry.start for entry in _entries(source))


def _wrapped(source: Source) -> int:
    return sum(entry.end > source.text.line_end(entry.start) for entry in _entries(source))


class _Execution(NamedTuple):
    code: int
    output: list[str]
    errors: list[str]


def compare_scripts(
    trust: Trust, with_tables: Sequence[str], scratch: Path
) -> tuple[ReaderResult | None, list[CommandResult]]:
    """The result of the registration reader, and those of the other known scripts and the `reader-commands`."""
    reader = trust.find(trust.reader) if with_tables else None
    runnable = [script for script in KNOWN_SCRIPTS if with_tables and script.arguments is not None]
    known = {path: script for script in runnable if (path := trust.find(script.path))}
    old, new = _copies(trust, [path for script in known.values() for path in script.also_reads], scratch)
    results = trust.unrun_commands()
    for path, script in known.items():
        words = [sys.executable, path, *(script.arguments or ())]
        results.append(trust.unrun(path, trust.changed) or _compare(path, words, old, new))
    results += [trust.unrun(line, trust.changed) or _compare(line, line, old, new) for line in trust.commands]
    if reader is None:
        return None, results
    if unrun := trust.unrun(reader, trust.changed):
        return ReaderResult(reader, unrun.status, reasons=unrun.reasons), results
    if trust.changed.isdisjoint([reader, *with_tables]):
        return ReaderResult(reader, "unchanged"), results
    return compare_readers(reader, with_tables, old, new), results


def _copies(trust: Trust, needs: Sequence[str], scratch: Path) -> tuple[Path, Path]:
    """Of the whole tree, since a script may read anything, and of the C++ files in submodules that one `needs`."""
    old, new = (scratch / side / trust.tree.root.name for side in ("base", "change"))
    paths = sorted({*trust.base.files, *trust.tree.files, *(path for path in needs if path.endswith(CPP_FILES))})
    for tree, folder in zip(trust.trees(), (old, new), strict=True):
        copy_files(tree, paths, folder)
    return old, new


def _compare(name: str, command: str | list[str], old: Path, new: Path) -> CommandResult:
    """A string is a command line from the settings, and a list runs a known script."""
    try:
        before, after = _run(command, old), _run(command, new)
    except CannotTell as doubt:
        return CommandResult(name, "unknown", [str(doubt)])
    if before.code and before == after:  # it may have read nothing; some known scripts fail in ONNX Runtime's own tree
        reason = f"it fails on both sides, with {before.code}, so it shows nothing: {_said(before)}"
        return CommandResult(name, "unknown" if isinstance(command, str) else "unchanged", [reason])
    if before.code or after.code:
        said = _said(after if after.code else before)
        return CommandResult(name, "differs", [f"it exits with {after.code}, and did with {before.code}: {said}"])
    for stream, lines in (("output", (before.output, after.output)), ("error output", (before.errors, after.errors))):
        for number, (was, now) in enumerate(zip_longest(*lines), start=1):
            if was != now:
                reason = f"line {number} of its {stream} was {(was or '')[:200]!r}, and is {(now or '')[:200]!r}"
                return CommandResult(name, "differs", [reason])
    return CommandResult(name, "proved")


def _said(run: _Execution) -> str:
    lines = list(filter(str.strip, run.output + run.errors))
    return lines[-1] if lines else "no message"


def _run(command: str | list[str], folder: Path, given: bytes = b"") -> _Execution:
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
    try:
        result = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=variables,
            input=given,
            capture_output=True,
            check=False,
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise CannotTell(f"no answer in {_TIME_LIMIT} seconds") from None
    return _Execution(result.returncode, _lines(result.stdout, folder), _lines(result.stderr, folder))


def _lines(output: bytes, folder: Path) -> list[str]:
    """Without what differs between the two runs: the name of the folder, and the times in a log."""
    text = _LOG_TIME.sub("", output.decode(errors="backslashreplace"))
    return text.replace(str(folder), ".").replace(folder.as_posix(), ".").split("\n")


def compare_readers(script: str, paths: Sequence[str], old: Path, new: Path) -> ReaderResult:
    """`old` and `new` are copies of the tree, and `paths` its files with tables."""
    try:
        before = _run_reader(old, script, paths)
    except CannotTell as doubt:
        hint = 'commit `registration-reader = ""` to go without this check'
        return ReaderResult(script, "unknown", reasons=[f"it fails on the base ({doubt}); {hint}"])
    try:
        after = _run_reader(new, script, paths)
    except CannotTell as failure:
        return ReaderResult(script, "differs", reasons=[f"it fails now: {failure}"])

    reasons = []
    for path in paths:
        was, now = before.get(path, []), after.get(path, [])
        if was != now:
            reasons.append(
                f"{path}: it saw {len(was):,} registrations and sees {len(now):,}; it {list_changes(was, now)}"
            )
    totals = sum(map(len, before.values())), sum(map(len, after.values()))
    if totals == (0, 0):  # it reads none of these files, which proves nothing
        return ReaderResult(script, "unchanged")
    return ReaderResult(script, "differs" if reasons else "proved", totals, reasons)


def _run_reader(root: Path, script: str, paths: Sequence[str]) -> dict[str, list[str]]:
    job = json.dumps({"script": script, "files": paths})
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("reader_probe.py"))]
    result = _run(command, root, job.encode())
    if result.code or not result.output[0]:
        raise CannotTell(_said(result))
    seen: dict[str, list[str]] = json.loads(result.output[0])
    return seen
