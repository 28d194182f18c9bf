"""Replays a clone's history: takes each commit without its table edits, runs `sync`, and compares with the author.

It does so on the old style, and on a parent that kregmod has migrated. A commit is *exact* if its entries changed
just as its definitions did; only there is the author's table the one right answer. The clone is only read.
"""

from __future__ import annotations

import argparse
import gc
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import kregmod
from kregmod.cpp.conditions import Guards, either, equivalent
from kregmod.kernels.index import Index
from kregmod.kernels.model import Family, Signature, family_of
from kregmod.kernels.source import Source
from kregmod.sync.changes import SinceBase, changes_between
from kregmod.sync.run import plan_sync
from kregmod.sync.steps import Request
from kregmod.workspace.git import git, git_fields
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import SOURCES, Tree
from kregmod.workspace.writing import write_changes
from sync_scratch import Files, Scratch

CONFIG = Config()
Name = tuple[Family, int | None, int | None]


class Key(NamedTuple):
    path: str
    function: bytes
    name: Name


class Row(NamedTuple):
    guards: Guards
    above: Key | None  # the entry before it


Rows = dict[Key, Row]


def name_of(signature: Signature) -> Name:
    """A plugin's entry leaves out the end of a range of one opset."""
    is_single = not signature.provider and signature.since == signature.until
    return family_of(signature), signature.since, None if is_single else signature.until


def rows_of(texts: Mapping[str, bytes]) -> Rows:
    rows: Rows = {}
    for path, data in texts.items():
        source = Source(data, CONFIG)
        for table in source.tables:
            owner = source.owner(table)
            above = None
            for entry in table.entries:
                if entry.kernel:
                    key = Key(path, owner.name if owner else table.name, name_of(entry.kernel.signature))
                    guards = either([rows[key].guards, entry.guards]) if key in rows else entry.guards
                    rows[key] = Row(guards, above)
                    above = key
    return rows


def table_files(clone: Path, revisions: Iterable[str]) -> list[str]:
    paths = set()
    for revision in revisions:
        patterns = [f"*{ending}" for ending in SOURCES]
        for row in git_fields(clone, "grep", "-lzF", CONFIG.table_type, revision, "--", *patterns):
            paths.add(row.partition(":")[2])
    return sorted(paths)


def old_neighbour(rows: Rows, key: Key, old: Rows) -> Key | None:
    """The nearest entry above that was there before."""
    above = rows[key].above
    seen = {key}
    while above and above not in old and above not in seen:
        seen.add(above)
        above = rows[above].above
    return above


class Replay:
    """One commit."""

    def __init__(
        self, scratch: Scratch, commit: str, tables: list[str], totals: Counter[str], options: argparse.Namespace
    ) -> None:
        self.scratch = scratch
        self.commit = commit
        self.totals = totals
        self.options = options
        self.parent = scratch.files_of(f"{commit}^")
        self.own = scratch.files_of(commit)
        self.tables = [path for path in tables if path in self.parent and path in self.own]
        self.edited = [path for path in self.tables if self.parent[path] != self.own[path]]
        self.stripped = self.own | {path: self.parent[path] for path in self.edited}

    def texts(self, files: Files, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: self.scratch.read(files[path]) for path in paths}

    def run(self) -> None:
        before = {key.name for key in rows_of(self.texts(self.parent, self.edited))}
        after = {key.name for key in rows_of(self.texts(self.own, self.edited))}
        if before == after:
            return
        self.scratch.check_out(self.stripped)
        kind = "exact" if self.changed_definitions() == (before - after, after - before) else "other"
        self.totals[kind] += 1
        touched = self.sync(kind, "old style", {})
        plan = kregmod.plan(*[self.scratch.root / path for path in sorted({*touched, *self.edited})], jobs=1)
        self.sync(kind, "migrated", {change.path: self.scratch.store(change.after) for change in plan.changes})

    def changed_definitions(self) -> tuple[set[Name], set[Name]]:
        """Those that the commit removed, and those that it added."""
        tree = Tree(self.scratch.root, CONFIG)
        index = Index(tree.at(self.scratch.commit(self.own)))
        sides = SinceBase(index, index.as_of(tree.at(self.scratch.commit(self.parent))))
        changes = changes_between(sides.before, sides.after)
        removed = {name_of(change.definition.signature) for change in changes if not change.after}
        added = {name_of(change.definition.signature) for change in changes if not change.before}
        return removed - added, added - removed

    def sync(self, kind: str, style: str, migrated: dict[str, str]) -> list[str]:
        """Gives the files that `sync` changed."""
        start = self.stripped | migrated
        self.scratch.check_out(start)
        request = Request(self.scratch.commit(self.parent | migrated))
        plan = plan_sync(Tree(self.scratch.root, CONFIG), request).plan
        results = {change.path: change.after for change in plan.changes}
        paths = sorted({*self.edited, *results})
        ours = rows_of(self.texts(start, paths) | results)
        theirs = rows_of(self.texts(self.own, paths))
        old = rows_of(self.texts(start, paths))
        verdict = verdict_on(ours, theirs, old)
        codes = sorted({finding.code for finding in plan.findings})
        if self.options.thorough:
            write_changes(self.scratch.root, plan.changes)
            verdict += ", and a second run changes more" if plan_sync(plan.tree, request).plan.changes else ""
            verdict += ", not formatted" if any(map(spoils_format, plan.changes)) else ""
            self.scratch.check_out(start)
        self.totals[f"{kind}, {style}: {verdict}"] += 1
        place = self.count_places(style, ours, theirs, old) if kind == "exact" else ""
        print(self.commit[:10], kind, f"{style}: {verdict}", place, *codes, file=sys.stderr, flush=True)
        if self.options.verbose:
            print(plan.patch().decode(errors="replace"), *plan.findings, sep="\n")
        return list(results)

    def count_places(self, style: str, ours: Rows, theirs: Rows, old: Rows) -> str:
        added = [key for key in theirs if key not in old]
        placed = 0
        for key in added:
            if key in ours and old_neighbour(ours, key, old) == old_neighbour(theirs, key, old):
                placed += 1
        self.totals[f"place, {style}: new entries"] += len(added)
        self.totals[f"place, {style}: new entries below the same old entry as the author's"] += placed
        if placed == len(added):
            self.totals[f"place, {style}: commits in which all are"] += 1
        return f"({placed} of {len(added)} in place)"


