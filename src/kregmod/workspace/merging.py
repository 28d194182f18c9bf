"""Looks at other files of the commits that are being merged. git gives a driver one file, and names no commit."""

import os

from kregmod.workspace.git import git_line, run_git, work_tree
from kregmod.workspace.tree import HEADERS, SOURCES, Tree, stem_of


def _revisions_in_play(tree: Tree, path: str, data: bytes) -> list[str]:
    """HEAD, and what is being merged or rebased. For a cherry-pick, the commits that made this version of a file."""
    if work_tree(tree.root) is None:
        return []
    found = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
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
    texts = {(path, tree.read(path) or b"") for path in paths}
    for revision in _revisions_in_play(tree, source, data) if paths else ():
        texts.update((path, _stored(tree, revision, path)) for path in paths)
    return {(path, text) for path, text in texts if text}


def sources_at_base(tree: Tree, header: str, data: bytes) -> list[bytes]:
    """A header's source, as it was where the commits parted."""
    base = run_git(tree.root, "merge-base", *_revisions_in_play(tree, header, data)).stdout.decode().strip()
    return [_stored(tree, base, path) for path in _namesakes(tree, header, SOURCES)]


def _namesakes(tree: Tree, path: str, endings: tuple[str, ...]) -> list[str]:
    return [other for other in tree.files if other.endswith(endings) and stem_of(other) == stem_of(path)]


def _stored(tree: Tree, revision: str, path: str) -> bytes:
    return run_git(tree.root, "cat-file", "blob", f"{revision}:./{path}").stdout
