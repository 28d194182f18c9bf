"""A source tree: its root, settings and files, and the part of it that a command was given."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import work_tree
from kregmod.workspace.listing import list_files
from kregmod.workspace.patterns import matches
from kregmod.workspace.root import find_root as find_root
from kregmod.workspace.settings import Config, config_file, load_config

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".def")
SOURCES = (".cc", ".cpp", ".cxx", ".c++", ".cu", ".mm")
CPP_FILES = SOURCES + HEADERS
StrPath = str | os.PathLike[str]


class Tree:
    """Paths are relative to `root` and written with / on every system."""

    def __init__(self, root: Path, config: Config, targets: Sequence[str] = ("",), exclude: Sequence[str] = ()) -> None:
        self.root = root
        self.config = config
        self.targets = tuple(targets)
        self._real: dict[str, str | None] = {}
        self._exclude = tuple(exclude)

    @cached_property
    def files(self) -> list[str]:
        files = list_files(self.root)
        for target in filter(None, self.targets):
            if not (self.root / target).is_dir():
                files.append(target)
            elif not any(path.startswith(target + "/") for path in files):  # ignored, but named
                files += [f"{target}/{path}" for path in list_files(self.root / target)]
        return sorted(set(files)) if any(self.targets) else files

    def is_excluded(self, path: str) -> bool:
        return matches(path, (*self.config.exclude, *self._exclude))

    def is_selected(self, path: str) -> bool:
        return self.is_targeted(path) and not self.is_excluded(path)

    def is_targeted(self, path: str) -> bool:
        return "" in self._targets or path in self._targets or not self._targets.isdisjoint(folders_above(path))

    @cached_property
    def _targets(self) -> frozenset[str]:
        return frozenset(self.targets)

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        try:
            with open(os.path.join(self.root, path), "rb", buffering=0) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def size(self, path: str) -> int:
        """0 for a file that is missing or out of reach."""
        try:
            return os.stat(os.path.join(self.root, path)).st_size
        except OSError:
            return 0

    def real(self, path: str) -> str | None:
        """The file behind any links; None if that lies outside the tree."""
        if path not in self._real:
            target = os.path.realpath(os.path.join(self.root, path))
            prefix = os.path.join(self.root, "")
            inside = target.startswith(prefix)
            self._real[path] = target.removeprefix(prefix).replace(os.sep, "/") if inside else None
        return self._real[path]

    def nearest(self, path: str, relative: str) -> str | None:
        """The file or folder `relative`, in the closest folder above `path` that has it."""
        for folder in folders_above(path):
            place = posixpath.join(folder, relative)
            if os.path.exists(os.path.join(self.root, place)):
                return place
        return None

    def include_spelling(self, header: str, includer: str) -> str:
        """Relative to an include root if there is one, since reduced builds compile copies in another folder."""
        for folder in folders_above(includer):
            for include_root in self.config.include_roots:
                prefix = posixpath.normpath(posixpath.join(folder, include_root)) + "/"
                if header.startswith(prefix):
                    return header.removeprefix(prefix)
                if prefix == "./":
                    return header
        return posixpath.relpath("/" + header, "/" + posixpath.dirname(includer))

    @cached_property
    def patch_prefix(self) -> str:
        """From where `git apply` reads a patch's paths to the root: the top of the work tree, else this folder."""
        base = work_tree(self.root) or Path.cwd().resolve()
        return self.root.relative_to(base).as_posix() + "/" if base in self.root.parents else ""

    def display(self, path: str) -> str:
        """The path as seen from the current folder."""
        place = self.root / path
        here = _related_folder(self.root, os.getcwd())
        return os.path.relpath(place, here) if here else str(place)


@lru_cache(maxsize=1)
def _related_folder(root: Path, folder: str) -> Path | None:
    """The folder without links, if it is above or below the root."""
    real = Path(folder).resolve()
    is_related = real.is_relative_to(root) or root.is_relative_to(real)
    return real if is_related else None


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def folders_above(path: str) -> Iterator[str]:
    """Nearest first; the last is the root, written as an empty string."""
    while path:
        path = path.rpartition("/")[0]
        yield path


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
