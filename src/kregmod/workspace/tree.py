"""A source tree: its root, settings and files, and the part of it that a command was given."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path

from kregmod.messages import KregmodError
from kregmod.workspace.disk import Disk
from kregmod.workspace.git import Blob, BlobStore, blobs_changed_since, blobs_in, git_fields, work_tree
from kregmod.workspace.grouping import by_key
from kregmod.workspace.search import Needles, searchable
from kregmod.workspace.settings import ORT_FRAMEWORK_FOLDER, Config, config_file, load_config, on_disk
from kregmod.workspace.workers import loading_meanwhile

HEADERS: tuple[str, ...] = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".def", ".ipp", ".tpp")
SOURCES = (".cc", ".cpp", ".cxx", ".c++", ".cu", ".mm")
CPP_FILES = SOURCES + HEADERS
BUILD_FILES = (
    *("CMakeLists.txt", ".cmake", "Makefile", ".mk", "meson.build", "BUILD", ".bazel", ".bzl", ".gn", ".gni"),
    *(".vcxproj", ".vcxitems", ".nuspec", ".podspec"),
)
StrPath = str | os.PathLike[str]
Content = bytes | Blob | None
_PARTS_OF_KERNEL_NAMES = frozenset({b"KERNEL_", b"OPERATOR", b"Domain_ver"})  # of macros and of classes
_NESTED_SETTINGS = ("/kregmod.toml", "/pyproject.toml")
_WILDCARD = re.compile(r"[*?\[]")
_READ_AHEAD = 200  # files for each run of git; searches go through a tree in the order of its paths


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names `path` or a folder above it, at any depth unless it starts with `/`."""
    enclosed = f"/{path}/"
    return any(fnmatchcase(enclosed, glob) for fixed, glob in map(_as_glob, patterns) if fixed in enclosed)


@cache
def _as_glob(pattern: str) -> tuple[str, str]:
    """With the text before its first wildcard, which rules most paths out. Compiling a glob is slow."""
    start = "" if pattern.startswith(("/", "./")) else "*"
    name = pattern.removeprefix("./").removeprefix("**/").strip("/")
    return _WILDCARD.split(name)[0], f"{start}/{name}/*"


