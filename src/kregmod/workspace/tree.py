"""A source tree: its root, settings and files, and the part of it that a command was given."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from kregmod.messages.errors import KregmodError
from kregmod.workspace.git import work_tree
from kregmod.workspace.listing import list_files
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import ORT_FRAMEWORK_FOLDER, Config, config_file, load_config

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
        self._exclude = (*config.exclude, *exclude)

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
        return matches(path, self._exclude)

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
            inside = target.startswith(prefix := os.path.join(self.root, ""))
            self._real[path] = target.removeprefix(prefix).replace(os.sep, "/") if inside else None
        return self._real[path]

    def nearest(self, path: str, relative: str) -> str | None:
        """The file or folder `relative`, in the closest folder above `path` that has it."""
        places = (posixpath.join(folder, relative) for folder in folders_above(path))
        return next((place for place in places if os.path.exists(os.path.join(self.root, place))), None)

    def include_spelling(self, header: str, includer: str) -> str:
        """Relative to an include root if there is one, since reduced builds compile copies in another folder."""
        for folder in folders_above(includer):
            for include_root in self.config.include_roots:
                if header.startswith(prefix := posixpath.normpath(posixpath.join(folder, include_root)) + "/"):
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
        here = Path.cwd().resolve()
        related = here.is_relative_to(self.root) or self.root.is_relative_to(here)
        return os.path.relpath(self.root / path, here) if related else str(self.root / path)


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def folders_above(path: str) -> Iterator[str]:
    """Nearest first; the last is the root, written as an empty string."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def open_tree(paths: Sequence[StrPath] = (), config: StrPath | None = None, exclude: Sequence[str] = ()) -> Tree:
    targets = [Path(os.path.realpath(path)) for path in paths or (".",)]
    for given, target in zip(paths, targets, strict=False):
        if not target.exists():
            raise KregmodError(f"{os.fspath(given)}: no such file or folder")
    # A linter may pass every file of the tree, so look at each folder once.
    folders = {target if target.is_dir() else target.parent: target for target in targets}
    try:
        common = Path(os.path.commonpath(list(folders)))
    except ValueError:
        raise KregmodError("the paths are on different drives; give one tree at a time") from None
    top = work_tree(common)
    for folder, target in folders.items():
        if work_tree(folder) != top:
            raise KregmodError(f"{target} is in another clone than {common}; give one tree at a time")
    root = find_root(common)
    relative = ["" if target == root else target.relative_to(root).as_posix() for target in targets]
    patterns = [pattern.replace(os.sep, "/") for pattern in exclude]
    for pattern in exclude:  # a path from the current folder is as good as one from the root
        if (place := Path(os.path.realpath(pattern))).is_relative_to(root):
            patterns.append("/" + ("*" if place == root else place.relative_to(root).as_posix()))
    return Tree(root, load_config(Path(config) if config else config_file(root)), relative, patterns)


def find_root(folder: Path) -> Path:
    """The nearest folder with settings, else with ONNX Runtime's layout, up to the top of the clone."""
    top = work_tree(folder)
    outers = [outer for outer in (folder, *folder.parents) if top is None or outer.is_relative_to(top)]
    if configured := next((outer for outer in outers if config_file(outer)), None):
        return configured
    for outer in outers:
        laid_out = any((outer / root / ORT_FRAMEWORK_FOLDER).is_dir() for root in Config.include_roots)
        if laid_out and outer.name != "include":
            return outer
    here = Path.cwd().resolve()
    projects = [outer for outer in outers if (outer / "CMakeLists.txt").is_file()]
    return top or next(reversed(projects), here if folder.is_relative_to(here) else folder)
