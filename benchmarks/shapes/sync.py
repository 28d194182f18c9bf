"""`sync` after edits to definitions, with the wrappers, containers and distant names that `bump` gets."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from shapes import provider
from shapes.bench import Bench, Files
from shapes.definitions import HOMES
from shapes.draw import Draw
from shapes.family import MECHANICAL, REVISIONS, Family
from shapes.runtime import defined, registered

_ASPECTS = (
    *("extra", "wrapper", "container", "container", "container", "entries", "entries"),
    *("named in", "named in", "named in", "moves to", "moves to", "conflict"),
)
_EDITS = ("new range", "new range", "new type", "one type less", "new operator", "deleted", "other guard")


def _edited(draw: Draw, families: list[Family], edit: str) -> list[Family]:
    """An edit that does not fit the first family gives it a new range."""
    first, *rest = families
    if edit == "new operator":
        unused = [name for name in MECHANICAL if all(family.operator != name for family in families)]
        return [*families, provider.plain_family(draw, draw.rng.choice(unused), ("", "", provider.GUARD))]
    if edit == "deleted":
        return rest
    if edit == "other guard":
        return [replace(first, guard="" if first.guard else provider.GUARD), *rest]
    if edit == "new type" and first.types[0] and "MLFloat16" not in first.types:
        return [replace(first, types=(*first.types, "MLFloat16")), *rest]
    if edit == "one type less" and len(first.types) > 1:
        return [replace(first, types=first.types[:-1]), *rest]
    extra = "" if first.extra == "asserts the version" else first.extra
    return [replace(first, starts=(*first.starts, REVISIONS[first.operator][1]), extra=extra), *rest]


def _after_edits(draw: Draw, families: list[Family]) -> list[Family]:
    """A family that moves stays the same otherwise, so its entries are right wherever it goes."""
    home = draw.pick("moves to", ["", "", "", "", "", "another source"], list(HOMES)[1:])
    if not home:
        return _edited(draw, families, draw.pick("edit", _EDITS))
    moved = [replace(families[0], home=home), *families[1:]]
    return _edited(draw, moved, "new operator") if draw.pick("edit", ["", "new operator"]) else moved


def _mistake(bench: Bench, status: int, families: list[Family], original: Files) -> str:
    """Most cases need only one build, as the input matters only if the result does not build."""
    after = registered(bench, provider.FLAGS)
    if after is None:
        synced = bench.snapshot()
        bench.write(original)
        did_build = synced != original and registered(bench, provider.FLAGS) is not None
        bench.write(synced)
        if did_build:
            return "the tree no longer builds"
        return "" if status else "exit 0, and the tree does not build"
    existing, kernels = defined(), Counter(kernel for kernel, _ in after)
    at_base = {kernel._replace(type=kernel.type or "float") for family in families for kernel in family.entries}
    if (at_base & existing) - kernels.keys():
        return "a kernel that is still defined lost its entry"
    if status == 0 and kernels != Counter(existing):
        return "exit 0, and it does not register what is defined"
    return ""


def try_sync(rng: random.Random, bench: Bench) -> list[str]:
    draw = Draw(rng, _ASPECTS)
    bench.shape = draw.shape
    subject = provider.subject_family(draw, rng.choice(MECHANICAL))
    families = [subject, *provider.bystanders(draw, subject)]
    others = provider.table_files(draw, families) | provider.mention_files(draw, subject)
    old, new = provider.definition_files(families), provider.definition_files(_after_edits(draw, families))
    finish = provider.Finish.drawn(draw)
    provider.commit_tree(bench, finish.without_conflict(others | old))
    for path in old.keys() - new.keys():
        Path(path).unlink()
    bench.write(finish.with_conflict(others | new, subject))
    provider.commit_nested(bench, new)
    original = bench.snapshot()
    status = bench.kregmod("sync").exit_code
    if status > 1:
        return ["WRONG sync: an error"]
    synced = bench.snapshot()
    if mistake := _mistake(bench, status, families, original):
        return [f"WRONG sync: {mistake}"]
    if synced != original and (bench.kregmod("sync").exit_code > 1 or bench.snapshot() != synced):
        return ["WRONG sync: a second run fails or changes something"]
    if status == 0:
        return ["sync done"]
    return ["sync needless refusal" if draw.is_plain else "sync refused"]
