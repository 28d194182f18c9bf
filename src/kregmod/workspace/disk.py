"""The files below a root as they are on disk: lists, reads and searches them. The trees of one run share it."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from kregmod.workspace.git import GitMissing, git_fields, work_tree
from kregmod.workspace.memo import remembered
from kregmod.workspace.search import Needles, chunks_of, included_names
from kregmod.workspace.workers import shares_of, working

_UNTRACKED = "?"
_LEFT_OUT = "S"  # by a sparse checkout
Searches = Mapping[frozenset[bytes], tuple[str, ...]]  # some words, and the endings of the files to search for them
Files = dict[frozenset[bytes], set[str]]  # for each search
Includers = dict[bytes, list[str]]  # the files, by the names of the files that they may include


class FileList(NamedTuple):
    """Paths are relative to the folder, with /."""

    files: list[str]  # sorted
    tracked: set[str]
    not_checked_out: set[str]


def list_files(folder: Path) -> FileList:
    """Submodules and other nested clones are trees of their own."""
    rows = []
    if work_tree(folder):
        with suppress(GitMissing):
            rows = git_fields(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    files = [row[2:] for row in rows if row[0] != _UNTRACKED]
    tracked = set(files)
    left_out = {row[2:] for row in rows if row[0] == _LEFT_OUT and not os.path.lexists(folder / row[2:])}
    others = [row[2:] for row in rows if row[0] == _UNTRACKED and row[-1] != "/"]
    environments = tuple(row[2:].removesuffix("pyvenv.cfg") for row in rows if row.endswith("/pyvenv.cfg"))
    files += [path for path in others if not path.startswith(environments)]
    if not files:  # git lists nothing in an ignored folder, but someone who names one means it
        from kregmod.workspace.gitignore import walk

        files += walk(folder)
    return FileList(sorted(dict.fromkeys(files)), tracked, left_out)


class Disk:
    def __init__(self, root: Path, targets: Sequence[str]) -> None:
        self._root = root
        self._prefix = os.path.join(root, "")
        self._targets = targets
        self._lacking: Files = defaultdict(set)  # those that hold none of the words
        self._surveyed_for: set[frozenset[bytes]] = set()
        self.surveyed: set[str] = set()
        self.includers: list[Includers] = []  # of those, a share at a time

    @cached_property
    def listing(self) -> FileList:
        listing = list_files(self._root)
        named = []
        for target in filter(None, self._targets):
            if not (self._root / target).is_dir():
                named.append(target)
            elif not any(path.startswith(target + "/") for path in listing.files):  # ignored, but named
                named += [f"{target}/{path}" for path in list_files(self._root / target).files]
        return listing._replace(files=sorted({*listing.files, *named})) if named else listing

    def read(self, path: str, limit: int | None = None) -> bytes | None:
        """None for what is no regular file."""
        try:
            status = os.stat(self._prefix + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(self._prefix + path, "rb", buffering=0) as file:
            return file.read(min(limit or status.st_size, status.st_size))

    @remembered
    def is_link(self, path: str) -> bool:
        return os.path.islink(self._prefix + path)

    @remembered
    def real(self, path: str) -> str | None:
        """The path behind any links; None if that lies outside the root."""
        folder, name = os.path.split(self._prefix + path)
        target = os.path.realpath(self._prefix + path) if self.is_link(path) else os.path.join(self._real(folder), name)
        return target.removeprefix(self._prefix).replace(os.sep, "/") if target.startswith(self._prefix) else None

    @remembered
    def _real(self, folder: str) -> str:
        return os.path.realpath(folder)

    @contextmanager
    def surveying(self, paths: Sequence[str], searches: Searches, jobs: int, *, with_includes: bool) -> Iterator[None]:
        """Reads each file once, for the words and for its includes. Other processes start on that during the block."""
        searches = {words: endings for words, endings in searches.items() if words not in self._surveyed_for}
        self._surveyed_for.update(searches)
        with_includes = with_includes and not self.surveyed
        shares = shares_of(paths, 12 * jobs) if searches else []
        surveys = [partial(_survey, self._prefix, share, searches, with_includes) for share in shares]
        with working("searching", surveys, min(jobs, len(shares)) - 1) as results:
            yield
            lacking = {words: {path for path in paths if path.endswith(searches[words])} for words in searches}
            for holding, includers in results:
                for words in holding:
                    lacking[words] -= holding[words]
                self.includers.append(includers)
        self._lacking |= lacking
        if searches and with_includes:
            self.surveyed.update(paths)

    def files_with(self, paths: Iterable[str], words: frozenset[bytes]) -> set[str]:
        """A file that an earlier search for these words, or for parts of them, has ruled out is not read again."""
        suspects = set(paths)
        for searched, lacking in self._lacking.items() if suspects else ():
            if all(any(map(word.__contains__, searched)) for word in words):
                suspects = suspects - lacking  # `-=` would go through all of `lacking`
        found = self.files_where(suspects, Needles(words).are_in)
        self._lacking[words] |= suspects - found
        return found

    def files_where(self, paths: Iterable[str], test: Callable[[bytes], object]) -> set[str]:
        found = set()
        for path in paths:
            try:
                if any(map(test, chunks_of(self._prefix + path))):
                    found.add(path)
            except OSError as error:
                if isinstance(error, PermissionError) or os.path.isfile(self._prefix + path):
                    found.add(path)
        return found


def _survey(prefix: str, share: Sequence[str], searches: Searches, with_includes: bool) -> tuple[Files, Includers]:
    """The files that may hold a word, and the includes."""
    holding: Files = {words: set() for words in searches}
    tests = [(endings, Needles(words).are_in, holding[words]) for words, endings in searches.items()]
    includers: Includers = defaultdict(list)
    for path in share:
        try:
            for chunk in chunks_of(prefix + path):
                for endings, has_word, found in tests:
                    if path.endswith(endings) and has_word(chunk):
                        found.add(path)
                for name in included_names(chunk) if with_includes else ():
                    includers[name].append(path)
        except OSError:  # whoever reads it next says why
            for found in holding.values():
                found.add(path)
    return holding, includers