class Tree:
    """Files and their bytes: those on disk, or with other contents for some paths, as in a commit or a plan.

    Paths are relative to `root` and written with / on every system.
    """

    def __init__(self, root: Path, config: Config, targets: Sequence[str] = ("",), exclude: Sequence[str] = ()) -> None:
        self.root = root
        self.config = config
        self.targets = tuple(targets)
        self._targets = frozenset(targets)
        self._exclude = exclude
        self.disk = Disk(root, targets)
        self._store = BlobStore(root)
        self._own: dict[str, Content] = {}

    def at(self, commit: str) -> Tree:
        """The same folder, as it is in a commit."""
        files, tracked, _ = self.disk.listing
        if work_tree(self.root) is None:  # a bare repository
            return self._with(dict.fromkeys(files) | blobs_in(self.root, "ls-tree", "-r", commit))
        return self._with(dict.fromkeys(set(files) - tracked) | blobs_changed_since(self.root, commit))

    def staged(self) -> Tree:
        """The same folder, as the next commit would have it. In a hook, git may name an index for that commit."""
        index = os.environ.get("GIT_INDEX_FILE")
        blobs = blobs_in(self.root, "ls-files", "--stage", index=index)
        edited = git_fields(self.root, "diff", "-z", "--name-only", "--no-renames", "--relative", index=index)
        unstaged = {*edited, *blobs.keys() ^ self.disk.listing.files}
        return self._with({path: blobs.get(path) for path in unstaged})

    def stored_config(self) -> Config:
        """The settings that this state of the tree has in its root."""

        def read(file: Path) -> bytes | None:
            return self.read(file.name) if self._own else on_disk(file)

        return load_config(config_file(self.root, read), read=read)

    def with_texts(self, texts: Mapping[str, bytes | None]) -> Tree:
        """This tree with other contents for some files; None for one that is gone."""
        return self._with({**self._own, **texts})

    def _with(self, own: dict[str, Content]) -> Tree:
        tree = Tree(self.root, self.config, self.targets, self._exclude)
        tree.disk, tree._store, tree._own = self.disk, self._store, own
        return tree

    def differing(self, other: Tree) -> set[str]:
        """The paths at which this tree may differ from another one that was made from the same."""
        return {path for path, _ in self._own.items() ^ other._own.items()}

    @cached_property
    def files(self) -> list[str]:
        gone = {path for path, content in self._own.items() if content is None}
        files = sorted({*self.disk.listing.files, *self._own} - gone) if self._own else self.disk.listing.files
        for path in files:
            if path.endswith(_NESTED_SETTINGS):
                self._reject_other_settings(path)
        return files

    def _reject_other_settings(self, path: str) -> None:
        """The settings of a subfolder would be passed over, unless the user has named a file of settings."""
        folder = folder_of(path)
        is_given = self.is_targeted(path) or any(target.startswith(folder) for target in self.targets)
        if not is_given or self.is_excluded(path) or self.config.origin not in (None, config_file(self.root)):
            return
        if config_file(self.root / folder) == self.root / path:
            advice = f"give kregmod {self.display(folder)} alone, or exclude that folder"
            raise KregmodError(f"{self.display(path)} makes its folder a tree with settings of its own; {advice}")

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """The files, by the last part of their paths."""
        return by_key((path.rpartition("/")[2], path) for path in self.files)

    def ending_in(self, endings: str | tuple[str, ...]) -> list[str]:
        return [path for path in self.files if path.endswith(endings)]

    @cached_property
    def cpp_files(self) -> list[str]:
        return self.ending_in(CPP_FILES)

    @cached_property
    def outside_files(self) -> list[str]:
        """The C++ files of submodules, of ignored folders and behind links, apart from a build's own copies."""
        found: set[str] = set()
        root = os.path.join(self.root, "")
        visited = {str(folder) for folder in self.root.parents}
        for folder, subfolders, names in os.walk(root, followlinks=True):
            prefix = os.path.join(folder, "").removeprefix(root).replace(os.sep, "/")
            target = os.path.realpath(folder) if os.path.islink(folder) else ""
            is_known = os.path.join(target, "").startswith(root) or target in visited
            if is_known or (prefix and {"CMakeCache.txt", "pyvenv.cfg"}.intersection(names)):
                subfolders.clear()
            else:
                subfolders[:] = set(subfolders) - {".git", "node_modules"}
                found.update(prefix + name for name in names if name.endswith(CPP_FILES))
            visited.update(filter(None, [target]))
        return sorted(path for path in found.difference(self.disk.listing.files) if not self.is_excluded(path))

    @cached_property
    def targeted_cpp_files(self) -> list[str]:
        """Those that the command was given, excluded or not."""
        return list(filter(self.is_targeted, self.cpp_files))

    @cached_property
    def headers(self) -> list[str]:
        return self.ending_in(HEADERS)

    @cached_property
    def _elsewhere(self) -> dict[str, Content]:
        """The files that are not read from disk. Those that a sparse checkout leaves out come from git."""
        left_out = self.disk.listing.not_checked_out
        staged = blobs_in(self.root, "ls-files", "--stage") if left_out else {}
        return {**{path: staged.get(path) for path in left_out}, **self._own}

    def is_checked_out(self, path: str) -> bool:
        return path not in self.disk.listing.not_checked_out

    def exists(self, path: str) -> bool:
        """Of a file or a folder."""
        if path in self._elsewhere:
            return self._elsewhere[path] is not None
        is_on_disk = os.path.exists(os.path.join(self.root, path))
        return is_on_disk or any(other.startswith(path + "/") for other in self._elsewhere)

    def read(self, path: str, limit: int | None = None) -> bytes | None:
        """None if there is no such file. No more than `limit` bytes are read from disk. Raises `OSError`."""
        if self._elsewhere and self.disk.is_link(path):
            path = self.real(path) or path
        if path not in self._elsewhere:
            return self.disk.read(path, limit)
        content = self._elsewhere[path]
        if not isinstance(content, Blob):
            return content
        if content not in self._store:
            start = bisect_right(self._stored_sources, content)
            following = self._stored_sources[start : start + _READ_AHEAD]
            self._store.fetch([content, *(blob for blob in following if blob not in self._store)])
        return self._store.get(content)

    @cached_property
    def _stored_sources(self) -> list[Blob]:
        blobs = [content for content in self._elsewhere.values() if isinstance(content, Blob)]
        return sorted(blob for blob in blobs if blob.path.endswith(CPP_FILES))

    def files_with(self, paths: Iterable[str], words: Iterable[bytes]) -> list[str]:
        """Those of the files that hold a word, and those that exist but cannot be searched. Sorted."""
        paths, words = set(paths), frozenset(words)
        found = self.disk.files_with(paths.difference(self._elsewhere), words)
        return sorted([*found, *self.files_where(paths.intersection(self._elsewhere), Needles(words).are_in)])

    def files_where(self, paths: Collection[str], test: Callable[[bytes], object]) -> list[str]:
        """The same, for a test of a file or of a large piece of one."""
        found = self.disk.files_where([path for path in paths if path not in self._elsewhere], test)
        for path in sorted(self._elsewhere.keys() & paths):
            try:
                if test(searchable(self.read(path) or b"")):
                    found.add(path)
            except OSError:
                found.add(path)
        return sorted(found)

    def surveying(
        self, jobs: int, *more: Iterable[bytes], whole: bool = True, for_edits: bool = True
    ) -> AbstractContextManager[None]:
        """One pass over the C++ files, or the targeted ones, which serves later searches for the words of kernels.

        `for_edits`, it also notes the includes, and the headers that may name a kernel.
        """
        with loading_meanwhile("concurrent.futures.process"):
            paths = self.cpp_files if whole else self.targeted_cpp_files
        searches = dict.fromkeys(map(frozenset, (self.config.vocabulary, *more)), CPP_FILES)
        searches |= {_PARTS_OF_KERNEL_NAMES: HEADERS} if for_edits else {}
        return self.disk.surveying(paths, searches, jobs, with_includes=for_edits)

    @cached_property
    def surveyed(self) -> set[str]:
        """The files whose includes are among the disk's `includers`."""
        return self.disk.surveyed.difference(self._elsewhere)

    def sources_with(self, words: Iterable[bytes], among: Iterable[str] | None = None) -> list[str]:
        """The C++ files that hold a word. One that several links lead to is there once."""
        found = self.files_with(self.cpp_files if among is None else among, words)
        return sorted({self.real(path) or path for path in found})

    def selected_with(self, words: Iterable[bytes]) -> list[str]:
        """The same, of the files that the command was given."""
        given = filterfalse(self.is_excluded, self.files_with(self.targeted_cpp_files, words))
        return sorted(filterfalse(self.is_excluded, {self.real(path) or path for path in given}))

    def is_excluded(self, path: str) -> bool:
        return matches(path, (*self.config.exclude, *self._exclude))

    def is_selected(self, path: str) -> bool:
        return self.is_targeted(path) and not self.is_excluded(path)

    def is_targeted(self, path: str) -> bool:
        return "" in self._targets or path in self._targets or not self._targets.isdisjoint(folders_above(path))

    def size(self, path: str) -> int:
        """On disk; 0 for a file that is missing or out of reach."""
        try:
            return os.path.getsize(self.root / path)
        except OSError:
            return 0

    def real(self, path: str) -> str | None:
        """The file behind any links; None if that lies outside the tree."""
        return path if self._own.get(path) is not None else self.disk.real(path)

    def nearest(self, path: str, relative: str) -> str | None:
        """The file or folder `relative`, in the closest folder above `path` that has it."""
        return next(filter(self.exists, (posixpath.join(folder, relative) for folder in folders_above(path))), None)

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
        """The path as seen from the current folder, if that is above or below the root."""
        place = self.root / path
        return os.path.relpath(place, self._near_folder) if self._near_folder else str(place)

    @cached_property
    def _near_folder(self) -> Path | None:
        here = Path.cwd().resolve()
        return here if here.is_relative_to(self.root) or self.root.is_relative_to(here) else None

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        return (self.read(path) or b"").decode(errors="replace")


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def folders_above(path: str) -> Iterator[str]:
    """Nearest first; the last is the root, written as an empty string."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def folder_of(path: str) -> str:
    """With its final slash; empty at the root."""
    return path[: path.rfind("/") + 1]


def open_tree(
    paths: Sequence[StrPath] = (), config: StrPath | None = None, exclude: Sequence[str] = (), *, staged: bool = False
) -> Tree:
    """The tree around some files or folders; by default, around the current folder."""
    targets = [_resolved(path) for path in paths or (".",)]
    root = find_root(_common_folder(targets))
    tree = Tree(root, Config(), [_below(root, target) for target in targets], _exclusions(root, exclude))
    tree = tree.staged() if staged else tree
    tree.config = load_config(Path(config)) if config else tree.stored_config()
    return tree


def _resolved(path: StrPath) -> Path:
    target = Path(os.path.realpath(path))
    if not target.exists():
        raise KregmodError(f"{os.fspath(path)}: no such file or folder")
    return target


def _below(root: Path, place: Path) -> str:
    return "" if place == root else place.relative_to(root).as_posix()


def _common_folder(targets: Sequence[Path]) -> Path:
    folders = {target if target.is_dir() else target.parent: target for target in targets}
    try:
        common = Path(os.path.commonpath(folders))
    except ValueError:
        raise KregmodError("the paths are on different drives; give one tree at a time") from None
    for folder, target in folders.items():
        if work_tree(folder) != work_tree(common):
            raise KregmodError(f"{target} is in another clone than {common}; give one tree at a time")
    return common


def in_folder(path: str, name: str) -> bool:
    """At any depth."""
    return f"/{name}/" in "/" + path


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