def verdict_on(ours: Rows, theirs: Rows, old: Rows) -> str:
    if ours.keys() == theirs.keys():
        is_alike = all(equivalent(row.guards, theirs[key].guards) for key, row in ours.items())
        return "as the author" if is_alike else "the author's kernels, under other guards"
    if {key.name for key in ours} == {key.name for key in theirs}:
        return "the author's kernels, in another table"
    ours_changed = ours.keys() ^ old.keys()
    theirs_changed = theirs.keys() ^ old.keys()
    if not ours_changed:
        return "nothing"
    if ours_changed < theirs_changed:
        return "part of the author's change"
    return "the author's change and more" if ours_changed > theirs_changed else "something else"


def spoils_format(change: kregmod.Change) -> bool:
    def is_formatted(data: bytes) -> bool:
        style = "--style={BasedOnStyle: Google, ColumnLimit: 0, SortIncludes: false, DerivePointerAlignment: false}"
        command = [str(Path(sys.executable).with_name("clang-format")), style]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout == data

    return not is_formatted(change.after) and is_formatted(change.before or b"")


def commits_to_replay(clone: Path, revision: str, period: list[str]) -> tuple[list[str], list[str]]:
    """The commits that touch a file with tables, and those files. A commit and its cherry-picks count once."""
    log = ["log", "--no-merges", "--min-parents=1", "--reverse", *period, revision]
    every = git(clone, *log, "--format=%H").decode().split()
    tables = table_files(clone, [every[0], every[-1]])
    by_subject: dict[bytes, str] = {}
    for line in git(clone, *log, "--full-history", "--format=%H %s", "--", *tables).splitlines():
        commit, _, subject = line.partition(b" ")
        by_subject.setdefault(subject, commit.decode())
    return list(by_subject.values()), tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--revision", default="HEAD")
    parser.add_argument("--since", default="2025-01-01")
    parser.add_argument("--until", default="2099-01-01")
    parser.add_argument("--commit", action="append", help="replay only this commit")
    parser.add_argument("--thorough", action="store_true", help="also try a second run, and clang-format")
    parser.add_argument("--verbose", action="store_true", help="print each patch, and the findings")
    options = parser.parse_args()
    gc.set_threshold(500_000)
    period = [f"--since={options.since}T00:00Z", f"--until={options.until}T00:00Z"]
    commits, tables = commits_to_replay(options.clone, options.revision, period)
    totals: Counter[str] = Counter()
    with TemporaryDirectory() as folder:
        scratch = Scratch(options.clone, Path(folder).resolve())
        for commit in options.commit or commits:
            Replay(scratch, commit, tables, totals, options).run()
    for line, number in sorted(totals.items()):
        print(f"{number:6,}  {line}")


if __name__ == "__main__":
    main()
