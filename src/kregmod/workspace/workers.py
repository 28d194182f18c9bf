"""Runs independent jobs on several cores.

This is hand-made for a tested guarantee: its processes end with their parent even if that is killed, where those of
`concurrent.futures` wait for ever. It also starts no thread, so it is safe to fork again while it runs.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from kregmod.messages import KregmodError

if TYPE_CHECKING:
    from multiprocessing import Process
    from multiprocessing.connection import Connection

Context = TypeVar("Context")
Argument = TypeVar("Argument")
Result = TypeVar("Result")

_SMALLEST_SHARE = 300  # files
_JOBS_AHEAD = 2  # so that a worker has its next job while this process is busy with one


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _process_context() -> Any:
    """Forking spares each worker from loading kregmod again. Since Python 3.14 it must be asked for."""
    from multiprocessing import get_context

    is_safe = sys.platform == "linux" and threading.active_count() == 1
    return get_context("fork" if is_safe else None)


def _serve(context: object, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(EOFError, OSError):
        while True:
            function, argument = pipe.recv()
            answer: tuple[object, Exception | None]
            try:
                answer = function(context, argument), None
            except Exception as error:
                import traceback

                error.add_note(traceback.format_exc())
                answer = None, error
            pipe.send(answer)


class Workers(Generic[Context]):
    """Up to `processes` others, each of which receives `context` once.

    While it waits for a result, this process takes jobs too, from the end of the queue: submit the longest first.
    """

    def __init__(self, context: Context, processes: int) -> None:
        self._context = context
        self._limit = max(processes, 0)
        self._processes: list[Process] = []
        self._assigned: dict[Connection, deque[int]] = {}
        self._waiting: dict[int, tuple[Callable[[Context, Any], Any], object]] = {}
        self._answers: dict[int, tuple[Any, Exception | None]] = {}
        self._numbers = count()

    def submit(self, function: Callable[[Context, Argument], Result], argument: Argument) -> Callable[[], Result]:
        """Queues a job; call what this returns, once, for the result.

        Large data belongs in the context. An argument that fills the pipe would wait for a worker that waits to answer.
        """
        if not self._limit:
            return lambda: function(self._context, argument)
        number = next(self._numbers)
        self._waiting[number] = function, argument
        self._hand_out()
        return lambda: self._result(number)

    def _hand_out(self) -> None:
        while self._waiting:
            if all(self._assigned.values()) and len(self._processes) < self._limit:
                self._start()
            least_busy = min(self._assigned, key=lambda pipe: len(self._assigned[pipe]))
            if len(self._assigned[least_busy]) >= _JOBS_AHEAD:
                return
            oldest = next(iter(self._waiting))
            self._assigned[least_busy].append(oldest)
            least_busy.send(self._waiting.pop(oldest))

    def _start(self) -> None:
        context = _process_context()
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._context, theirs, ours), daemon=True)
        process.start()
        self._processes.append(process)
        theirs.close()
        self._assigned[ours] = deque()

    def _result(self, number: int) -> Any:
        while number not in self._answers:
            self._collect(0 if self._waiting else None)
            if self._waiting:
                own, (function, argument) = self._waiting.popitem()
                self._answers[own] = function(self._context, argument), None
        result, error = self._answers.pop(number)
        if error:
            raise error
        return result

    def _collect(self, timeout: float | None) -> None:
        from multiprocessing.connection import wait

        try:
            ready = wait([pipe for pipe, numbers in self._assigned.items() if numbers], timeout)
            for pipe, numbers in self._assigned.items():
                if pipe in ready:
                    self._answers[numbers.popleft()] = pipe.recv()
            self._hand_out()
        except (EOFError, OSError):
            raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Workers only read, so they have nothing to clean up. `multiprocessing` reaps them later.
        for process in self._processes:
            process.kill()
        for pipe in self._assigned:
            pipe.close()


def shares_of(paths: Sequence[str], jobs: int) -> list[Sequence[str]]:
    """The first are large, since no more are handed out while this process is busy with something else."""
    shares = []
    while len(paths) > _SMALLEST_SHARE and jobs > 1:
        shares.append(paths[::jobs])
        paths = [path for number, path in enumerate(paths) if number % jobs]
    return [*shares, paths]
