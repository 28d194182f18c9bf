"""Copies a state of the tree into a scratch folder. It makes no links, which Windows does not allow everyone."""

from __future__ import annotations

import stat
from collections.abc import Iterable
from pathlib import Path

from kregmod.workspace.tree import Tree


def copy_files(tree: Tree, paths: Iterable[str], copy: Path) -> None:
    """Each file has the mode that it has on disk."""
    copy.mkdir(parents=True)
    for path in paths:
        data = tree.read(path)
        if data is None:
            continue
        target = copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        if (tree.root / path).is_file():
            target.chmod((tree.root / path).stat().st_mode | stat.S_IWUSR)
