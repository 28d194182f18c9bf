"""Copies a state of the tree into a scratch folder. It makes no links, which Windows does not allow everyone."""

from __future__ import annotations

import stat
from collections.abc import Callable, Iterable
from pathlib import Path


def copy_files(root: Path, paths: Iterable[str], read: Callable[[str], bytes | None], copy: Path) -> None:
    """Each file has the content that `read` gives, and the mode that it has on disk."""
    copy.mkdir(parents=True)
    for path in paths:
        data = read(path)
        if data is None:
            continue
        target = copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        if (root / path).is_file():
            target.chmod((root / path).stat().st_mode | stat.S_IWUSR)
