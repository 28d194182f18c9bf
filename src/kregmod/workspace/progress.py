"""The line that shows, in a terminal, that a long command is at work and how far it is."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_INTERVAL = 0.5  # seconds; a quicker command shows nothing
_WIDTH = 60


class ProgressLine:
    """A thread rewrites it on standard error. That takes no lock, so the process may fork meanwhile."""

    def __init__(self) -> None:
        self.step = ""  # such as `planning 3/20`
        self.thread: threading.Thread | None = None
        self._stopped = threading.Event()

    @contextmanager
    def shown(self) -> Iterator[None]:
        if sys.stderr.isatty():
            self._stopped.clear()
            self.thread = threading.Thread(target=self._show, daemon=True)
            self.thread.start()
        try:
            yield
        finally:
            self.stop()

    def stop(self) -> None:
        """Erases the line. Call it before anything is printed."""
        self._stopped.set()
        if self.thread:
            self.thread.join()

    def _show(self) -> None:
        started, line = time.monotonic(), ""
        while not self._stopped.wait(_INTERVAL):
            line = f"kregmod: {time.monotonic() - started:.0f} s  {self.step}"
            _rewrite(line)
        if line:
            _rewrite("")


def _rewrite(line: str) -> None:
    os.write(sys.stderr.fileno(), f"\r{line:{_WIDTH}}\r".encode())


progress = ProgressLine()
