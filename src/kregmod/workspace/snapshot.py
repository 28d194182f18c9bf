"""A tree as it is in a commit, read from git's objects with nothing checked out."""

from __future__ import annotations

import errno
import os
from bisect import bisect_left
from collections.abc import Collection
from io import BytesIO
from pathlib import Path

from kregmod.workspace.git import git
from kregmod.workspace.tree import CPP_FILES, Tree

_READ_AHEAD = 200  # files for each run of git; searches go through a tree in the order of its paths
_LARGEST_KEPT = 512 * 1024  # larger files are embedded binaries, and add up to hundreds of megabytes
_FILE_MODES = ("100644", "100755")


class Blobs:
    """The contents of git objects, which the snapshots of one clone share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[str, bytes | None] = {}
        self._large: dict[str, bytes] = {}  # of the latest run alone

    def has(self, blob: str) -> bool:
        return blob in self._kept or blob in self._large

    def get(self, blob: str) -> bytes:
        data = self._large.get(blob) or self._kept[blob]
        if data is None:
            raise OSError(errno.ENOENT, "the clone does not have this file's content")
        return data

    def fetch(self, blobs: list[str]) -> None:
        request = "".join(f"{blob}\n" for blob in blobs)
        answer = BytesIO(git(self._folder, "cat-file", "--batch", stdin=request.encode()))
        self._large = {}
        for blob in blobs:
            head = answer.readline().split()
            if head[-1] == b"missing":
                self._kept[blob] = None
                continue
            data = answer.read(int(head[-1]))
            answer.readline()
            if len(data) > _LARGEST_KEPT:
                self._large[blob] = data
            else:
                self._kept[blob] = data


class Snapshot(Tree):
    """With `changed`, the working tree stands in for every other file, which is far quicker.

    Unlike a `Revision`, it needs no working tree, follows no rename, and applies none of git's filters.
    """

    def __init__(self, tree: Tree, commit: str, blobs: Blobs, changed: Collection[str] | None = None) -> None:
        super().__init__(tree.root, tree.config)
        self.commit = commit
        self.blob_ids: dict[str, str] = {}
        for row in git(tree.root, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
            description, _, path = os.fsdecode(row).partition("\t")
            mode, _, blob = description.split()
            if mode in _FILE_MODES:
                self.blob_ids[path] = blob
        self.files = sorted(self.blob_ids)
        self._working = tree
        self._blobs = blobs
        self._changed = changed
        stored = self.files if changed is None else sorted(self.blob_ids.keys() & changed)
        self._sources = [path for path in stored if path.endswith(CPP_FILES)]

    def read(self, path: str) -> bytes | None:
        if self._changed is not None and path not in self._changed:
            return self._working.read(path)
        blob = self.blob_ids.get(path)
        if blob is None:
            return None
        if not self._blobs.has(blob):
            self._blobs.fetch([blob, *self._following(path)])
        return self._blobs.get(blob)

    def _following(self, path: str) -> list[str]:
        """The next few sources, as far as they are not at hand."""
        start = bisect_left(self._sources, path)
        blobs = []
        for other in self._sources[start : start + _READ_AHEAD]:
            if other != path and not self._blobs.has(self.blob_ids[other]):
                blobs.append(self.blob_ids[other])
        return blobs
