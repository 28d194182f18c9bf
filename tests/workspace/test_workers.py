"""Workers end with their run."""

import multiprocessing
import os
import subprocess
import sys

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
