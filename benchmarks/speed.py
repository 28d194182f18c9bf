"""Times kregmod against `grep | xargs ast-grep scan`, or, with --scaling, against itself on ten times the input.

The commands take turns, after one warm-up run each. They run on copies of the tree: a git clone, a migrated clone,
and an unpacked archive, which has no `.git`.
Needs a POSIX system, and `pip install '.[bench]'` for ast-grep.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from shapes import KERNEL_H, class_name, kernel_definition
from synthetic import Shape, write_tree

_BIN = Path(sys.executable).parent
_RULES = Path(__file__).with_name("ast_grep_rules.yml").resolve()
_KREGMOD = shlex.quote(str(_BIN / "kregmod"))
_PIPELINE = (
    "grep -rlF --exclude-dir=.git BuildKernelCreateInfoFn . | "
    f"xargs {shlex.quote(str(_BIN / 'ast-grep'))} scan --json=stream --rule {shlex.quote(str(_RULES))}"
)


class Measure(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process


def run_once(command: str, folder: Path) -> Measure:
    # An installed package has its bytecode; an editable one gets it from the warm-up run.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, shell=True, cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"`{command}` exited with {process.returncode}")
    return Measure(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def medians(commands: list[tuple[str, Path]], runs: int) -> list[Measure]:
    for command, folder in commands:
        run_once(command, folder)
    samples: list[list[Measure]] = [[] for _ in commands]
    for _ in range(runs):
        for (command, folder), own in zip(commands, samples, strict=True):
            own.append(run_once(command, folder))
    return [_summary(own) for own in samples]


def _summary(samples: list[Measure]) -> Measure:
    seconds = statistics.median(sample.seconds for sample in samples)
    return Measure(seconds, max(sample.megabytes for sample in samples))


def compare(tree: Path, scratch: Path, runs: int) -> None:
    archive = shutil.copytree(tree, scratch / "archive", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    clone = shutil.copytree(archive, scratch / "clone", symlinks=True)
    run_once("git init -q && git -c core.looseCompression=0 add -A", clone)
    migrated = shutil.copytree(clone, scratch / "migrated", symlinks=True)
    run_once(f"{_KREGMOD} apply", migrated)
    os.sync()
    print(f"{'':36}{'median':>9}{'ratio':>7}{'peak':>9}")
    in_git = {
        "grep | ast-grep": (_PIPELINE, clone),
        "diff": (f"{_KREGMOD} diff", clone),
        "check, migrated": (f"{_KREGMOD} check", migrated),
        "audit": (f"{_KREGMOD} audit", clone),
    }
    _print_ratios("in git", in_git, runs)
    _print_ratios("archive", {"grep | ast-grep": (_PIPELINE, archive), "diff": (f"{_KREGMOD} diff", archive)}, runs)


def _print_ratios(place: str, commands: dict[str, tuple[str, Path]], runs: int) -> None:
    """The first command is the baseline."""
    results = medians(list(commands.values()), runs)
    for name, (seconds, megabytes) in zip(commands, results, strict=True):
        print(f"{place:10}{name:26}{seconds:7.3f} s{seconds / results[0].seconds:7.2f}{megabytes:6.0f} MB")


def scaling(scratch: Path, runs: int) -> None:
    pairs = {
        "entries": (Shape(1, 1, 4000, 0, 0), Shape(1, 1, 40000, 0, 0)),
        "tables": (Shape(1, 200, 10, 0, 0), Shape(1, 2000, 10, 0, 0)),
        "files": (Shape(23, 1, 175, 2000, 0), Shape(230, 1, 175, 20000, 0)),
    }
    for name, shapes in pairs.items():
        folders = [scratch / f"{name}{index}" for index in range(2)]
        for folder, shape in zip(folders, shapes, strict=True):
            write_tree(folder, shape)
        small, large = medians([(f"{_KREGMOD} diff", folder) for folder in folders], runs)
        slower = large.seconds / small.seconds
        print(
            f"ten times the {name:8}{small.seconds:6.2f} s -> {large.seconds:5.2f} s ({slower:4.1f}x)"
            f"{small.megabytes:5.0f} MB -> {large.megabytes:3.0f} MB ({large.megabytes / small.megabytes:.1f}x)"
        )


def sync_scaling(scratch: Path, runs: int) -> None:
    """Each file defines 40 kernels, and a tenth of them are renamed."""
    folders = [scratch / "sync25", scratch / "sync200"]
    for folder, files in zip(folders, (25, 200), strict=True):
        folder.mkdir()
        (folder / "kernel.h").write_text(KERNEL_H)
        operators = [[f"Op{file}x{number}" for number in range(40)] for file in range(files)]
        entries = [f"    BuildKernelCreateInfo<class {class_name(name)}>,\n" for names in operators for name in names]
        table = f"constexpr BuildKernelCreateInfoFn table[] = {{\n{''.join(entries)}}};\n"
        (folder / "provider.cc").write_text(f'#include "kernel.h"\nnamespace ort {{\n{table}}}\n')
        for renamed in (0, 4):
            for file, names in enumerate(operators):
                names = [*(f"New{name}" for name in names[:renamed]), *names[renamed:]]
                definitions = "".join(map(kernel_definition, names))
                (folder / f"ops{file}.cc").write_text(f'#include "kernel.h"\nnamespace ort {{\n{definitions}}}\n')
            if not renamed:
                run_once(
                    "git init -q && git add -A && git -c user.name=a -c user.email=a@b.invalid commit -qm a", folder
                )
    small, large = medians([(f"{_KREGMOD} sync --diff", folder) for folder in folders], runs)
    slower = large.seconds / small.seconds
    print(f"sync, eight times the files{small.seconds:6.2f} s -> {large.seconds:5.2f} s ({slower:4.1f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", type=Path, help="an old-style tree; by default, a generated one")
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if options.scaling:
            scaling(scratch, options.runs)
            sync_scaling(scratch, options.runs)
            return
        if options.tree is None:
            write_tree(scratch / "tree", Shape())
        compare(options.tree or scratch / "tree", scratch, options.runs)


if __name__ == "__main__":
    main()
