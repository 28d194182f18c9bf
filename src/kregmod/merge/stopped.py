"""The conflicted files, their markers and the commits of a stopped merge, as git has them."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.merge.text_merge import MARKER_SIZE, REASON_MARK, Labels, TextMerger, Versions
from kregmod.workspace.git import git, git_fields, git_line, is_known, run_git
from kregmod.workspace.writing import write_atomically

_MARKER = re.compile(rb"(?m)^(<{7,}|\|{7,}|>{7,}) ?(.*)")
_CONFLICT = re.compile(
    rb"""
    ^<{7,}.*\n  (?P<ours>(?s:.*?))       # <<<<<<< HEAD, and our lines
    (?: ^\|{7,}.*\n (?s:.*?) )?          # ||||||| base, and its lines
    ^={7,}\n    (?P<theirs>(?s:.*?))     # =======, and their lines
    ^>{7,}.*\n?                          # >>>>>>> topic
    """,
    re.VERBOSE | re.MULTILINE,
)


class Unmerged(NamedTuple):
    """None for a version that does not have the file. The texts are as git stores them, whatever `core.autocrlf` is."""

    base: bytes | None
    ours: bytes | None
    theirs: bytes | None
    is_text: bool


def unmerged_files(folder: Path, paths: Sequence[Path]) -> dict[str, Unmerged]:
    """By their paths from the top of the work tree."""
    stages: dict[str, dict[str, bytes]] = defaultdict(dict)
    special = set()
    command = ("--literal-pathspecs", "ls-files", "-z", "--unmerged", "--full-name", "--", *map(os.fspath, paths))
    for row in git_fields(folder, *command):
        description, _, path = row.partition("\t")
        mode, blob, stage = description.split()
        stages[path][stage] = git(folder, "cat-file", "blob", blob) if mode.startswith("100") else b""
        if not mode.startswith("100") or b"\0" in stages[path][stage]:
            special.add(path)
    files = {}
    for path, texts in stages.items():
        files[path] = Unmerged(texts.get("1"), texts.get("2"), texts.get("3"), is_text=path not in special)
    return files


def read_checked_out(top: Path, path: str) -> bytes:
    """With LF for CRLF, for comparing with what git stores."""
    file = top / path
    return with_lf(file.read_bytes()) if file.is_file() else b""


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def check_out(top: Path, path: str, data: bytes) -> None:
    """Writes the file as git would, with the work tree's line endings."""
    blob = git_line(top, "hash-object", "-w", "--no-filters", "--stdin", stdin=data)
    write_atomically(top / path, git(top, "cat-file", "--filters", f"--path={path}", blob))


def stage(top: Path, path: str) -> None:
    git(top, "--literal-pathspecs", "add", "--", path)


def delete(top: Path, path: str) -> None:
    git(top, "--literal-pathspecs", "rm", "--quiet", "--force", "--", path)


class Commits(NamedTuple):
    base: str
    ours: str
    theirs: str


def stopped_commits(top: Path) -> Commits | None:
    """None where git keeps no record of them, as for `git am`, `git stash pop` and `--no-commit`."""
    if is_known(top, "MERGE_HEAD"):
        bases = run_git(top, "merge-base", "--all", "HEAD", "MERGE_HEAD").stdout.decode().split()
        return Commits(bases[0], "HEAD", "MERGE_HEAD") if len(bases) == 1 else None
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"):
        if not is_known(top, name):
            continue
        parent = name + "^"
        if is_known(top, name + "^2") or not is_known(top, parent):  # which parent was meant is not recorded
            return None
        if name == "REVERT_HEAD":
            return Commits(name, "HEAD", parent)
        return Commits(parent, "HEAD", name)
    return None


def blob(top: Path, name: str) -> bytes | None:
    """`name` is such as `HEAD:path`."""
    result = run_git(top, "cat-file", "blob", name)
    return None if result.returncode else result.stdout


def merger_like(top: Path, current: bytes) -> TextMerger:
    """One that writes the markers that the file has."""
    labels: dict[bytes, str] = {}
    size = 0
    for marker, label in _MARKER.findall(current):
        labels.setdefault(marker[:1], os.fsdecode(label).partition(REASON_MARK)[0])
        size = size or len(marker)
    usual = Labels()
    found = Labels(labels.get(b"|") or usual.base, labels.get(b"<") or usual.ours, labels.get(b">") or usual.theirs)
    return TextMerger(top, found, size or MARKER_SIZE)


def sides_of(data: bytes) -> tuple[bytes, bytes]:
    """The text with each conflict resolved to ours, and to theirs: the same in every style of markers."""
    return _CONFLICT.sub(rb"\g<ours>", data), _CONFLICT.sub(rb"\g<theirs>", data)


def is_as_git_left_it(merger: TextMerger, path: str, current: bytes, versions: Versions) -> bool:
    recorded = run_git(merger.top, "cat-file", "blob", f"AUTO_MERGE:{path}")
    if recorded.returncode == 0 and with_lf(recorded.stdout) == current:
        return True
    # Older versions of git, `git am` and `git checkout -m` keep no record, so the merge is made again.
    # `git merge` compares with one algorithm and `git checkout -m` with the other.
    for algorithm in ("histogram", "myers"):
        for style in ("--no-diff3", "--diff3"):
            again = merger.merge(versions, style, f"--diff-algorithm={algorithm}")
            if sides_of(with_lf(again.data)) == sides_of(current):
                return True
    return False
