"""Runs the `reader-commands` in the base's tree and in the current one, and compares what they do."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from kregmod.verify.mirror import copy_tree
from kregmod.verify.results import CannotTell, CommandResult
from kregmod.verify.versions import Side

_TIME_LIMIT = 600


class _Run(NamedTuple):
    code: int
    output: list[str]
    errors: list[str]


def compare_commands(base: Side, changed: Collection[str], scratch: Path) -> list[CommandResult]:
    commands = base.tree.config.reader_commands
    if not commands or not changed:
        return [CommandResult(command, "unchanged") for command in commands]
    copy = scratch / "base" / base.tree.root.name
    copy_tree(base, changed, copy, lambda _: True)
    results = []
    for command in commands:
        try:
            results.append(_judge(command, _run(command, copy), _run(command, base.tree.root)))
        except CannotTell as doubt:
            results.append(CommandResult(command, "unknown", [str(doubt)]))
    return results


def _run(command: str, folder: Path) -> _Run:
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
    try:
        result = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise CannotTell(f"no answer in {_TIME_LIMIT} seconds") from None
    return _Run(result.returncode, _lines(result.stdout, folder), _lines(result.stderr, folder))


def _lines(output: bytes, folder: Path) -> list[str]:
    """Without the name of the folder, which differs between the two runs."""
    text = output.decode(errors="backslashreplace")
    return text.replace(str(folder), ".").replace(folder.as_posix(), ".").split("\n")


def _judge(command: str, before: _Run, after: _Run) -> CommandResult:
    if before.code:
        said = list(filter(str.strip, before.output + before.errors)) or ["no message"]
        if before == after:  # it may have read nothing
            return CommandResult(command, "unknown", [f"it fails on both sides, with {before.code}: {said[-1]}"])
        return CommandResult(
            command, "differs", [f"it exits with {after.code}, and did with {before.code}: {said[-1]}"]
        )
    if after.code:
        return CommandResult(command, "differs", [f"it exits with {after.code}, and did with 0"])
    for name, old, new in (("output", before.output, after.output), ("error output", before.errors, after.errors)):
        for number, (was, now) in enumerate(zip_longest(old, new), start=1):
            if was != now:
                reason = f"line {number} of its {name} was {(was or '')[:200]!r}, and is {(now or '')[:200]!r}"
                return CommandResult(command, "differs", [reason])
    return CommandResult(command, "proved")
