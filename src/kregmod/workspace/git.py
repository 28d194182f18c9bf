"""Runs git."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from kregmod.messages.errors import KregmodError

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


def run_git(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Runs git in the clone around `folder`. The caller judges the exit code, unless git distrusts the clone."""
    environment = dict(os.environ)
    for name in _LOCATION_VARIABLES:
        environment.pop(name, None)
    command = ["git", *arguments]
    try:
        result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    except OSError as error:
        kind = KregmodError if shutil.which("git") else GitMissing
        raise kind(f"cannot run git: {error.strerror}") from None
    if result.returncode == _FATAL and b"safe.directory" in result.stderr:
        raise _failure(result)
    return result


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    result = run_git(folder, *arguments, stdin=stdin)
    if result.returncode:
        raise _failure(result)
    return result.stdout


def _failure(result: subprocess.CompletedProcess[bytes]) -> KregmodError:
    return KregmodError(f"git {result.args[1]}: {result.stderr.decode(errors='replace').strip()}")


def git_line(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    return os.fsdecode(git(folder, *arguments, stdin=stdin)).removesuffix("\n")


def git_fields(folder: Path, *arguments: str, stdin: bytes = b"") -> list[str]:
    """The output of a command that was given `-z`."""
    return os.fsdecode(git(folder, *arguments, stdin=stdin)).split("\0")[:-1]


def work_tree(folder: Path) -> Path | None:
    """The top of the git work tree around `folder`."""
    for outer in (folder, *folder.parents):
        if (outer / ".git").exists():
            return outer
    return None
