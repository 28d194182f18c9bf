"""Opens the tree around the paths that a command was given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from kregmod.messages import KregmodError
from kregmod.workspace.git import work_tree
from kregmod.workspace.settings import ORT_FRAMEWORK_FOLDER, Config, config_file, load_config
from kregmod.workspace.tree import StrPath, Tree


def open_tree(paths: Sequence[StrPath] = (), config: StrPath | None = None, exclude: Sequence[str] = ()) -> Tree:
    """The tree around some files or folders; by default, around the current folder."""
    targets = [_resolved(path) for path in paths or (".",)]
    root = find_root(_common_folder(targets))
    settings = Path(config) if config else config_file(root)
    relative = [_below(root, target) for target in targets]
    return Tree(root, load_config(settings), relative, _exclusions(root, exclude))


def _resolved(path: StrPath) -> Path:
    target = Path(os.path.realpath(path))
    if not target.exists():
        raise KregmodError(f"{os.fspath(path)}: no such file or folder")
    return target


def _below(root: Path, place: Path) -> str:
    return "" if place == root else place.relative_to(root).as_posix()


def _common_folder(targets: Sequence[Path]) -> Path:
    folders = {}  # a linter may pass every file of the tree, so look at each folder once
    for target in targets:
        folders[target if target.is_dir() else target.parent] = target
    try:
        common = Path(os.path.commonpath(list(folders)))
    except ValueError:
        raise KregmodError("the paths are on different drives; give one tree at a time") from None
    top = work_tree(common)
    for folder, target in folders.items():
        if work_tree(folder) != top:
            raise KregmodError(f"{target} is in another clone than {common}; give one tree at a time")
    return common


def _exclusions(root: Path, exclude: Sequence[str]) -> list[str]:
    """A path from the current folder is as good as a pattern from the root."""
    patterns = []
    for pattern in exclude:
        patterns.append(pattern.replace(os.sep, "/"))
        place = Path(os.path.realpath(pattern))
        if place.is_relative_to(root):
            patterns.append("/" + (_below(root, place) or "*"))
    return patterns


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


def config_for(path: str) -> Config:
    """The settings of the tree around a file, for a tool that runs a codemod without kregmod's engine."""
    root = find_root(Path(path).resolve().parent)
    return load_config(config_file(root))
