"""Copies a state of the tree into a scratch folder. It makes no links, which Windows does not allow everyone."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from kregmod.verify.versions import Side


def copy_tree(side: Side, changed: Collection[str], copy: Path, wanted: Callable[[str], bool]) -> None:
    """Only the changed files are read from the side; the others are as on disk."""
    copy.mkdir(parents=True)
    for path in filter(wanted, side.tree.files):
        original, target = side.tree.root / path, copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if path in changed:
            data = side.read(path)
            if data is not None:
                target.write_bytes(data)
                if original.is_file():
                    shutil.copymode(original, target)
        elif original.is_file():
            shutil.copy(original, target)
