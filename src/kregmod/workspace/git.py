"""Runs git."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from kregmod.messages import KregmodError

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


class GitMissing(KregmodError):
    """There is no git on PATH."""


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs git in the clone around `folder`. The caller judges the exit code, unless git distrusts the clone."""
    environment = dict(os.environ)
    for name in _LOCATION_VARIABLES:
        environment.pop(name, None)
    environment.update(variables or {})
    command = ["git", *arguments]
    try:
        result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    except OSError as error:
        kind = KregmodError if shutil.which("git") else GitMissing
        raise kind(f"cannot run git: {error.strerror}") from None
    if result.returncode == _FATAL and b"safe.directory" in result.stderr:
        raise _failure(result)
    return result


def git(folder: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None) -> bytes:
    result = run_git(folder, *arguments, stdin=stdin, variables=variables)
    if result.returncode:
        raise _failure(result)
    return result.stdout


def _failure(result: subprocess.CompletedProcess[bytes]) -> KregmodError:
    return KregmodError(f"git {result.args[1]}: {result.stderr.decode(errors='replace').strip()}")


def git_line(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    return os.fsdecode(git(folder, *arguments, stdin=stdin)).removesuffix("\n")


def git_fields(
    folder: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> list[str]:
    """The output of a command that was given `-z`."""
    return os.fsdecode(git(folder, *arguments, stdin=stdin, variables=variables)).split("\0")[:-1]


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


def merge_base(folder: Path, commit: str) -> str:
    """Where HEAD parted from a commit; the commit itself if the clone does not show that."""
    return run_git(folder, "merge-base", "HEAD", commit).stdout.decode().strip() or commit
