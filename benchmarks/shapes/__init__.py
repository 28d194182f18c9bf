"""Generates small trees, and builds, links and runs each before and after kregmod. Needs git, g++ and nm."""

from __future__ import annotations

import random
from pathlib import Path
from typing import NamedTuple

from shapes.bench import fresh_bench
from shapes.bump import try_bump
from shapes.migration import try_migration
from shapes.preprocessor import try_preprocessor
from shapes.sync import try_sync
from shapes.tiny import KERNEL_H, class_name, kernel_definition

__all__ = ["KERNEL_H", "KINDS", "Outcome", "class_name", "kernel_definition", "run_case", "try_case"]

KINDS = {"apply": try_migration, "bump": try_bump, "sync": try_sync, "preprocessor": try_preprocessor}
_TURNS = ("preprocessor", "bump", "apply", "sync", "bump", "sync")


class Outcome(NamedTuple):
    kind: str
    verdicts: list[str]  # a wrong one starts with WRONG
    shape: list[str]


def run_case(seed: int, kind: str | None = None, keep: Path | None = None) -> Outcome:
    """Without a kind, the seed chooses it. The input is copied to a folder in `keep`."""
    kind = kind or _TURNS[seed % len(_TURNS)]
    with fresh_bench(keep.absolute() / f"{kind}-{seed}" if keep else None) as bench:
        return Outcome(kind, KINDS[kind](random.Random(seed), bench), bench.shape)


def try_case(seed: int, kind: str | None = None) -> list[str]:
    return run_case(seed, kind).verdicts
