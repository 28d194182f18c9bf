"""Reads files from git's objects, as a checkout would write them."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.git import git, git_fields, git_line

_LARGEST_KEPT = 512 * 1024  # larger files are embedded binaries, and add up to hundreds of megabytes
_FILE_MODES = ("100644", "100755")


class Blob(NamedTuple):
    path: str  # which decides git's filters, such as the one for line endings
    name: str


def blobs_in(folder: Path, *command: str, variables: Mapping[str, str] | None = None) -> dict[str, Blob]:
    """The regular files that `ls-tree -r` or `ls-files --stage` lists, by their paths."""
    blobs = {}
    for row in git_fields(folder, command[0], "-z", *command[1:], variables=variables):
        description, _, path = row.partition("\t")
        mode, name = description.replace(" blob ", " ").split()[:2]
        if mode in _FILE_MODES:
            blobs[path] = Blob(path, name)
    return blobs


class BlobStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[Blob, bytes | None] = {}
        self._large: dict[Blob, bytes] = {}  # of the latest run of git alone

    def __contains__(self, blob: Blob) -> bool:
        return blob in self._kept or blob in self._large

    def get(self, blob: Blob) -> bytes:
        """One that was fetched."""
        data = self._large.get(blob) or self._kept[blob]
        if data is None:
            raise OSError(errno.ENOENT, "git tracks it, but the clone does not have its content")
        return data

    @cached_property
    def _prefix(self) -> str:
        return git_line(self._folder, "rev-parse", "--show-prefix")

    def fetch(self, blobs: Sequence[Blob]) -> None:
        """git reports the size of a file before its filters, so a name that it does not know parts the answers."""
        unknown = f"kregmod-{os.urandom(16).hex()}"
        request = ""
        for path, name in blobs:
            request += f"{name} {self._prefix}{path}".replace("\n", "?") + f"\n{unknown}\n"
        answers = git(self._folder, "cat-file", "--batch", "--filters", stdin=os.fsencode(request))
        self._large = {}
        for blob, answer in zip(blobs, answers.split(f"{unknown} missing\n".encode()), strict=False):
            head, _, data = answer[:-1].partition(b"\n")
            if head.endswith(b" missing"):
                self._kept[blob] = None
            elif len(data) > _LARGEST_KEPT:
                self._large[blob] = data
            else:
                self._kept[blob] = data
