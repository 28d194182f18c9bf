"""Replays a clone's history across the migration, and counts the merges that still come out clean.

For each commit that changes a table: base is the file in its parent, theirs is the file in the commit, and ours is
the migrated file from one revision before the base. Only merges that are clean without the migration are counted.
The clone is only read, and needs no work tree.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import kregmod
from kregmod.cpp.text import Unreadable
from kregmod.kernels.source import Source
from kregmod.merge.text_merge import TextMerger
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.git import git, git_fields, run_git
from kregmod.workspace.settings import Config, config_file, load_config


class Case(NamedTuple):
    clone: Path
    path: str
    commit: str
    previous: str  # the commit that made the base


def registered(data: bytes, config: Config) -> list[object]:
    try:
        tables = Source(data, config).tables
    except Unreadable:
        return ["unreadable", data]
    return [[(entry.kernel or entry.spelling, entry.guards) for entry in table.entries] for table in tables]


def cases(clone: Path, revision: str, since: str, config: Config) -> Iterator[Case]:
    for row in git_fields(clone, "ls-tree", "-r", "-z", "--name-only", revision):
        if not row.endswith((".cc", ".cpp")) or config.table_type.encode() not in blob(clone, revision, row):
            continue
        log = git(clone, "log", "--first-parent", "--format=%H %cs", revision, "--", row).decode().split()
        commits, dates = log[::2], log[1::2]
        for commit, date, previous in zip(commits, dates, commits[1:], strict=False):
            if date >= since:
                yield Case(clone, row, commit, previous)


def blob(clone: Path, revision: str, path: str) -> bytes:
    return run_git(clone, "cat-file", "blob", f"{revision}:{path}").stdout


def replay(case: Case) -> str:
    """The outcome of one merge."""
    clone, path = case.clone, case.path
    settings = config_file(clone)
    config = load_config(settings)
    plain = [blob(clone, name, path) for name in (f"{case.commit}^", f"{case.previous}^", case.commit)]
    base, ours, theirs = plain
    if not all(plain) or registered(base, config) == registered(theirs, config):
        return "no table changed"
    with TemporaryDirectory() as name:
        top = Path(name).resolve()
        (top / "kregmod.toml").write_bytes(settings.read_bytes() if settings else b"")
        (top / path).parent.mkdir(parents=True, exist_ok=True)

        def migrated(data: bytes) -> bytes:
            (top / path).write_bytes(data)
            return next((change.after for change in kregmod.plan(top).changes if change.path == path), data)

        expected = TextMerger(top).merge(plain)
        if expected.conflicts:
            return "conflicts without the migration too"
        versions = [base, migrated(ours), theirs]
        merged = merge_across_migration(TextMerger(top), path, versions)
        by_git = " (plain git too)" * (not TextMerger(top).merge(versions).conflicts)
        if merged.conflicts:
            return "CONFLICT" + by_git
        if registered(merged.data, config) != registered(expected.data, config):
            return "KERNELS DIFFER"
        return ("clean, equal to the migrated merge" if merged.data == migrated(expected.data) else "clean") + by_git


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--revision", default="HEAD")
    parser.add_argument("--since", default="2024-01-01", metavar="YYYY-MM-DD")
    options = parser.parse_args()
    clone = options.clone.resolve()
    found = list(cases(clone, options.revision, options.since, load_config(config_file(clone))))
    outcomes: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for case, outcome in zip(found, pool.map(replay, found), strict=True):
            outcomes[outcome] += 1
            if outcome.split()[0].isupper() or outcome.partition(" (")[0] == "clean":
                print(f"{outcome}: {case.commit[:10]} {case.path}")
    for outcome, number in outcomes.most_common():
        print(f"{number:6} {outcome}")
    resolved = sum(number for outcome, number in outcomes.items() if outcome.startswith("clean"))
    total = resolved + sum(number for outcome, number in outcomes.items() if outcome.split()[0].isupper())
    print(f"resolved {resolved} of {total} merges; kernels differ in {outcomes['KERNELS DIFFER']}")
    return int(bool(outcomes["KERNELS DIFFER"]) or resolved < 0.99 * total)


if __name__ == "__main__":
    sys.exit(main())
