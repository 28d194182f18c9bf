"""Measures `audit --base` on a clone of ONNX Runtime, whose files it changes and restores.

python benchmarks/hook.py TREE times three kinds of commit against a whole audit. With `--replay REVISION`, it
compares the findings of the last `--count` commits up to there with those of a whole audit.
"""

from __future__ import annotations

import argparse
import shlex
import statistics
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

from kregmod.audit import run, tables, type_policies
from kregmod.audit.focus import focus_of
from kregmod.audit.observation import grouped
from kregmod.kernels.index import Index
from kregmod.kernels.registry import Registry
from kregmod.workspace.git import git_line
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree
from speed import run_once

_KERNEL = "onnxruntime/core/providers/cpu/math/det.cc"
_TABLE = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
_ENTRY = b"BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 22, Det)>,"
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


def seconds(tree: Path, arguments: str) -> float:
    command = f"{shlex.quote(sys.executable)} -m kregmod audit {arguments} || test $? = 1"
    return statistics.median(run_once(command, tree).seconds for _ in range(5))


def time_commits(tree: Path) -> None:
    whole = seconds(tree, "")
    print(f"{'A whole audit':30} {whole:.2f} s")
    for name, (path, edit) in _COMMITS.items():
        before = (tree / path).read_bytes()
        assert edit(before) != before, name
        try:
            (tree / path).unlink() if edit(before) is None else (tree / path).write_bytes(edit(before))
            own = seconds(tree, "--base HEAD")
        finally:
            (tree / path).write_bytes(before)
        print(f"{name:30} {own:.2f} s, {own / whole:.2f}")


def replay(tree: Path, revision: str, count: int) -> None:
    """`tree` is a work tree that can read the commits, and is near them."""
    disk = Tree(tree.resolve(), Config())
    commits = git_line(tree, "rev-list", "--first-parent", "--reverse", f"-{count + 1}", revision).split()
    earlier = Registry(Index(disk.at(commits[0])))
    earlier.index.survey(1)
    counts: Counter[str] = Counter()
    for _, commit in pairwise(commits):
        now, base = disk.at(commit), earlier.tree
        whole = Registry(earlier.index.reusing(now))
        index = Index(now)
        focus = focus_of(index, base, 1)
        narrow = run.in_focus(index, [base], None, 1, focus) if focus and focus.operators else None
        kind = "none" if focus and not focus.operators else "some" if narrow else "all"
        counts[kind] += 1
        whole.index.definitions.all  # noqa: B018 - the next commit takes them over
        if kind != "all":
            of_files = [*tables.observe_tables(whole.index), *type_policies.bare_type_names(whole.index.includes)]
            _, unread, observations = run.since(whole, [earlier], None, of_files)
            expected, found = {*unread, *grouped(observations)}, {*narrow[1], *grouped(narrow[2])} if narrow else set()
            counts["differ"] += expected != found
            print(commit[:10], kind, len(expected), *(expected ^ found), flush=True)
        whole.index._other = None
        earlier = whole
    print(dict(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--replay", metavar="REVISION")
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    if options.replay:
        replay(options.tree, options.replay, options.count)
    else:
        time_commits(options.tree)


if __name__ == "__main__":
    main()
