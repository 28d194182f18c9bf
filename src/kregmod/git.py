"""Runs git."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from kregmod.errors import KregmodError


def run_git(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, check=False)
    except OSError as error:
        raise KregmodError(f"cannot run git: {error.strerror}") from None


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    result = run_git(folder, *arguments, stdin=stdin)
    if result.returncode:
        raise KregmodError(f"git {arguments[0]}: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout


def git_line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(git(folder, *arguments)).removesuffix("\n")


def git_fields(folder: Path, *arguments: str, stdin: bytes = b"") -> list[str]:
    """The output of a command that was given `-z`."""
    return os.fsdecode(git(folder, *arguments, stdin=stdin)).split("\0")[:-1]


def work_tree(folder: Path) -> Path | None:
    """The top of the git work tree around `folder`."""
    return next((outer for outer in (folder, *folder.parents) if (outer / ".git").exists()), None)
