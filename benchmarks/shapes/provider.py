"""Draws a whole provider for `bump` or `sync`. One operator, the subject, gets all that is odd."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shapes import classes, definitions, mentions, tables
from shapes.bench import Bench, Files
from shapes.draw import Draw
from shapes.family import MECHANICAL, Family, starts_of
from shapes.runtime import FOLDER, NESTED, framework

_TYPES = (("",), ("",), ("float",), ("float", "double"), ("float", "double", "MLFloat16"))
GUARD = "#ifndef DISABLE_EXTRA_OPS"
_FALSE_GUARD = "#ifdef ENABLE_OTHER_OPS"
_GUARDS = ("", "", "", "", GUARD, "#if defined(ENABLE_EXTRA_OPS) && !defined(ORT_MINIMAL_BUILD)")
FLAGS = ("-DENABLE_EXTRA_OPS",)


def plain_family(draw: Draw, operator: str, guards: Sequence[str] = ("",)) -> Family:
    rng = draw.rng
    starts = starts_of(operator, has_earlier=rng.random() < 0.5)
    wrapper = rng.choice(definitions.PLAIN_WRAPPERS)
    return Family(operator, starts, rng.choice(_TYPES), guard=rng.choice(guards), wrapper=wrapper)


def subject_family(draw: Draw, operator: str) -> Family:
    extra = draw.pick("extra", [""], list(definitions.EXTRAS))
    wrappers = definitions.WRAPPERS if extra else definitions.PLAIN_WRAPPERS
    return Family(
        operator,
        starts_of(operator, has_earlier=draw.rng.random() < 0.5),
        draw.rng.choice(_TYPES),
        guard=draw.pick("guard", _GUARDS),
        wrapper=draw.pick("wrapper", wrappers, definitions.ODD_WRAPPERS),
        extra=extra,
        kernel_class=draw.pick("class", classes.PLAIN, classes.ASKING),
    )


def bystanders(draw: Draw, subject: Family) -> list[Family]:
    """Relu, which has no later revision, and sometimes another operator."""
    other = draw.rng.choice([operator for operator in MECHANICAL if operator != subject.operator])
    families = [plain_family(draw, other, ("", "", GUARD, _FALSE_GUARD))] if draw.rng.random() < 0.4 else []
    return [*families, plain_family(draw, "Relu")]


def definition_files(families: Sequence[Family]) -> Files:
    return {path: text for family in families for path, text in definitions.definition_files(family).items()}


def table_files(draw: Draw, families: Sequence[Family], top: str = "", calls: str = "") -> Files:
    layout = tables.Layout(
        draw.pick("container", tables.PLAIN_CONTAINERS, tables.ODD_CONTAINERS),
        draw.pick("entries", tables.PLAIN_ENTRIES, tables.ODD_ENTRIES),
    )
    size = sum(len(family.entries) for family in families if family.guard != _FALSE_GUARD)
    return tables.provider_files(families, layout, size, top, calls)


def mention_files(draw: Draw, subject: Family) -> Files:
    place = draw.pick("named in", [""], list(mentions.PLACES))
    if not place:
        return {}
    spelling, use = draw.pick("named by", mentions.SPELLINGS), draw.pick("named for", list(mentions.USES))
    return mentions.mention_files(subject.entries[-1], subject.guard, place, spelling, use)


@dataclass(frozen=True)
class Finish:
    """What happens to the files once their code is settled."""

    newline: str
    conflict: str

    @classmethod
    def drawn(cls, draw: Draw) -> Finish:
        newline = "\r\n" if draw.pick("line ends", ["", "", "", "", "CRLF"]) else "\n"
        return cls(newline, draw.pick("conflict", [""], ["at an entry", "in the provider", "in the kernel's file"]))

    def without_conflict(self, files: Files) -> Files:
        return {path: text.replace("\n", self.newline) if FOLDER in path else text for path, text in files.items()}

    def with_conflict(self, files: Files, subject: Family) -> Files:
        path, pattern = {
            "": ("", ""),
            "at an entry": (tables.PROVIDER_CC, rf"^    .*(?:{subject.operator}|Relu).*[^\\\n]\n"),
            "in the provider": (tables.PROVIDER_CC, r"^  for .*\n"),
            "in the kernel's file": (f"{subject.stem}.cc", r"^#include .*\n"),
        }[self.conflict]
        if path in files:
            sides = r"<<<<<<< HEAD\n\g<0>=======\n// Theirs.\n\g<0>>>>>>>> upstream\n"
            files = {**files, path: re.sub(pattern, sides, files[path], count=1, flags=re.MULTILINE)}
        return self.without_conflict(files)


def commit_nested(bench: Bench, files: Files) -> None:
    if any(path.startswith(NESTED) for path in files):
        bench.write({f"{NESTED}/README": "Kernels of another project.\n"})
        bench.commit(NESTED)


def commit_tree(bench: Bench, files: Files) -> None:
    bench.write(framework() | files)
    commit_nested(bench, files)
    bench.commit()
