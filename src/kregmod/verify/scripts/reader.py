"""Runs the tree's own registration reader, as it was and as it is, and compares what it sees."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kregmod.verify.results import CannotTell, ReaderResult

_TIME_LIMIT = 120


def compare_readers(script: str, paths: Sequence[str], old: Path, new: Path) -> ReaderResult:
    """`old` and `new` are copies of the tree, and `paths` its files with tables."""
    try:
        before = _run(old, script, paths)
    except CannotTell as doubt:
        hint = 'commit `registration-reader = ""` to go without this check'
        return ReaderResult(script, "unknown", reasons=[f"it fails on the base ({doubt}); {hint}"])
    try:
        after = _run(new, script, paths)
    except CannotTell as failure:
        return ReaderResult(script, "differs", reasons=[f"it fails now: {failure}"])

    reasons = []
    for path in paths:
        was, now = before.get(path, []), after.get(path, [])
        if was != now:
            reasons.append(f"{path}: it saw {len(was):,} registrations and sees {len(now):,}; {_example(was, now)}")
    totals = sum(map(len, before.values())), sum(map(len, after.values()))
    if totals == (0, 0):  # it reads none of these files, which proves nothing
        return ReaderResult(script, "unchanged")
    return ReaderResult(script, "differs" if reasons else "proved", totals, reasons)


def _example(old: list[str], new: list[str]) -> str:
    if lost := list(Counter(old) - Counter(new)):
        return f"it misses {lost[0]}"
    if gained := list(Counter(new) - Counter(old)):
        return f"it adds {gained[0]}"
    return "in another order"


def _run(root: Path, script: str, paths: Sequence[str]) -> dict[str, list[str]]:
    job = json.dumps({"script": script, "files": paths})
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("reader_probe.py"))]
    try:
        result = subprocess.run(
            command, input=job.encode(), cwd=root, capture_output=True, check=False, timeout=_TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        raise CannotTell(f"no answer in {_TIME_LIMIT} seconds") from None
    if result.returncode or not result.stdout:
        raise CannotTell((result.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1])
    seen: dict[str, list[str]] = json.loads(result.stdout)
    return seen
