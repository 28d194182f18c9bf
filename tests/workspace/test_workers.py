"""The guarantee for which the pool of workers is hand-made."""

import subprocess
import sys

from support import write

PARENT = """
import os
from kregmod.workspace.workers import Workers
def own_number(*_):
    return os.getpid()
if __name__ == "__main__":
    print(Workers(None, 1).submit(own_number, None)(), flush=True)
    os._exit(9)  # as abrupt as being killed
"""


def test_worker_ends_when_its_parent_is_killed(tmp_path):
    write(tmp_path, {"parent.py": PARENT})
    # The pipe reaches its end only once the worker has gone too.
    result = subprocess.run([sys.executable, "parent.py"], cwd=tmp_path, stdout=subprocess.PIPE, timeout=120)
    assert (result.returncode, int(result.stdout) > 0) == (9, True)
