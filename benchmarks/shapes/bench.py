"""The scratch tree of one case, and the tools that work on it: git, g++ and kregmod."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner, Result

from kregmod.cli import main as kregmod

Files = dict[str, str]

PROGRAM = "../program"
_CONFLICT = re.compile(r"^<{7} .*?\n(.*?)^={7}.*?^>{7} .*?\n", re.DOTALL | re.MULTILINE)


class Bench:
    """Works in the current folder."""

    def __init__(self, keep: Path | None) -> None:
        self.shape: list[str] = []  # what the generator chose, for the reader of a failure
        self._keep = keep
        self._command = self._build = ""

    def write(self, files: Files) -> None:
        for path, text in files.items():
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(text.encode())

    def snapshot(self) -> Files:
        paths = [path for path in Path().rglob("*") if ".git" not in path.parts and path.is_file()]
        return {path.as_posix(): path.read_bytes().decode() for path in paths}

    def commit(self, folder: str = ".") -> None:
        script = "git init -q --template= && git add -A && git -c user.name=a -c user.email=a@b.invalid commit -qm base"
        subprocess.run(script, shell=True, check=True, cwd=folder, capture_output=True)

    def output(self, flags: Sequence[str], sources: Sequence[str]) -> list[str] | None:
        """What the program prints, or None if it does not build or run. A conflict counts as its first side."""
        conflicted = {path: text for path, text in self.snapshot().items() if _CONFLICT.search(text)}
        self.write({path: _CONFLICT.sub(r"\1", text) for path, text in conflicted.items()})
        command = ["g++", "-std=c++20", "-w", "-pipe", *flags, "-xc++", *sources, "-o", PROGRAM]
        self._build = f"{shlex.join(command)} && {PROGRAM}"
        status = subprocess.run(command, capture_output=True, check=False).returncode
        self.write(conflicted)
        if status:
            return None
        run = subprocess.run([PROGRAM], capture_output=True, text=True, check=False)
        return None if run.returncode else run.stdout.splitlines()

    def kregmod(self, *words: str) -> Result:
        """A traceback counts as exit code 2. The tree is kept as the first command finds it."""
        if self._keep and not self._command:
            shutil.copytree("..", self._keep, ignore=shutil.ignore_patterns("program"))
            self._command = shlex.join(["kregmod", *words])
        result = CliRunner().invoke(kregmod, words)
        if not isinstance(result.exception, SystemExit | None):
            result.exit_code = 2
        return result

    def keep_script(self) -> None:
        if self._keep and self._command:
            lines = [f"# {'; '.join(self.shape)}", 'cd "$(dirname "$0")/tree"', self._build, self._command, self._build]
            (self._keep / "run.sh").write_text("\n".join(lines) + "\n")


@contextmanager
def fresh_bench(keep: Path | None) -> Iterator[Bench]:
    with TemporaryDirectory() as scratch:
        Path(scratch, "tree").mkdir()
        with chdir(Path(scratch, "tree")):
            bench = Bench(keep)
            yield bench
            bench.keep_script()
