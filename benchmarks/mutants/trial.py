"""Runs mutants past the compiler and past `verify`."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

import kregmod
from kregmod.verify.run import verify_tree
from kregmod.workspace.tree import open_tree
from mutants import subjects
from mutants.mutations import OF_POLICIES, OF_TABLES, mutate

_MUTANTS_PER_SUBJECT = 25
_SHARE_OF_POLICIES = 8  # one subject in so many
_CONFIGURATIONS: list[tuple[str, ...]] = [*product(("-UA", "-DA"), ("-UB", "-DB")), ("-DA=0", "-DB=0")]


class Trial(NamedTuple):
    kind: str
    is_wrong: bool  # it does not build, or prints something else, in some configuration
    status: str
    reasons: list[str]
    files: dict[str, str]

    @property
    def mistake(self) -> str | None:
        if self.is_wrong:
            return "false proof" if self.status in ("proved", "unchanged") else None
        return {"unknown": "false unknown", "differs": "false differs"}.get(self.status)


class Subject:
    """A committed old-style program, and its migration."""

    def __init__(self, random: Random, folder: Path, *, is_policy: bool) -> None:
        self._folder = folder / "tree"
        self._folder.mkdir(parents=True)
        self._is_policy = is_policy
        self._files: dict[str, str] = {}
        self._outputs: dict[tuple[str, ...], bytes | None] = {}  # of the present files, by the flags that matter
        self._write(subjects.policy(random) if is_policy else subjects.provider(random))
        (folder / "main.cc").write_text(subjects.POLICY_MAIN if is_policy else subjects.provider_main())
        self._run("g++", "-std=c++17", "-I.", "-c", "../main.cc", "-o", "../main.o")
        self._run("git", "init", "-q")
        self._run("git", "add", "-A")
        self._run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "old style")
        self._expected = {flags: self._output(flags) for flags in _CONFIGURATIONS}
        if None in self._expected.values():
            raise RuntimeError(f"the subject in {folder} does not build")
        kregmod.apply(kregmod.plan(self._folder))
        self.migrated = {path.name: path.read_text() for path in self._folder.iterdir() if path.is_file()}

    def _run(self, *command: str) -> None:
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)

    def _write(self, files: dict[str, str]) -> None:
        self._files = files
        self._outputs = {}
        for name, text in files.items():
            (self._folder / name).write_text(text)

    def _output(self, flags: tuple[str, ...]) -> bytes | None:
        """None if it does not build, or crashes. A flag for a macro that no file names changes nothing."""
        named = re.findall(r"\b[AB]\b", "".join(self._files.values()))
        flags = tuple(flag for flag in flags if flag[2] in named)
        if flags not in self._outputs:
            self._outputs[flags] = self._built_and_run(flags)
        return self._outputs[flags]

    def _built_and_run(self, flags: tuple[str, ...]) -> bytes | None:
        driver = "g++" if self._is_policy else "gcc"  # a provider needs no C++ library, which is slow to link
        try:
            self._run(driver, "-std=c++17", "-w", "-pipe", *flags, "subject.cc", "../main.o", "-o", "../program")
            return subprocess.run([self._folder.parent / "program"], check=True, capture_output=True).stdout
        except subprocess.CalledProcessError:
            return None

    def _is_wrong(self) -> bool:
        return any(self._output(flags) != expected for flags, expected in self._expected.items())

    def try_out(self, kind: str, files: dict[str, str]) -> Trial:
        self._write(files)
        verdict = verify_tree(open_tree([self._folder]), "HEAD", "g++ -std=c++17", None, 1)
        reasons = [reason for result in verdict.files for reason in result.reasons]
        return Trial(kind, self._is_wrong(), verdict.status, reasons, files)


def trials(seed: int, folder: Path, per_subject: int = _MUTANTS_PER_SUBJECT) -> Iterator[Trial]:
    """Without end. Each subject's correct migration comes first, with the kind "none"."""
    number = seed
    while True:
        random = Random(number)
        is_policy = number % _SHARE_OF_POLICIES == 1
        subject = Subject(random, folder / str(number), is_policy=is_policy)
        yield subject.try_out("none", subject.migrated)
        seen: list[dict[str, str]] = []
        while len(seen) < per_subject:
            mutation = random.choice(OF_POLICIES if is_policy else OF_TABLES)
            files = mutate(random, subject.migrated, mutation)
            if files and files not in seen:
                seen.append(files)
                yield subject.try_out(mutation.kind, files)
        number += 1
