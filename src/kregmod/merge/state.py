"""What git has of a merge that is under way or has stopped: its commits, its conflicted files and their markers."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kregmod.merge.text_merge import REASON_MARK, Merged, TextMerger
from kregmod.workspace.git import git, git_fields, git_line, is_known, merged_commits, run_git, work_tree
from kregmod.workspace.settings import on_disk
from kregmod.workspace.tree import HEADERS, SOURCES, Tree, stem_of
from kregmod.workspace.writing import write_atomically

_MARKER = re.compile(rb"(?m)^(<{7,}|\|{7,}|>{7,}) ?(.*)")
_SIDES = {b"<": "ours", b"|": "base", b">": "theirs"}
_STAGES = {"1": "base", "2": "ours", "3": "theirs"}
_CONFLICT = re.compile(
    rb"""
    ^<{7,}.*\n  (?P<ours>(?s:.*?))       # <<<<<<< HEAD, and our lines
    (?: ^\|{7,}.*\n (?s:.*?) )?          # ||||||| base, and its lines
    ^={7,}\n    (?P<theirs>(?s:.*?))     # =======, and their lines
    ^>{7,}.*\n?                          # >>>>>>> topic
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass
class WorkFile:
    """A file of the work tree. Texts are as git stores them, whatever `core.autocrlf` is."""

    top: Path
    path: str

    def read(self) -> bytes:
        return with_lf(on_disk(self.top / self.path) or b"")

    def stored(self, revision: str = ":0") -> bytes | None:
        """By default what is staged, which is None while the file is unmerged."""
        return blob(self.top, f"{revision}:{self.path}")

    def has(self, text: bytes | None) -> bool:
        return text is not None and with_lf(text) == self.read()

    def has_sides_of(self, merged: Merged) -> bool:
        """Whether the file says the same as a merged text, in whatever style of markers."""
        sides = rb"\g<ours>", rb"\g<theirs>"
        return all(_CONFLICT.sub(side, self.read()) == _CONFLICT.sub(side, with_lf(merged.data)) for side in sides)

    def merger(self) -> TextMerger:
        """One that writes the markers that the file has."""
        merger = TextMerger(self.top)
        for marker, label in reversed(_MARKER.findall(self.read())):
            named = {_SIDES[marker[:1]]: os.fsdecode(label).partition(REASON_MARK)[0]} if label else {}
            merger = TextMerger(self.top, merger.labels._replace(**named), len(marker))
        return merger

    def check_out(self, data: bytes, *, staged: bool = True) -> None:
        """Writes the file as git would, with the work tree's line endings."""
        name = git_line(self.top, "hash-object", "-w", "--no-filters", "--stdin", stdin=data)
        write_atomically(self.top / self.path, git(self.top, "cat-file", "--filters", f"--path={self.path}", name))
        if staged:
            git(self.top, "--literal-pathspecs", "add", "--", self.path)

    def delete(self) -> None:
        git(self.top, "--literal-pathspecs", "rm", "--quiet", "--force", "--", self.path)


@dataclass
class Unmerged(WorkFile):
    """None for a version that does not have the file."""

    base: bytes | None = None
    ours: bytes | None = None
    theirs: bytes | None = None
    is_text: bool = True


def unmerged_files(top: Path, paths: Sequence[Path]) -> dict[str, Unmerged]:
    """By their paths from the top of the work tree."""
    files: dict[str, Unmerged] = {}
    command = "--literal-pathspecs", "ls-files", "-z", "--unmerged", "--full-name", "--"
    for row in git_fields(Path.cwd(), *command, *map(str, paths or [top])):
        description, path = row.split("\t", 1)
        mode, name, stage = description.split()
        data = git(top, "cat-file", "blob", name) if mode.startswith("100") else b"\0"  # a link, or a submodule
        file = files.setdefault(path, Unmerged(top, path))
        file.is_text &= b"\0" not in data
        setattr(file, _STAGES[stage], data)
    return files


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def stopped_commits(top: Path) -> Sequence[str]:
    """Base, ours and theirs. git keeps no record of them for `git am`, `git stash pop` and `--no-commit`."""
    if is_known(top, "MERGE_HEAD"):
        bases = run_git(top, "merge-base", "--all", "HEAD", "MERGE_HEAD").stdout.decode().split()
        return (*bases, "HEAD", "MERGE_HEAD") if len(bases) == 1 else ()
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"):
        if is_known(top, name):
            parent = name + "^"
            if is_known(top, name + "^2") or not is_known(top, parent):  # which parent was meant is not recorded
                break
            return (name, "HEAD", parent) if name == "REVERT_HEAD" else (parent, "HEAD", name)
    return ()


def blob(top: Path, name: str) -> bytes | None:
    """`name` is such as `HEAD:path`."""
    result = run_git(top, "cat-file", "blob", name)
    return None if result.returncode else result.stdout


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
    return [other for other in tree.ending_in(endings) if stem_of(other) == stem_of(path)]
