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
    from multiprocessing.synchronize import Lock

Result = TypeVar("Result")

_SMALLEST_SHARE = 150  # files
_MOST_BATCHES = 40  # each has a lock, which on macOS is an open file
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
    shared = _SharedJobs(activity, jobs, [context.Lock() for _ in jobs[:_MOST_BATCHES]])
    pool = ProcessPoolExecutor(others, context, _become_a_worker, (shared,))
    try:
        with _ctrl_c_held_back():
            workers = [pool.submit(_work) for _ in range(others)]
        yield shared.results(workers)
    except BrokenExecutor:
        raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from None
    finally:
        for claim in shared.claims:  # after an error, that stops the workers
            claim.acquire(block=False)
        _closing.append(threading.Thread(target=pool.shutdown))
        _closing[-1].start()


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """During a fork, Python would lose it in its hooks, and a worker would die of it before it can ignore it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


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
    """Each process claims its next batch itself. Handing out futures costs a twentieth of `kregmod diff`.

    A claim is never waited for and never given back, so a process that dies blocks no other.
    """

    activity: str
    jobs: Sequence[Callable[[], Any]]
    claims: list[Lock]  # one for each batch

    def work(self, first: int = 0) -> dict[int, Any]:
        """The results of the jobs that this process gets, by their numbers."""
        results: dict[int, Any] = {}
        for batch, claim in counted(self.activity, enumerate(self.claims), len(self.claims)):
            if batch >= first and claim.acquire(block=False):
                results |= {number: self.jobs[number]() for number in range(batch, len(self.jobs), _MOST_BATCHES)}
        return results

    def results(self, workers: list[Future[dict[int, Any]]]) -> Iterator[Any]:
        results = self.work(len(workers))  # they start on the longest
        for worker in workers:
            results |= worker.result()
        yield from map(results.pop, sorted(results))


def _work() -> dict[int, Any]:
    return _shared[0].work()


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
