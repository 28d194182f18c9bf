"""The replay of history tells a right answer from a wrong one."""

import sys

from kernel_trees import source
from support import PROJECT, commit, run, write
from syncing import TABLE, define, local, repository


def test_replay(tmp_path):
    repository(tmp_path, "Abs 6", local("Abs 6"))
    for kernels, listed in (("Abs 6-12; Abs 13", "Abs 6-12; Abs 13"), ("Abs 6-12; Sin 7", "Abs 6-12")):
        commit(write(define(tmp_path, kernels), {TABLE: source(local(listed))}), kernels)
    printed = run(sys.executable, PROJECT / "benchmarks/sync_replay.py", tmp_path, "--since", "2000-01-01").stdout
    for style in ("old style", "migrated"):
        assert f"1  exact, {style}: as the author\n" in printed
        assert f"1  other, {style}: the author's change and more\n" in printed
