"""Runs independent jobs on several cores, and gives their results in the order of asking."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from kregmod.errors import KregmodError

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

Context = TypeVar("Context")
Argument = TypeVar("Argument")
Result = TypeVar("Result")

_context: Any = None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(context: object) -> None:
    global _context
    _context = context
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _call(function: Callable[[Any, Argument], Result], argument: Argument) -> Result:
    return function(_context, argument)


class Workers(Generic[Context]):
    """Each process receives `context` once. With one job, everything runs in this process."""

    def __init__(self, context: Context, jobs: int) -> None:
        self._context = context
        self._pool: ProcessPoolExecutor | None = None
        if jobs > 1:
            from concurrent import futures

            self._pool = futures.ProcessPoolExecutor(jobs, initializer=_start, initargs=(context,))

    def submit(self, function: Callable[[Context, Argument], Result], argument: Argument) -> Callable[[], Result]:
        """Starts a job; call what this returns for the result."""
        if self._pool is None:
            return lambda: function(self._context, argument)
        return self._pool.submit(_call, function, argument).result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._pool:
            from concurrent.futures import BrokenExecutor

            self._pool.shutdown(cancel_futures=True)
            if isinstance(error, BrokenExecutor):
                raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from error
