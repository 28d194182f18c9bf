"""Runs the tree's own registration reader, as it was and as it is, and compares what it sees."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from kregmod.verify.results import CannotTell, ReaderResult
from kregmod.workspace.patterns import matches
from kregmod.workspace.revision import Revision
from kregmod.workspace.tree import Tree

_TIME_LIMIT = 120


def compare_readers(tree: Tree, base: Revision, paths: Sequence[str], scratch: Path) -> ReaderResult | None:
    """None if the tree has no reader."""
    script = _find_script(tree, base)
    if script is None or not (old_text := base.read(script) or tree.read(script)):
        return None
    if not {script, *paths} & set(base.changed):
        return ReaderResult(script, "unchanged")
    try:
        before = _run(tree, script, old_text, base.read, paths, scratch / "before")
    except CannotTell as doubt:
        hint = 'set `registration-reader = ""` to go without this check'
        return ReaderResult(script, "unknown", reasons=[f"it fails on the base ({doubt}); {hint}"])
    try:
        after = _run(tree, script, tree.read(script) or b"", tree.read, paths, scratch / "after")
    except CannotTell as failure:
        return ReaderResult(script, "differs", reasons=[f"it fails now: {failure}"])
    reasons = []
    for path in paths:
        old, new = before.get(str(tree.root / path), []), after.get(str(tree.root / path), [])
        if old != new:
            reasons.append(f"{path}: it saw {len(old):,} registrations and sees {len(new):,}; {_example(old, new)}")
    totals = sum(map(len, before.values())), sum(map(len, after.values()))
    if totals == (0, 0):  # it reads none of these files, which proves nothing
        return ReaderResult(script, "unchanged")
    return ReaderResult(script, "differs" if reasons else "proved", totals, reasons)


def _find_script(tree: Tree, base: Revision) -> str | None:
    wanted = tree.config.registration_reader
    for path in (*tree.files, *base.changed) if wanted else ():
        if path.endswith(".py") and matches(path, [wanted]):
            return path
    return None


def _example(old: list[str], new: list[str]) -> str:
    if lost := list(Counter(old) - Counter(new)):
        return f"it misses {lost[0]}"
    if gained := list(Counter(new) - Counter(old)):
        return f"it adds {gained[0]}"
    return "in another order"


def _run(
    tree: Tree, script: str, text: bytes, read: Callable[[str], bytes | None], paths: Sequence[str], scratch: Path
) -> dict[str, list[str]]:
    scratch.mkdir(parents=True)
    (scratch / "reader").write_bytes(text)
    files = {}
    for index, path in enumerate(paths):
        copy = scratch / f"{index}.cc"
        # The reader opens files in the locale's encoding; what it looks for is ASCII.
        copy.write_bytes((read(path) or b"").decode("ascii", "ignore").encode())
        files[str(tree.root / path)] = str(copy)
    job = json.dumps({"script": str(tree.root / script), "text": str(scratch / "reader"), "files": files})
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("reader_probe.py"))]
    try:
        result = subprocess.run(
            command, input=job.encode(), cwd=scratch, capture_output=True, check=False, timeout=_TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        raise CannotTell(f"no answer in {_TIME_LIMIT} seconds") from None
    if result.returncode or not result.stdout:
        raise CannotTell((result.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1])
    seen: dict[str, list[str]] = json.loads(result.stdout)
    return seen
