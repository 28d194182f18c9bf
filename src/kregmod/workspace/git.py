"""Runs git, and reads files from its objects."""

import errno
import os
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from kregmod.messages import KregmodError
from kregmod.workspace.grouping import without

# git sets these for its hooks, and they hold only for the folder in which the hook starts.
_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
)
_FATAL = 128
_LARGEST_KEPT = 512 * 1024  # larger files are embedded binaries, and add up to hundreds of megabytes
_FILE_MODES = ("100644", "100755")


class GitMissing(KregmodError):
    """There is no git on PATH."""


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", index: str | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs git in the clone around `folder`. The caller judges the exit code, unless git distrusts the clone."""
    environment = without(dict(os.environ), _LOCATION_VARIABLES)
    if index:
        environment["GIT_INDEX_FILE"] = os.path.abspath(index)
    command = ["git", *arguments]
    try:
        result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    except OSError as error:
        from shutil import which

        kind = KregmodError if which("git") else GitMissing
        raise kind(f"cannot run git: {error.strerror}") from None
    if result.returncode == _FATAL and b"safe.directory" in result.stderr:
        raise _failure(result)
    return result


def git(folder: Path, *arguments: str, **options: Any) -> bytes:
    result = run_git(folder, *arguments, **options)
    if result.returncode:
        raise _failure(result)
    return result.stdout


def _failure(result: subprocess.CompletedProcess[bytes]) -> KregmodError:
    return KregmodError(f"git {result.args[1]}: {result.stderr.decode(errors='replace').strip()}")


def git_line(folder: Path, *arguments: str, **options: Any) -> str:
    return os.fsdecode(git(folder, *arguments, **options)).removesuffix("\n")


def git_fields(folder: Path, *arguments: str, **options: Any) -> list[str]:
    """The output of a command that was given `-z`."""
    return git_line(folder, *arguments, **options).split("\0")[:-1]


def work_tree(folder: Path) -> Path | None:
    """The top of the git work tree around `folder`."""
    for outer in (folder, *folder.parents):
        if (outer / ".git").exists():
            return outer
    return None


def is_known(folder: Path, name: str) -> bool:
    """Whether git has an object of this name, such as `MERGE_HEAD`."""
    return run_git(folder, "rev-parse", "--verify", "--quiet", name).returncode == 0


def find_commit(folder: Path, name: str) -> str:
    found = run_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if found.returncode == 0:
        return found.stdout.decode().strip()
    if work_tree(folder):
        git(folder, "rev-parse", "--git-dir")  # git's own complaint about a clone says more
    elif run_git(folder, "rev-parse", "--git-dir").returncode:
        raise KregmodError(f"{folder} is not in a git repository, so there is no revision '{name}' to compare with")
    raise KregmodError(f"git knows no commit '{name}'")


def renames_since(folder: Path, commit: str) -> dict[str, str]:
    """For each file that was renamed since a commit, the path that it had."""
    options = "-z", "--name-status", "--find-renames", "--diff-filter=R", "--relative"
    fields = git_fields(folder, "diff", *options, commit, "--")
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def merged_commits() -> dict[str, str]:
    """The name of each commit that a running `git merge` brings in, as its hooks and merge drivers see them."""
    return {key.removeprefix("GITHEAD_"): name for key, name in os.environ.items() if key.startswith("GITHEAD_")}


def bases_of(folder: Path, name: str) -> list[str]:
    """The commits that the next one is judged against: where it parts from the one with this name.

    Against HEAD, a merge has all its parents, and a first commit has none.
    """
    if name == "HEAD" and not is_known(folder, "HEAD"):
        return []
    commit = find_commit(folder, name)
    merging = folder / git_line(folder, "rev-parse", "--git-path", "MERGE_HEAD")
    parents = [find_commit(folder, "HEAD"), *(merging.read_text().split() if merging.is_file() else merged_commits())]
    if commit == parents[0]:
        return parents
    return [run_git(folder, "merge-base", commit, *parents).stdout.decode().strip() or commit]


class Blob(NamedTuple):
    path: str  # which decides git's filters, such as the one for line endings
    name: str


def blobs_in(folder: Path, command: str, *arguments: str, index: str | None = None) -> dict[str, Blob]:
    """The regular files that `ls-tree -r` or `ls-files --stage` lists, by their paths."""
    blobs = {}
    for row in git_fields(folder, command, "-z", *arguments, index=index):
        description, _, path = row.partition("\t")
        mode, name = description.replace(" blob ", " ").split()[:2]
        if mode in _FILE_MODES:
            blobs[path] = Blob(path, name)
    return blobs


def blobs_changed_since(folder: Path, commit: str) -> dict[str, Blob | None]:
    """What a commit has at each path that differs on disk; None where that is no regular file."""
    fields = git_fields(folder, "diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--relative", commit, "--")
    changed = {}
    for description, path in zip(fields[::2], fields[1::2], strict=True):
        mode, _, name = description.removeprefix(":").split()[:3]
        changed[path] = Blob(path, name) if mode in _FILE_MODES else None
    return changed


class BlobStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[Blob, bytes | None] = {}
        self._large: dict[Blob, bytes] = {}  # of the latest run of git alone

    def __contains__(self, blob: Blob) -> bool:
        return blob in self._kept or blob in self._large

    def get(self, blob: Blob) -> bytes:
        """One that was fetched."""
        data = self._large.get(blob) or self._kept[blob]
        if data is None:
            raise OSError(errno.ENOENT, "git tracks it, but the clone does not have its content")
        return data

    @cached_property
    def _prefix(self) -> str:
        return git_line(self._folder, "rev-parse", "--show-prefix")

    def fetch(self, blobs: Sequence[Blob]) -> None:
        """git reports the size of a file before its filters, so a name that it does not know parts the answers."""
        unknown = f"kregmod-{os.urandom(16).hex()}"
        request = ""
        for path, name in blobs:
            request += f"{name} {self._prefix}{path}".replace("\n", "?") + f"\n{unknown}\n"
        answers = git(self._folder, "cat-file", "--batch", "--filters", stdin=os.fsencode(request))
        self._large = {}
        for blob, answer in zip(blobs, answers.split(f"{unknown} missing\n".encode()), strict=False):
            head, _, data = answer[:-1].partition(b"\n")
            if head.endswith(b" missing"):
                self._kept[blob] = None
            elif len(data) > _LARGEST_KEPT:
                self._large[blob] = data
            else:
                self._kept[blob] = data
