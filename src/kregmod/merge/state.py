"""What git has of a merge that is under way or has stopped: its commits, its conflicted files and their markers."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kregmod.merge.text_merge import REASON_MARK, TextMerger, Versions
from kregmod.workspace.git import git, git_fields, git_line, is_known, merged_commits, run_git, work_tree
from kregmod.workspace.tree import HEADERS, SOURCES, Tree, stem_of
from kregmod.workspace.writing import write_atomically

_MARKER = re.compile(rb"(?m)^(<{7,}|\|{7,}|>{7,}) ?(.*)")
_SIDES = {b"<": "ours", b"|": "base", b">": "theirs"}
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
    return {
        path: Unmerged(texts.get("1"), texts.get("2"), texts.get("3"), is_text=path not in special)
        for path, texts in stages.items()
    }


def read_checked_out(top: Path, path: str) -> bytes:
    """With LF for CRLF, for comparing with what git stores."""
    file = top / path
    return with_lf(file.read_bytes()) if file.is_file() else b""


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def check_out(top: Path, path: str, data: bytes, *, staged: bool = True) -> None:
    """Writes the file as git would, with the work tree's line endings."""
    blob = git_line(top, "hash-object", "-w", "--no-filters", "--stdin", stdin=data)
    write_atomically(top / path, git(top, "cat-file", "--filters", f"--path={path}", blob))
    if staged:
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


def merger_like(top: Path, path: str) -> TextMerger:
    """One that writes the markers that the file has."""
    merger = TextMerger(top)
    for marker, label in reversed(_MARKER.findall(read_checked_out(top, path))):
        named = {_SIDES[marker[:1]]: os.fsdecode(label).partition(REASON_MARK)[0]} if label else {}
        merger = TextMerger(top, merger.labels._replace(**named), len(marker))
    return merger


def has_sides_of(top: Path, path: str, merged: bytes) -> bool:
    """Whether the file says the same as a merged text, in whatever style of markers."""
    current = read_checked_out(top, path)
    sides = rb"\g<ours>", rb"\g<theirs>"
    return all(_CONFLICT.sub(side, current) == _CONFLICT.sub(side, with_lf(merged)) for side in sides)


def is_unchanged(top: Path, path: str, stored: bytes | None) -> bool:
    """Whether the work tree has this text."""
    return stored is not None and with_lf(stored) == read_checked_out(top, path)


def is_as_git_left_it(merger: TextMerger, path: str, versions: Versions) -> bool:
    if is_unchanged(merger.top, path, blob(merger.top, f"AUTO_MERGE:{path}")):
        return True
    # Older versions of git, `git am` and `git checkout -m` keep no record, so the merge is made again.
    # `git merge` compares with one algorithm and `git checkout -m` with the other.
    for algorithm in ("histogram", "myers"):
        for style in ("--no-diff3", "--diff3"):
            again = merger.merge(versions, style, algorithm=algorithm)
            if has_sides_of(merger.top, path, again.data):
                return True
    return False


def _revisions_in_play(tree: Tree, path: str, data: bytes) -> list[str]:
    """HEAD, and what is being merged or rebased. For a cherry-pick, the commits that made this version of a file.

    git gives a driver one file, and names no commit.
    """
    if work_tree(tree.root) is None:
        return []
    found = list(merged_commits())
    rebased = tree.root / git_line(tree.root, "rev-parse", "--git-path", "rebase-merge/orig-head")
    if rebased.is_file():
        found += rebased.read_text().split()
    if not found:
        blob = git_line(tree.root, "hash-object", "--stdin", stdin=data)
        options = "--all", "--format=%H", "--no-patch", "--no-show-signature", f"--find-object={blob}"
        found += git_line(tree.root, "log", *options, "--", path).split()
    return ["HEAD", *found]


def headers_in_play(tree: Tree, source: str, data: bytes) -> set[tuple[str, bytes]]:
    """The versions of a source's header, on disk and in the commits, each with its path."""
    paths = _namesakes(tree, source, HEADERS)
    texts = {(path, tree.read(path)) for path in paths}
    for revision in _revisions_in_play(tree, source, data) if paths else ():
        texts.update((path, blob(tree.root, f"{revision}:./{path}")) for path in paths)
    return {(path, text) for path, text in texts if text}


def sources_at_base(tree: Tree, header: str, data: bytes) -> list[bytes]:
    """A header's source, as it was where the commits parted."""
    base = run_git(tree.root, "merge-base", *_revisions_in_play(tree, header, data)).stdout.decode().strip()
    return [blob(tree.root, f"{base}:./{path}") or b"" for path in _namesakes(tree, header, SOURCES)]


def _namesakes(tree: Tree, path: str, endings: tuple[str, ...]) -> list[str]:
    return [other for other in tree.files if other.endswith(endings) and stem_of(other) == stem_of(path)]
