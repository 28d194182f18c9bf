"""Runs independent jobs on several cores."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from kregmod.messages import KregmodError
from kregmod.workspace.progress import progress

if TYPE_CHECKING:
    from concurrent.futures import Future

Result = TypeVar("Result")

_SMALLEST_SHARE = 150  # files
_jobs: list[Callable[[], Any]] = []  # of this process, if it is a worker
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

    While it waits for a result, this process takes jobs too. Put the longest first, so that all end together.
    """
    if others < 1:
        yield counted(activity, (job() for job in jobs), len(jobs))
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    wait_for_workers()
    pool = ProcessPoolExecutor(others, _process_context(), _become_a_worker, (jobs,))
    try:
        yield counted(activity, _results(jobs, [pool.submit(_run, number) for number in range(len(jobs))]), len(jobs))
    except BrokenExecutor:
        raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from None
    finally:
        _closing.append(threading.Thread(target=pool.shutdown, kwargs={"cancel_futures": True}))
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


def _results(jobs: Sequence[Callable[[], Result]], futures: list[Future[Result]]) -> Iterator[Result]:
    own: dict[int, Result] = {}
    untaken = (number for number, future in enumerate(futures) if future.cancel())
    for number, future in enumerate(futures):
        while not future.done() and (taken := next(untaken, None)) is not None:
            own[taken] = jobs[taken]()
        yield own[number] if number in own else future.result()


def _become_a_worker(jobs: Sequence[Callable[[], Any]]) -> None:
    _jobs[:] = jobs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """Or the worker of a killed run would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
    os._exit(1)


def _run(number: int) -> Any:
    return _jobs[number]()


def shares_of(paths: Sequence[str], most: int) -> list[Sequence[str]]:
    """There should be several for each process, so that none waits long for another."""
    number = max(min(len(paths) // _SMALLEST_SHARE, most), 1)
    return [paths[start::number] for start in range(number)]
