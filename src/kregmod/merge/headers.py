"""Adds the generated header that a resolved file includes, where a rename took the file away from it."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from kregmod.merge.index import check_out, stage, with_lf
from kregmod.merge.migrating import Migrator
from kregmod.merge.three_way import tree_around


def add_missing_headers(top: Path, path: str, data: bytes) -> None:
    tree, relative = tree_around(top, path)
    prefix = path.removesuffix(relative)
    for planned, text in Migrator(tree, relative, [data]).migrate_fully(data).items():
        is_included = os.fsencode(posixpath.basename(planned)) + b'"' in data
        if is_included and not (tree.root / planned).exists():
            (tree.root / planned).parent.mkdir(parents=True, exist_ok=True)
            check_out(top, prefix + planned, with_lf(text))
            stage(top, prefix + planned)
