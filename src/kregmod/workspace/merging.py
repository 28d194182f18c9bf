"""Looks at other files of the commits that are being merged. git gives a driver one file, and names no commit."""

import os

from kregmod.workspace.git import git_line, run_git, work_tree
from kregmod.workspace.tree import Tree, stem_of


def _revisions_in_play(tree: Tree, path: str, data: bytes) -> list[str]:
    """HEAD, and what is being merged or rebased. For a cherry-pick, the commits that made this version of a file."""
    found = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    rebased = tree.root / git_line(tree.root, "rev-parse", "--git-path", "rebase-merge/orig-head")
    if rebased.is_file():
        found += rebased.read_text().split()
    if not found:
        blob = git_line(tree.root, "hash-object", "--stdin", stdin=data)
        options = "--all", "--format=%H", "--no-patch", "--no-show-signature", f"--find-object={blob}"
        found += git_line(tree.root, "log", *options, "--", path).split()
    return ["HEAD", *found]


def texts_beside(tree: Tree, path: str, data: bytes, endings: tuple[str, ...]) -> set[tuple[str, bytes]]:
    """The versions of a source's header, or of a header's source, on disk and in the commits, each with its path."""
    paths = [other for other in tree.files if other.endswith(endings) and stem_of(other) == stem_of(path)]
    texts = {(other, tree.read(other) or b"") for other in paths}
    for revision in _revisions_in_play(tree, path, data) if paths and work_tree(tree.root) else ():
        texts.update((other, run_git(tree.root, "cat-file", "blob", f"{revision}:./{other}").stdout) for other in paths)
    return {(other, text) for other, text in texts if text}
