"""Chooses a case's features, so that half of the cases are plain and the others are odd in few ways."""

from __future__ import annotations

import random
from collections.abc import Sequence


class Draw:
    """With many odd features at once, the refusal of one would hide the mistakes about the others."""

    def __init__(self, rng: random.Random, aspects: Sequence[str]) -> None:
        """An aspect that is listed more often is odd more often."""
        self.rng = rng
        self.odd = set(rng.sample(aspects, rng.choice([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 3])))
        self.is_plain = True
        self.shape: list[str] = []

    def pick(self, aspect: str, plain: Sequence[str], odd: Sequence[str] = ()) -> str:
        is_odd = bool(odd) and aspect in self.odd
        choice = self.rng.choice(odd if is_odd else plain)
        self.is_plain &= not is_odd
        if choice:
            self.shape.append(f"{aspect}: {choice.upper() if is_odd else choice}")
        return choice
