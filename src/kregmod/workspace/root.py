"""Finds the root of the tree that a folder belongs to."""

from __future__ import annotations

from pathlib import Path

from kregmod.workspace.git import work_tree
from kregmod.workspace.settings import ORT_FRAMEWORK_FOLDER, Config, config_file


def find_root(folder: Path) -> Path:
    """The nearest folder with settings, else with ONNX Runtime's layout, up to the top of the clone."""
    top = work_tree(folder)
    outers = [outer for outer in (folder, *folder.parents) if top is None or outer.is_relative_to(top)]
    for is_root in (config_file, _has_the_layout_of_ort):
        for outer in outers:
            if is_root(outer):
                return outer
    if top:
        return top
    for outer in reversed(outers):
        if (outer / "CMakeLists.txt").is_file():
            return outer
    here = Path.cwd().resolve()
    return here if folder.is_relative_to(here) else folder


def _has_the_layout_of_ort(folder: Path) -> bool:
    if folder.name == "include":  # it has the layout too
        return False
    return any((folder / root / ORT_FRAMEWORK_FOLDER).is_dir() for root in Config.include_roots)
