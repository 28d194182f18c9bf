"""Merges each upstream commit that touches a table into two forks with entries of their own, one of them migrated.

Run it in a scratch clone that holds upstream's history: it makes two branches there. Where a merge stops, it takes
upstream's file and adds the fork's entries again, as a maintainer would.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from kregmod.kernels.source import Source
from kregmod.workspace.settings import Config

PROVIDERS = [f"onnxruntime/core/providers/{name}/{name}_execution_provider.cc" for name in ("cpu", "cuda", "webgpu")]
_NEIGHBOURS = re.compile(rb"(?m)^.*(?:\b13, (?:float, )?(?:Erf|Tanh|Transpose)\)).*\n")


def run(*command: str, check: bool = True) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout


def kregmod(*words: str) -> None:
    run(sys.executable, "-m", "kregmod", *words, check=False)


def add_own_entries(path: str) -> None:
    """Copies some entries, and their declarations, under other operators' names."""

    def with_twin(line: re.Match[bytes]) -> bytes:
        return line[0] + re.sub(rb"(Erf|Tanh|Transpose)\)", rb"Fork\1)", line[0])

    Path(path).write_bytes(_NEIGHBOURS.sub(with_twin, Path(path).read_bytes()))


def registered() -> Counter[object]:
    found: Counter[object] = Counter()
    for path in run("git", "grep", "-l", "BuildKernelCreateInfoFn", "--", "*.cc").split():
        for table in Source(Path(path).read_bytes(), Config()).tables:
            found.update((path, entry.kernel, entry.guards) for entry in table.entries if entry.kernel)
    return found


def commit(*, migrated: bool) -> None:
    if migrated:
        kregmod("apply")
    run("git", "add", "-A")
    run("git", "commit", "-qm", "fork", check=False)


def start_fork(revision: str, *, migrated: bool) -> None:
    run("git", "checkout", "-qfB", "migrated-fork" if migrated else "plain-fork", revision)
    for path in PROVIDERS:
        add_own_entries(path)
    commit(migrated=migrated)
    kregmod("git-setup", *([] if migrated else ["--remove"]))


def stops_of(commits: list[str], *, migrated: bool) -> int:
    stops = 0
    for revision in commits:
        run("git", "merge", "--no-edit", revision, check=False)
        if unmerged := run("git", "diff", "--name-only", "--diff-filter=U").split():
            stops += 1
            print(f"stopped at {revision}: {unmerged}", flush=True)
            run("git", "checkout", revision, "--", *unmerged)
            for path in set(unmerged).intersection(PROVIDERS):
                add_own_entries(path)
            commit(migrated=migrated)
    return stops


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", help="the revision from which the forks start")
    parser.add_argument("last")
    options = parser.parse_args()
    touching = "--first-parent", "--reverse", "--format=%h", "-GKERNEL_CLASS_NAME|KERNEL_CREATE_INFO"
    files = "*_execution_provider.cc", "*_kernels.cc"
    commits = [*run("git", "log", *touching, f"{options.first}..{options.last}", "--", *files).split(), options.last]
    start_fork(options.last, migrated=False)
    expected = registered()
    stops = {}
    for migrated in (False, True):
        start_fork(options.first, migrated=migrated)
        stops[migrated] = stops_of(commits, migrated=migrated)
        is_right = registered() == expected
        print(f"migrated={migrated}: {stops[migrated]} of {len(commits)} merges stop; right kernels: {is_right}")
    return int(stops[True] > stops[False] or not is_right)


if __name__ == "__main__":
    sys.exit(main())
