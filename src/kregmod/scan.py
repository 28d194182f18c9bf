"""The byte search that rules out nearly every file before anything is parsed."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

_MAPPED_FROM = 128 * 1024
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


def files_with(root: Path, paths: Iterable[str], needles: Sequence[bytes]) -> list[str]:
    """The files that hold a needle, also as UTF-16 or UTF-32, and those that exist but cannot be searched."""
    prefix = os.path.join(root, "")
    found = []
    for path in paths:
        try:
            if _holds(prefix + path, needles):
                found.append(path)
        except OSError:
            if os.path.isfile(prefix + path):
                found.append(path)
    return found


def _holds(path: str, needles: Sequence[bytes]) -> bool:
    descriptor = os.open(path, _FLAGS)
    try:
        data = os.read(descriptor, _MAPPED_FROM)
        if b"\0" in data[:8]:
            needles = [bytes(gap).join(bytes([byte]) for byte in needle) for needle in needles for gap in (0, 1, 3)]
        if len(data) < _MAPPED_FROM:
            return any(needle in data for needle in needles)
        with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as whole:
            return any(_in_large(whole, needle) for needle in needles)
    finally:
        os.close(descriptor)


def _in_large(data: mmap.mmap, needle: bytes) -> bool:
    # Large files are mostly embedded binaries in hex. Finding one byte that hex lacks is far quicker than a word.
    rare = next((bytes([byte]) for byte in needle if ord("G") <= byte <= ord("Z")), needle[:1])
    last = data.rfind(rare, 0)
    return last >= 0 and data.find(needle, 0, last + len(needle)) >= 0
