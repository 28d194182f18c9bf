"""Which files an `#include` may mean, in a tree whose include path is not known."""

import posixpath
from collections.abc import Iterable


class Locator:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_name.setdefault(_file_name(path), []).append(path)
        self._by_ending: dict[str, list[str]] = {}

    def locate(self, spelling: str, includer: str, *, beside: bool) -> list[str]:
        """The file `beside` the includer, for a quoted include; else the nearest whose paths end so."""
        spelling = spelling.replace("\\", "/")  # as compilers for Windows read it
        named = self._by_name.get(_file_name(spelling))
        if not named:
            return []
        folder = folder_of(includer)
        if beside:
            neighbour = folder + spelling
            if "./" in spelling:
                neighbour = posixpath.normpath(neighbour)
            if neighbour in named:
                return [neighbour]
        if spelling not in self._by_ending:
            self._by_ending[spelling] = _ending_in(named, spelling)
        return _nearest(self._by_ending[spelling], folder)


def _file_name(path: str) -> str:
    return path[path.rfind("/") + 1 :]


def folder_of(path: str) -> str:
    """With its final slash; empty at the root."""
    return path[: path.rfind("/") + 1]


def _ending_in(paths: list[str], ending: str) -> list[str]:
    found = []
    for path in paths:
        if path == ending or path.endswith("/" + ending):
            found.append(path)
    return found


def _nearest(paths: list[str], folder: str) -> list[str]:
    """Those of the paths that are below the folder, or else below the nearest folder above it."""
    while len(paths) > 1 and folder:
        near = [path for path in paths if path.startswith(folder)]
        if near:
            return near
        folder = folder_of(folder.removesuffix("/"))
    return paths
