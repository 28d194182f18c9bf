"""The byte search that rules out nearly every file before anything is parsed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

_CHUNK = 120 * 1024
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_RAREST_FIRST = b"ZQJWKVYGHMPXNRTSOIUL"  # capitals, less those of hex numbers

_Needle = tuple[bytes, bytes]  # a text, and a rare byte of it


def files_with(root: Path, paths: Iterable[str], needles: Sequence[bytes]) -> list[str]:
    """The files that hold a needle, also as UTF-16 or UTF-32, and those that exist but cannot be searched."""
    needles = [needle for needle in needles if not any(other != needle and other in needle for other in needles)]
    plain = [
        (needle, bytes([next((byte for byte in _RAREST_FIRST if byte in needle), needle[0])])) for needle in needles
    ]
    wide = [(bytes(gap).join(bytes([byte]) for byte in needle), rare) for needle, rare in plain for gap in (0, 1, 3)]
    prefix = os.path.join(root, "")
    found = []
    for path in paths:
        try:
            if _holds(prefix + path, plain, wide):
                found.append(path)
        except OSError:
            if os.path.isfile(prefix + path):
                found.append(path)
    return found


def _holds(path: str, plain: Sequence[_Needle], wide: Sequence[_Needle]) -> bool:
    descriptor = os.open(path, _FLAGS)
    try:
        data = os.read(descriptor, _CHUNK)
        needles = wide if data.find(b"\0", 0, 8) >= 0 else plain
        while True:
            for needle, rare in needles:
                # Finding one byte is far quicker than finding a word, and rules out the large files of hex numbers.
                first = data.find(rare)
                if first >= 0 and data.find(needle, max(first - len(needle), 0), data.rfind(rare) + len(needle)) >= 0:
                    return True
            if len(data) < _CHUNK or not needles:
                return False
            os.lseek(descriptor, -max(len(needle) for needle, _ in needles), os.SEEK_CUR)
            data = os.read(descriptor, _CHUNK)
    finally:
        os.close(descriptor)
