"""Measures `audit --base` on a clone of ONNX Runtime, whose files it changes and restores.

python benchmarks/hook.py TREE times some kinds of commit against a whole audit. With `--replay REVISION`, it compares
the findings of the last `--count` commits up to there with those of a whole audit; with `--mistakes`, those of as many
random edits.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from kregmod.audit import run, tables, type_policies
from kregmod.audit.focus import focus_of
from kregmod.audit.observation import grouped
from kregmod.kernels.index import Index
from kregmod.kernels.registry import Registry, read_registry
from kregmod.kernels.version_lists import LIST_WORDS
from kregmod.messages import Finding
from kregmod.workspace.git import git_line
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree
from speed import run_once

_RUNS = 7
_KERNEL = "onnxruntime/core/providers/cpu/math/det.cc"
_TABLE = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
_ENTRY = b"BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 22, Det)>,"
_TELLING = re.compile(rb"(?m)^[A-Z_]{6,}\(|^ +\d+,|KERNEL|TypeConstraint|\{\d+(?:, \d+)*\}")
_COMMITS = {
    "No C++": ("README.md", lambda data: data + b"More.\n"),
    "A function's body": (
        _KERNEL,
        lambda data: data.replace(b"return Status::OK();", b"Log();\n  return Status::OK();"),
    ),
    "One kernel's range": (_KERNEL, lambda data: data.replace(b"21,", b"20,")),
    "A kernel's file, deleted": (_KERNEL, lambda data: None),
    "An entry in the CPU's table": (_TABLE, lambda data: data.replace(_ENTRY, b"")),
}


def seconds(tree: Path, arguments: str) -> tuple[float, float]:
    """On the clock, and of the processor."""
    command = f"{shlex.quote(sys.executable)} -m kregmod audit {arguments} || test $? = 1"
    before = sum(os.times()[2:4])
    clock = statistics.median(run_once(command, tree).seconds for _ in range(_RUNS))
    return clock, (sum(os.times()[2:4]) - before) / _RUNS


def time_commits(tree: Path) -> None:
    whole, whole_work = seconds(tree, "")
    print(f"{'A whole audit':30} {whole:.2f} s, and {whole_work:.2f} s of processor time")
    for name, (path, edit) in _COMMITS.items():
        before = (tree / path).read_bytes()
        assert edit(before) != before, name
        try:
            (tree / path).unlink() if edit(before) is None else (tree / path).write_bytes(edit(before))
            own, work = seconds(tree, "--base HEAD")
        finally:
            (tree / path).write_bytes(before)
        print(f"{name:30} {own:.2f} s, {own / whole:.2f}, and {work / whole_work:.2f} of the processor time")


def compare(earlier: Registry, now: Tree) -> tuple[str, set[Finding], set[Finding], Registry]:
    """How much of the change is audited, what a whole audit finds, and what only one of the two does."""
    base, whole, index = earlier.tree, Registry(earlier.index.reusing(now)), Index(now)
    focus = focus_of(index, base, 1)
    narrow = run.in_focus(index, [base], None, 1, focus) if focus and focus.operators else None
    if not narrow and (focus is None or focus.operators):
        return "all", set(), set(), whole
    of_files = [*tables.observe_tables(whole.index), *type_policies.bare_type_names(whole.index.includes)]
    _, unread, observations = run.since(whole, [earlier], None, of_files)
    expected, found = {*unread, *grouped(observations)}, {*narrow[1], *grouped(narrow[2])} if narrow else set()
    return "some" if narrow else "none", expected, expected ^ found, whole


def replay(tree: Path, revision: str, count: int) -> None:
    """`tree` is a work tree that can read the commits, and is near them."""
    disk = Tree(tree.resolve(), Config())
    first, *commits = git_line(tree, "rev-list", "--first-parent", "--reverse", f"-{count + 1}", revision).split()
    earlier = read_registry(disk.at(first), 1)
    counts: Counter[str] = Counter()
    for commit in commits:
        kind, expected, differing, earlier = compare(earlier, disk.at(commit))
        counts.update({kind: 1, "with findings": bool(expected), "differ": bool(differing)})
        print(commit[:10], kind, len(expected), *differing, flush=True)
        earlier.index.definitions.all  # noqa: B018 - the next commit takes them over
        earlier.index._other = None
    print(dict(counts))


def mistake(random: Random, data: bytes) -> bytes | None:
    """An edit of a line that has a macro call, a type or a list of versions; None deletes the file."""
    lines = data.splitlines(keepends=True)
    number = random.choice([number for number, line in enumerate(lines) if _TELLING.search(line)])
    line = lines[number]
    lines[number] = random.choice(
        [
            b"",
            line * 2,
            b"// " + line,
            b"#ifdef USE_MORE\n%b#endif\n" % line,
            re.sub(rb"\b\d+\b", lambda found: b"%d" % max(int(found[0]) + random.choice((-1, 1)), 1), line, count=1),
            re.sub(rb"\b(?:float|double|MLFloat16)\b", b"int8_t", line),
            re.sub(rb'"T"', b'"U"', line),
        ]
    )
    return b"".join(lines) if random.randrange(12) else None


def seeded_mistakes(tree: Path, count: int) -> Iterator[tuple[str, str, set[Finding], set[Finding]]]:
    disk = Tree(tree.resolve(), Config())
    earlier = read_registry(disk, 1)
    kinds = [{item.path for item in items} for items in (earlier.written, earlier.registrations)]
    kinds.append(set(disk.sources_with(LIST_WORDS)))
    paths = [[path for path in sorted(kind) if _TELLING.search(disk.read(path))] for kind in kinds]
    for seed in range(count):
        random = Random(seed)
        path = random.choice(random.choice([kind for kind in (paths[0], *paths) if kind]))
        yield path, *compare(earlier, disk.with_texts({path: mistake(random, disk.read(path))}))[:3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--replay", metavar="REVISION")
    parser.add_argument("--mistakes", action="store_true")
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    if options.replay:
        replay(options.tree, options.replay, options.count)
    elif options.mistakes:
        counts: Counter[str] = Counter()
        for path, kind, expected, differing in seeded_mistakes(options.tree, options.count):
            counts.update({kind: 1, "with findings": bool(expected), "differ": bool(differing)})
            print(path, kind, len(expected), *differing, flush=True)
        print(dict(counts))
    else:
        time_commits(options.tree)


if __name__ == "__main__":
    main()
