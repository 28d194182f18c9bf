"""Judges the scripts that read provider files by their text, as `apply` does. Nothing of the tree is run."""

from __future__ import annotations

from collections.abc import Sequence

from kregmod.cpp.limits import Unreadable
from kregmod.engine.scripts.finding import find_readers
from kregmod.engine.scripts.known import KNOWN_SCRIPTS
from kregmod.engine.scripts.script import Script
from kregmod.kernels.model import Entry
from kregmod.kernels.source import Source
from kregmod.verify.results import CommandResult, ReaderResult
from kregmod.verify.scripts.trust import Trust
from kregmod.verify.text.versions import Side
from kregmod.workspace.tree import CPP_FILES

_ASK = "only running it can tell; pass --run-scripts"


def read_scripts(
    trust: Trust, sides: tuple[Side, Side], with_tables: Sequence[str]
) -> tuple[ReaderResult | None, list[CommandResult]]:
    """The result of the registration reader, and those of the other scripts and the `reader-commands`."""
    results = {item.command: item for item in trust.unrun_commands()}
    for command in trust.commands:
        results[command] = (
            CommandResult(command, "unknown", [_ASK]) if trust.changed else CommandResult(command, "unchanged")
        )
    for script in find_readers(trust.tree, ()) if with_tables else ():
        paths = [
            path for path in with_tables if script.reads(path) and not trust.changed.isdisjoint([path, script.path])
        ]
        results[script.path] = _judge(script, sides, paths)
    reader = trust.find(trust.reader) if with_tables else None
    edits_scripts = with_tables and any(not path.endswith(CPP_FILES) for path in trust.changed)
    former = [script.path for script in find_readers(trust.base, ())] if edits_scripts else []
    for path in filter(None, [reader, *former, *(trust.find(script.path) for script in KNOWN_SCRIPTS if with_tables)]):
        if edited := trust.unrun(path):
            results[path] = edited
    own = results.pop(reader or "", CommandResult("", "unchanged"))
    return ReaderResult(reader, own.status, reasons=own.reasons) if reader else None, list(results.values())


def _judge(script: Script, sides: tuple[Side, Side], paths: Sequence[str]) -> CommandResult:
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
