"""apply under faults: nothing is half written or lost, and a second run finishes the job."""

import errno
import os
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import kregmod as api
from support import (
    CPU,
    WINDOWS,
    copy_example,
    edit,
    kregmod,
    kregmod_process,
    posix_only,
    provider,
    report,
    run,
    snapshot,
    write,
)

# Runs the real program, with a fault before the Nth replacement of a file.
FAULTY = """
import os, signal, sys
from kregmod.cli import run
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored
real, left, number = os.replace, int(sys.argv.pop(1)), int(sys.argv.pop(1))
def replace(*arguments):
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), number)
    real(*arguments)
os.replace = replace
run()
"""
# Gives up root's right to ignore permissions, once everything is imported.
UNPRIVILEGED = """
import os, sys
import concurrent.futures.process, difflib, kregmod, kregmod.cli.migrate, kregmod.report.machine
from kregmod.cli import run
kregmod.plan(sys.argv.pop(1))
if os.geteuid() == 0:
    os.setuid(65534)
run()
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    tree = copy_example(tmp_path_factory.mktemp("finished") / "tree")
    kregmod(tree, "apply")
    return snapshot(tree)


@posix_only
@pytest.mark.parametrize("written", range(10))
def test_killed_between_files(example, finished, tmp_path, written):
    before = snapshot(example)
    reduce = (sys.executable, "-B", "tools/ci_build/reduce_op_kernels.py", tmp_path / "reduced", "Abs")
    disabled = run(*reduce, cwd=example).stdout
    run(sys.executable, "-c", FAULTY, written, int(signal.SIGKILL), "apply", cwd=example, status=-signal.SIGKILL)
    state = {path: data for path, data in snapshot(example).items() if not path.endswith(".kregmod-tmp")}
    assert all(data in (before.get(path), finished[path]) for path, data in state.items())
    changed = [path for path, data in state.items() if data != before.get(path)]
    assert len(changed) == written
    assert run(*reduce, cwd=example).stdout == disabled
    if sources := [path for path in changed if path.endswith((".cc", ".cpp"))]:
        run("c++", "-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime", "-fsyntax-only", sources[-1], cwd=example)
    kregmod(example, "apply")
    assert snapshot(example) == finished


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted(example, finished, number):
    result = run(sys.executable, "-c", FAULTY, 3, int(number), "apply", cwd=example, status=130)
    assert "interrupted" in result.stderr
    assert snapshot(example).keys() == finished.keys()
    kregmod(example, "apply")
    assert snapshot(example) == finished


def test_disk_full(example, monkeypatch):
    before, plan, calls = snapshot(example), api.plan(example), iter(range(100))

    def fsync(_):
        if next(calls) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(api.KregmodError, match=r"No space left on device\. Nothing changed"):
        api.apply(plan)
    assert snapshot(example) == before


@posix_only
def test_write_that_the_system_cuts_short(example, finished, monkeypatch):
    import resource

    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # its data file would pass the limit too
    before = snapshot(example)
    result = kregmod_process(
        example, "apply", status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1900, 1900))
    )
    assert "File too large" in result.stderr
    assert snapshot(example) == before
    kregmod_process(example, "apply")
    assert snapshot(example) == finished


@pytest.fixture
def unprivileged(tmp_path_factory):
    """A tree that anyone may write, and a way to run kregmod on it without privileges."""
    with tempfile.TemporaryDirectory() as name:
        tree = write(Path(name), {"a/one.cc": provider("Abs"), "b/two.cc": provider("Neg")})
        warm = write(tmp_path_factory.mktemp("warm"), {"one.cc": provider("Abs")})
        for path in (tree, *tree.rglob("*")):
            path.chmod(0o777)
        yield (
            tree,
            lambda status: run(
                sys.executable,
                "-c",
                UNPRIVILEGED,
                warm,
                "apply",
                "-j1",
                "--only",
                "hoist-tables",
                cwd=tree,
                status=status,
            ),
        )


@posix_only
def test_read_only_folder(unprivileged):
    tree, apply = unprivileged
    before = snapshot(tree)
    (tree / "b").chmod(0o555)
    assert "two.cc: Permission denied. Nothing changed" in apply(2).stderr
    assert snapshot(tree) == before
    (tree / "b").chmod(0o777)
    assert "2 files changed" in apply(0).stdout


@posix_only
def test_unreadable_file(unprivileged):
    tree, apply = unprivileged
    (tree / "a/one.cc").chmod(0o000)
    printed = apply(2).stdout
    assert "a/one.cc:1:1: error[unreadable]: Permission denied" in printed
    assert "1 file changed" in printed


@posix_only
@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        (
            "count.py",
            1,
            "closed/count.py may read this file as text, and cannot be patched (line 1: Permission denied)",
        ),
        ("more.cc", 2, "closed/more.cc:1:1: error[unreadable]: Permission denied"),
    ],
)
def test_file_in_a_closed_folder_is_unknown(unprivileged, name, status, cause):
    tree, apply = unprivileged
    write(tree, {f"closed/{name}": "\n"})
    (tree / "closed").chmod(0o444)  # its files can be listed, but not opened
    printed = apply(status).stdout
    (tree / "closed").chmod(0o777)
    assert cause in printed


def test_runs_at_once(example, finished):
    command = [sys.executable, "-m", "kregmod", "apply"]
    processes = [subprocess.Popen(command, cwd=example, stdout=subprocess.DEVNULL) for _ in range(4)]
    statuses = [process.wait() for process in processes]
    if WINDOWS:  # it cannot replace a file that another run is reading, so that run says to try again
        assert set(statuses) <= {0, 2}
        kregmod(example, "apply")
    else:
        assert statuses == [0] * 4
    assert snapshot(example) == finished


def test_header_that_the_listing_lacks(example, finished):
    """As when another run writes it just after this one has listed the tree."""
    header = "onnxruntime/core/framework/kernel_registration_validation.h"
    (example / header).write_bytes(finished[header])
    (example / ".gitignore").write_text(header)
    kregmod(example, "apply")
    (example / ".gitignore").unlink()
    assert snapshot(example) == finished


def test_plan_that_another_run_carried_out(example, finished):
    first, second = api.plan(example), api.plan(example)
    api.apply(first)
    api.apply(second)
    assert snapshot(example) == finished


def test_file_that_changed_since_it_was_read(example):
    plan = api.plan(example)
    edit(example / CPU, "The plain shape", "Mine")
    before = snapshot(example)
    with pytest.raises(api.KregmodError, match="changed since kregmod read it"):
        api.apply(plan)
    assert snapshot(example) == before


@posix_only
def test_mode_and_links(tmp_path):
    file = write(tmp_path, {"real/provider.cc": provider("Abs")}) / "real/provider.cc"
    file.chmod(0o751)
    (tmp_path / "link.cc").symlink_to("real/provider.cc")
    (tmp_path / "dangling.cc").symlink_to("nothing")
    (tmp_path / "loop").symlink_to(".")
    result = report(tmp_path, "apply", ".", "link.cc", "real", "real/../real/provider.cc")
    assert result["totals"]["tables_moved"] == 1
    assert (tmp_path / "link.cc").is_symlink()
    assert stat.S_IMODE(file.stat().st_mode) == 0o751
    assert b"constexpr" in file.read_bytes()


@posix_only
def test_link_out_of_the_tree(tmp_path):
    write(tmp_path, {"outside.cc": provider("Abs"), "tree/kregmod.toml": ""})
    (tmp_path / "tree/link.cc").symlink_to("../outside.cc")
    assert "link.cc:1:1: error[unreadable]: this is a link" in kregmod(tmp_path / "tree", "apply", status=2).stdout
    assert (tmp_path / "outside.cc").read_text() == provider("Abs")


@posix_only
def test_group_is_kept_where_the_owner_cannot_be(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as another member of a group")
    file = write(tmp_path, {"provider.cc": provider("Abs")}) / "provider.cc"
    os.chown(file, 4321, 5000)
    as_a_member = ("setpriv", "--bounding-set=-chown", "--inh-caps=-chown", "--groups", "5000")
    run(*as_a_member, sys.executable, "-m", "kregmod", "apply", cwd=tmp_path)
    assert (file.stat().st_uid, file.stat().st_gid) == (0, 5000)
