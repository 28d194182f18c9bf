"""Counts the registration mistakes of a clone's history that `kregmod audit` names before they were fixed.

The commits are in registration_fixes.txt. A mistake counts as named if the audit of the commit's parent has a finding
about an operator whose entries the commit changes, and the audit of the commit no longer has that finding.
The clone is only read, and needs no work tree.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from kregmod.kernels.definitions.model import RECIPES
from kregmod.workspace.git import git, git_fields
from kregmod.workspace.tree import CPP_FILES

FIXES = Path(__file__).with_name("registration_fixes.txt")
TARGET = 0.85
# These say nothing about whether the right kernels are registered.
OTHER_CODES = ("reader-blind", "reader-misreads", "guard-mismatch")


class State(NamedTuple):
    entries: Counter[tuple[str, str]]  # each operator with the rest of an entry
    mistakes: Counter[tuple[str, str, str, str]]  # operator, code, severity and detail


def labelled(label: str) -> list[str]:
    commits = []
    for line in FIXES.read_text(encoding="ascii").splitlines():
        words = line.partition("#")[0].split()
        if words and words[1] == label:
            commits.append(words[0])
    return commits


def extract(clone: Path, revision: str, folder: Path) -> None:
    """Writes the revision's sources. A partial clone may lack the largest, which hold no kernels."""
    blobs = {}
    for row in git_fields(clone, "ls-tree", "-r", "-z", revision):
        description, path = row.split("\t", 1)
        if description.startswith("100") and (path.endswith(CPP_FILES) or path in RECIPES):
            blobs[path] = description.split()[2]
    output = git(clone, "cat-file", "--batch", stdin="".join(f"{name}\n" for name in blobs.values()).encode())
    position = 0
    for path in blobs:
        end = output.index(b"\n", position)
        size = output[position:end].split()[-1]
        position = end + 1
        if size != b"missing":
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(output[position : position + int(size)])
            position += int(size) + 1


def report(folder: Path, command: str) -> Any:
    arguments = [sys.executable, "-m", "kregmod", command, "--format", "json"]
    return json.loads(subprocess.run(arguments, cwd=folder, stdout=subprocess.PIPE, check=False).stdout)


def state_at(clone: Path, revision: str) -> State:
    state = State(Counter(), Counter())
    with TemporaryDirectory() as name:
        folder = Path(name)
        extract(clone, revision, folder)
        for entry in report(folder, "list")["registrations"]:
            state.entries[entry["operator"], json.dumps(entry | {"line": 0})] += 1
        for finding in report(folder, "audit")["findings"]:
            for place in finding["places"] if finding["code"] not in OTHER_CODES else ():
                detail = place["detail"].partition(" (")[0]  # without the lines that it points to
                state.mistakes[place["subject"], finding["code"], finding["severity"], detail] += 1
    return state


def foreseen(clone: Path, commit: str) -> set[str]:
    """What the parent's audit said, as `severity[code] operator`."""
    before, after = state_at(clone, f"{commit}^"), state_at(clone, commit)
    changed = {operator for operator, _ in (before.entries - after.entries) + (after.entries - before.entries)}
    found = set()
    for operator, code, severity, _ in before.mistakes - after.mistakes:
        if operator in changed:
            found.add(f"{severity}[{code}] {operator}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("commits", nargs="*", help="others than those of the list")
    parser.add_argument("--label", default="fix", help="which commits of the list")
    options = parser.parse_args()
    commits = options.commits or labelled(options.label)
    named = warned = 0
    for commit in commits:
        found = sorted(foreseen(options.clone, commit), reverse=True)
        named += bool(found)
        warned += any(item.startswith("warning") for item in found)
        print(f"{commit[:10]}  {', '.join(found[:4]) or 'MISSED'}", flush=True)
    print(f"named {named} of {len(commits)}, {warned} of them in a warning")
    return int(named < TARGET * len(commits))


if __name__ == "__main__":
    sys.exit(main())
