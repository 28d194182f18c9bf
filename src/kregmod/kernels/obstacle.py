"""The answer to a question of the form "may this be changed?"."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.cpp.limits import Unreadable


class Obstacle(NamedTuple):
    code: str  # of the message to report
    offset: int
    cause: str


def obstacle_of(problem: Unreadable | None) -> Obstacle | None:
    if problem is None:
        return None
    return Obstacle(problem.code, problem.offset, problem.cause)
