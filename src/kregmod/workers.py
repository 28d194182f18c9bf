"""Runs independent jobs on several cores.

Unlike the standard pools this starts no thread, so it is safe to fork again while it runs,
and its processes end with their parent even if that is killed.
"""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from kregmod.errors import KregmodError

if TYPE_CHECKING:
    from multiprocessing import Process
    from multiprocessing.connection import Connection

Context = TypeVar("Context")
Argument = TypeVar("Argument")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    """Each process receives `context` once. With one job, work runs in this process unless `separate`."""

    def __init__(self, context: Context, jobs: int, *, separate: bool = False) -> None:
        self._context = context
        self._limit = jobs if jobs > 1 or separate else 0
        self._processes: list[Process] = []
        self._idle: list[Connection] = []
        self._busy: dict[Connection, deque[int]] = {}
        self._waiting: deque[tuple[int, object]] = deque()
        self._answers: dict[int, tuple[Any, Exception | None]] = {}
        self._numbers = count()

    def submit(self, function: Callable[[Context, Argument], Result], argument: Argument) -> Callable[[], Result]:
        """Queues a job; call what this returns, once, for the result."""
        if not self._limit:
            return lambda: function(self._context, argument)
        number = next(self._numbers)
        self._waiting.append((number, (function, argument)))
        self._hand_out()
        return lambda: self._result(number)

    def _hand_out(self) -> None:
        while self._waiting and (self._idle or len(self._processes) < self._limit or self._limit == 1):
            # A single process takes its jobs ahead, so that it works on while the parent does something else.
            pipe = self._idle.pop() if self._idle else self._start() if len(self._processes) < self._limit else None
            pipe = pipe or next(iter(self._busy))
            number, job = self._waiting.popleft()
            pipe.send(job)
            self._busy.setdefault(pipe, deque()).append(number)

    def _start(self) -> Connection:
        from multiprocessing import Pipe, Process

        ours, theirs = Pipe()
        self._processes.append(Process(target=_serve, args=(self._context, theirs, ours), daemon=True))
        self._processes[-1].start()
        theirs.close()
        return ours

    def _result(self, number: int) -> Any:
        from multiprocessing.connection import wait

        try:
            while number not in self._answers:
                ready = wait(list(self._busy))
                for pipe in [pipe for pipe in self._busy if pipe in ready]:
                    self._answers[self._busy[pipe].popleft()] = pipe.recv()
                    if not self._busy[pipe]:
                        del self._busy[pipe]
                        self._idle.append(pipe)
                self._hand_out()
        except (EOFError, OSError):
            raise KregmodError("a worker process died, so nothing was written; try --jobs 1") from None
        result, error = self._answers.pop(number)
        if error:
            raise error
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()  # workers only read, so they have nothing to clean up
        for process in self._processes:
            process.join()
        for pipe in (*self._idle, *self._busy):
            pipe.close()
