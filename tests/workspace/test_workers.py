"""Workers share the jobs, and end with their run."""

import multiprocessing
import os
import subprocess
import sys
import time
from functools import partial

import pytest

from kregmod.messages import KregmodError
from kregmod.workspace.workers import wait_for_workers, working
from support import write

PARENT = """
import os, time
from kregmod.workspace.workers import working
def own_number():
    print(os.getpid(), flush=True)
    open("started", "w").close()
if __name__ == "__main__":
  with working("testing", [own_number], 1):
    while not os.path.exists("started"):
        time.sleep(0.01)
    os._exit(9)  # as abrupt as being killed
"""


def test_worker_ends_when_its_parent_is_killed(tmp_path):
    write(tmp_path, {"parent.py": PARENT})
    # The pipe reaches its end only once the worker has gone too.
    result = subprocess.run([sys.executable, "parent.py"], cwd=tmp_path, stdout=subprocess.PIPE, timeout=120)
    assert (result.returncode, int(result.stdout) > 0) == (9, True)


def test_workers_have_ended_after_the_wait():
    for _ in range(2):
        with working("testing", [os.getpid] * 3, 1) as results:
            assert len(list(results)) == 3
    wait_for_workers()
    assert multiprocessing.active_children() == []


def claim(folder, number):
    (folder / str(number)).touch(exist_ok=False)
    return number


@pytest.mark.parametrize(("count", "others"), [(0, 1), (1, 2), (300, 2)])
def test_each_job_runs_once_and_the_results_are_in_order(tmp_path, count, others):
    with working("testing", [partial(claim, tmp_path, number) for number in range(count)], others) as results:
        assert list(results) == list(range(count))


def wait_for(file):
    while not file.exists():
        time.sleep(0.01)


def test_an_error_stops_the_workers(tmp_path):
    """Each job is a batch of its own, since a worker finishes the batch that it has claimed."""
    jobs = [partial(wait_for, tmp_path / "failed"), *(partial(claim, tmp_path, number) for number in range(30))]
    with pytest.raises(KeyboardInterrupt), working("testing", jobs, 1):
        raise KeyboardInterrupt
    (tmp_path / "failed").touch()
    wait_for_workers()
    assert {file.name for file in tmp_path.iterdir()} == {"failed"}


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ValueError, match="one"), working("testing", [partial(int, "one"), int], 1) as results:
        list(results)


def test_a_worker_that_dies_is_reported():
    with pytest.raises(KregmodError, match="died"), working("testing", [partial(os._exit, 9), int], 1) as results:
        list(results)


INTERRUPTED = """
import os, signal
from kregmod.workspace.workers import working
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
try:
    with working("testing", [int] * 3, 1) as results:
        list(results)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")
def test_ctrl_c_during_a_fork_is_not_lost():
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + INTERRUPTED
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == ("interrupted\n", "")
