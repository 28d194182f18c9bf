"""Judges the programs that read provider files: by their text, or by running them in copies of both sides."""

import json
import re
import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from kregmod.cpp.text import Unreadable
from kregmod.engine.readers import find_readers
from kregmod.engine.script import KNOWN_SCRIPTS, Script
from kregmod.verify.compiler import Command, run_program
from kregmod.verify.parts import Side, Version
from kregmod.verify.results import CannotTell, ScriptResult, Status
from kregmod.verify.skeleton.configurations import list_changes
from kregmod.verify.trust import Trust
from kregmod.workspace.tree import CPP_FILES, copy_files

_ASK = "only running it can tell; pass --run-scripts"
_LOG_TIME = re.compile(r"(?m)^\d{4}-\d\d-\d\d [\d:,.]+")


def read_scripts(trust: Trust, side: Side, with_tables: Sequence[str]) -> dict[str, ScriptResult]:
    """The results of the registration reader, the other scripts and the `reader-commands`."""
    results = trust.unrun_commands()
    for line in trust.commands:
        results[line] = ScriptResult(line, "unknown", [_ASK]) if trust.changed else ScriptResult(line, "unchanged")
    if not with_tables:
        return results
    if trust.reader:
        results[trust.reader] = ScriptResult(trust.reader, "unchanged")
    for script in find_readers(trust.tree, ()):
        paths = [path for path in with_tables if script.reads(path) and trust.changed & {path, script.path}]
        results[script.path] = ScriptResult(script.path, *_judge_by_text(script, side, paths))
    scripts = [trust.reader, *(trust.find(script.path) for script in KNOWN_SCRIPTS)]
    if not all(path.endswith(CPP_FILES) for path in trust.changed):  # an edit may hide a script that was a reader
        scripts += [script.path for script in find_readers(trust.base, ())]
    for path in filter(None, scripts):
        if edited := trust.unrun(path, [path, trust.tree.real(path) or path]):
            results[path] = edited
    return results


def _judge_by_text(script: Script, side: Side, paths: Sequence[str]) -> tuple[Status, list[str]]:
    for path in paths:
        try:
            old, new = side.other.version(path), side.version(path)
        except Unreadable:  # the file's own result says so
            continue
        if doubt := script.doubt(new.source):
            return "unknown", [f"it {doubt}; name it in `reader-commands`, since {_ASK}"]
        is_blind = script.report.patches and any(entry.keyword for entry in new.entries)
        if is_blind or any(_entries_after(old, name) != _entries_after(new, name) for name in script.report.starts_at):
            return "differs", [f"it no longer sees all the entries of {path}"]
        if script.report.by_line and _wrapped(new) > _wrapped(old):
            return "unknown", [f"it may read {path} line by line, so {_ASK}"]
    return "proved" if paths else "unchanged", []


def _entries_after(version: Version, name: bytes) -> int:
    start = version.text.data.find(name)
    return sum(0 <= start < entry.start for entry in version.entries)


def _wrapped(version: Version) -> int:
    return sum(entry.end > version.text.line_end(entry.start) for entry in version.entries)


class _Execution(NamedTuple):
    code: int
    lines: list[str]  # those of standard output, and then those of standard error

    @property
    def last_words(self) -> str:
        return next(filter(str.strip, reversed(self.lines)), "no message")


def compare_scripts(trust: Trust, with_tables: Sequence[str], scratch: Path) -> dict[str, ScriptResult]:
    """The results of the registration reader, the other known scripts and the `reader-commands`."""
    commands: dict[str, Command] = {}
    # A script may read anything in the tree, and known ones read C++ files of submodules too.
    files = {*trust.base.files, *trust.tree.files}
    for script in KNOWN_SCRIPTS if with_tables else ():
        if script.arguments is not None and (path := trust.find(script.path)):
            commands[path] = [sys.executable, path, *script.arguments]
            files.update(other for other in script.also_reads if other.endswith(CPP_FILES))
    commands |= {line: line for line in trust.commands}
    copies = [scratch / side / trust.tree.root.name for side in ("base", "change")]
    for tree, folder in zip(trust.trees(), copies, strict=True):
        copy_files(tree, sorted(files), folder)

    results = trust.unrun_commands()
    for name, command in commands.items():
        results[name] = trust.unrun(name, trust.changed) or ScriptResult(name, *_compare(command, copies))
    if with_tables and (reader := trust.reader):
        paths = () if trust.changed.isdisjoint([reader, *with_tables]) else with_tables
        results[reader] = trust.unrun(reader, trust.changed) or _compare_readers(reader, paths, *copies)
    return results


def _compare(command: Command, copies: Sequence[Path]) -> tuple[Status, list[str]]:
    """A string is a command line from the settings, and a list runs a known script."""
    try:
        before, after = (_run(command, folder) for folder in copies)
    except CannotTell as doubt:
        return "unknown", [str(doubt)]
    if before.code and before == after:  # it may have read nothing; some known scripts fail in ONNX Runtime's own tree
        reason = f"it fails on both sides, with {before.code}, so it shows nothing: {before.last_words}"
        return "unknown" if isinstance(command, str) else "unchanged", [reason]
    if before.code or after.code:
        failed = after if after.code else before
        return "differs", [f"it exits with {after.code}, and did with {before.code}: {failed.last_words}"]
    for number, (was, now) in enumerate(zip_longest(before.lines, after.lines), start=1):
        if was != now:
            return "differs", [f"line {number} of its output was {was!r:.200}, and is {now!r:.200}"]
    return "proved", []


def _run(command: Command, folder: Path, given: bytes = b"") -> _Execution:
    """Leaves out what differs between the two runs: the name of the folder, and the times in a log."""
    result = run_program(command, folder, {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}, given)
    text = _LOG_TIME.sub("", (result.stdout + b"\n" + result.stderr).decode(errors="backslashreplace"))
    return _Execution(result.returncode, text.replace(str(folder), ".").replace(folder.as_posix(), ".").split("\n"))


def _compare_readers(script: str, paths: Sequence[str], old: Path, new: Path) -> ScriptResult:
    """`old` and `new` are copies of the tree, and `paths` its files with tables."""
    probe = [sys.executable, "-P", str(Path(__file__).with_name("reader_probe.py"))]
    job = json.dumps([script, *paths]).encode()
    seen = []
    try:
        for folder in (old, new) if paths else ():
            run = _run(probe, folder, job)
            if run.code or not run.lines[0]:
                raise CannotTell(run.last_words)
            seen.append(json.loads(run.lines[0]))
    except CannotTell as cause:
        if seen:
            return ScriptResult(script, "differs", [f"it fails now: {cause}"])
        hint = 'commit `registration-reader = ""` to go without this check'
        return ScriptResult(script, "unknown", [f"it fails on the base ({cause}); {hint}"])
    if not any(map(any, seen)):  # it reads none of these files, which proves nothing
        return ScriptResult(script, "unchanged")
    before, after = seen
    reasons = [
        f"{path}: it saw {len(was):,} registrations and sees {len(now):,}; it {list_changes(was, now)}"
        for path, was, now in zip(paths, before, after, strict=True)
        if was != now
    ]
    return ScriptResult(
        script, "differs" if reasons else "proved", reasons, (sum(map(len, before)), sum(map(len, after)))
    )
