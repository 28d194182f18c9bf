"""Backports a change to a type policy in a header, where the old branch has a chain in a source instead.

git gives a merge driver one file at a time, so this is for `resolve`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from kregmod.engine.draft import Project
from kregmod.merge.backport import merge_into_old_style, other_inverses, undo_together
from kregmod.merge.migrating import CannotCarry, Migrator
from kregmod.merge.stopped import Commits, blob, files_holding
from kregmod.merge.text_merge import MARKER_SIZE, Labels, TextMerger, Versions
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

Files = Mapping[str, bytes]  # of one version, by their paths in the tree
PolicyFiles = tuple[Files, Files, Files]  # base, ours and theirs of some policies' headers and of all their users


def family_in(tree: Tree, commits: Commits) -> tuple[PolicyFiles, bool] | None:
    """The files of the policies that one side lacks, and whether that side is ours."""
    project = Project(tree)
    needles: list[bytes] = []
    for step in other_inverses():
        needles += step.codemod.needles(tree.config)
    headers = _holding(tree.root, commits, needles, HEADERS)
    for old_is_ours in (True, False):
        predicates: set[bytes] = set()
        for header in headers:
            base = _predicates(project, header, _read(tree.root, commits.base, header))
            ours = _predicates(project, header, _read(tree.root, commits.ours, header))
            theirs = _predicates(project, header, _read(tree.root, commits.theirs, header))
            old, new = (ours, theirs) if old_is_ours else (theirs, ours)
            if base and not old:
                predicates |= base | new
        if predicates:
            paths = _holding(tree.root, commits, predicates, CPP_FILES)
            base_files = _texts(tree.root, commits.base, paths)
            our_files = _texts(tree.root, commits.ours, paths)
            their_files = _texts(tree.root, commits.theirs, paths)
            return (base_files, our_files, their_files), old_is_ours
    return None


def _holding(root: Path, commits: Commits, words: Iterable[bytes], suffixes: tuple[str, ...]) -> list[str]:
    paths = set()
    for commit in commits:
        paths.update(files_holding(root, commit, words, suffixes))
    return sorted(paths)


def _read(root: Path, commit: str, path: str) -> bytes | None:
    return blob(root, f"{commit}:./{path}")


def _texts(root: Path, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
    texts = {}
    for path in paths:
        data = _read(root, commit, path)
        if data is not None:
            texts[path] = data
    return texts


def _predicates(project: Project, header: str, data: bytes | None) -> set[bytes]:
    """The words that the inverses look for only because of this text of the header."""
    found: set[bytes] = set()
    for step in other_inverses():
        with_it = step.codemod.undo_needles(project.with_texts({header: data}))
        without_it = step.codemod.undo_needles(project.with_texts({header: None}))
        found |= set(with_it) - set(without_it)
    return found


def carry_family(top: Path, tree: Tree, family: PolicyFiles, *, old_is_ours: bool) -> dict[str, bytes | None]:
    """The merged files, with None for one that must go. Raises `CannotCarry` unless each merges cleanly."""
    base_files, our_files, their_files = family
    old_files, new_files = (our_files, their_files) if old_is_ours else (their_files, our_files)
    everywhere = dict.fromkeys({*base_files, *old_files, *new_files})
    project = Project(tree).with_texts(everywhere)
    absent = base_files.keys() - old_files.keys()
    base = undo_together(project, base_files, absent)
    new = undo_together(project, new_files, absent)
    merger = TextMerger(top, Labels(), MARKER_SIZE)
    results: dict[str, bytes | None] = {}
    for path, changed in new.texts.items():
        if path in absent:
            if changed not in (new_files[path], base.texts[path]):  # its chain may be in another file there
                raise CannotCarry(f"a chain in {path} changes, and this branch lacks that file")
        elif path not in old_files:
            results[path] = None if path in new.deleted else changed
        else:
            texts = (old_files[path], changed) if old_is_ours else (changed, old_files[path])
            versions = Versions(base.texts.get(path, b""), *texts)
            results[path] = _merged(tree, path, versions, merger, old_is_ours=old_is_ours)
    return results


def _merged(tree: Tree, path: str, versions: Versions, merger: TextMerger, *, old_is_ours: bool) -> bytes:
    migrator = Migrator(tree, path, versions)
    sources = [migrator.read(data) for data in versions]
    try:
        merged = merge_into_old_style(migrator, sources, merger, old_is_ours=old_is_ours)
    except CannotCarry as obstacle:
        raise CannotCarry(f"{path}: {obstacle}") from None
    if merged.conflicts:
        raise CannotCarry(f"{path}: entries conflict too")
    return merged.data
