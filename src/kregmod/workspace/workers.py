"""Runs independent jobs on several cores."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from kregmod.messages import KregmodError
from kregmod.workspace.progress import progress

if TYPE_CHECKING:
    from concurrent.futures import Future
    from multiprocessing.queues import SimpleQueue

Result = TypeVar("Result")

_SMALLEST_SHARE = 150  # files
_shared: list[_SharedJobs] = []  # of this process, if it is a worker
_closing: list[threading.Thread] = []


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def loading_meanwhile(module: str) -> Iterator[None]:
    """Imports a module that will soon be needed, during a block that waits for git."""
    thread = threading.Thread(target=import_module, args=[module])
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _process_context() -> Any:
    """Forking spares each worker from loading kregmod again. Since Python 3.14 it must be asked for."""
    from multiprocessing import get_context

    is_safe = sys.platform == "linux" and set(threading.enumerate()) <= {threading.current_thread(), progress.thread}
    return get_context("fork" if is_safe else None)


@contextmanager
def working(activity: str, jobs: Sequence[Callable[[], Result]], others: int) -> Iterator[Iterator[Result]]:
    """Gives the results in order. Up to `others` processes start on the jobs at once, and each gets all their data.

    This process joins them when it asks for the results. Put the longest first, so that all end together.
    """
    if others < 1:
        yield counted(activity, (job() for job in jobs), len(jobs))
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    wait_for_workers()
    context = _process_context()
    shared = _SharedJobs(activity, jobs, context.SimpleQueue())
    shared.counter.put(others)
    pool = ProcessPoolExecutor(others, context, _become_a_worker, (shared,))
    try:
        yield shared.results([pool.submit(_work, first) for first in range(others)])
    except BrokenExecutor:
        raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from None
    finally:
        shared.counter.put(len(jobs))  # after an error, that stops the workers
        _closing.append(threading.Thread(target=pool.shutdown))
        _closing[-1].start()


def wait_for_workers() -> None:
    """Those of a finished block end while this process goes on."""
    while _closing:
        _closing.pop().join()


def counted(activity: str, results: Iterable[Result], total: int) -> Iterator[Result]:
    """Shows on the progress line how many have come."""
    for done, result in enumerate(results, 1):
        progress.step = f"{activity} {done}/{total}" if done < total else ""
        yield result


class _SharedJobs(NamedTuple):
    """Each process takes its next job itself. Handing them out as futures costs a twentieth of `kregmod diff`."""

    activity: str
    jobs: Sequence[Callable[[], Any]]
    counter: SimpleQueue[int]  # holds the number of the next job

    def take(self) -> int:
        number = self.counter.get()
        self.counter.put(number + 1)
        return number

    def work(self, number: int) -> dict[int, Any]:
        """The results of this job and of those that the process gets after it, by their numbers."""
        results = {}
        while number < len(self.jobs):
            progress.step = f"{self.activity} {number}/{len(self.jobs)}"
            results[number] = self.jobs[number]()
            number = self.take()
        progress.step = ""
        return results

    def results(self, workers: list[Future[dict[int, Any]]]) -> Iterator[Any]:
        results = self.work(self.take())
        for worker in workers:
            results |= worker.result()
        yield from map(results.pop, sorted(results))


def _work(first: int) -> dict[int, Any]:
    return _shared[-1].work(first)


def _become_a_worker(shared: _SharedJobs) -> None:
    _shared.append(shared)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """Or the worker of a killed run would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
    os._exit(1)


def shares_of(paths: Sequence[str], most: int) -> list[Sequence[str]]:
    """There should be several for each process, so that none waits long for another."""
    number = max(min(len(paths) // _SMALLEST_SHARE, most), 1)
    return [paths[start::number] for start in range(number)]
