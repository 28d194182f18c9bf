"""`bump` on wrapper macros, containers, registering calls and kernels that are named elsewhere."""

from __future__ import annotations

import json
import random
from dataclasses import replace
from typing import NamedTuple

from shapes import calls, classes, provider
from shapes.bench import Bench, Files
from shapes.definitions import HOMES
from shapes.draw import Draw
from shapes.family import EARLIER, MECHANICAL, REVISIONS, Family, starts_of
from shapes.runtime import LAST_OPSET, Registered, registered

_ASPECTS = (
    *("extra", "extra", "extra", "wrapper", "wrapper", "class", "class", "container", "container", "entries"),
    *("named in", "named in", "named in", "calls", "calls", "home", "conflict", "revision"),
)
Matches = dict[tuple[str, str, int], list[str]]


class _Request(NamedTuple):
    operator: str  # empty for all
    opset: int
    is_reviewed: bool

    @property
    def words(self) -> list[str]:
        words = [self.operator] * bool(self.operator) + ["--reviewed"] * self.is_reviewed
        words += ["--opset", str(self.opset)] * (self.opset < LAST_OPSET)
        return ["bump", *words, "--provider", "acme", "-j1", "--format", "json"]


def _defined_subject(draw: Draw, operator: str) -> tuple[Family, Files]:
    subject = provider.subject_family(draw, operator)
    subject = replace(subject, home=draw.pick("home", [""], list(HOMES)[1:]))
    if subject.types[0] and (unused := draw.pick("unregistered", ["", "", "", "MLFloat16", "BFloat16"])):
        subject = replace(subject, types=tuple(dict.fromkeys((*subject.types, unused))), unregistered=(unused,))
    families = [subject, *provider.bystanders(draw, subject)]
    files = provider.definition_files(families) | provider.table_files(draw, families)
    return subject, files | provider.mention_files(draw, subject)


def _called_subject(draw: Draw, operator: str) -> tuple[Family, Files]:
    kernel_class = draw.pick("class", classes.PLAIN, classes.ASKING)
    subject = Family(operator, starts_of(operator, has_earlier=True), kernel_class=kernel_class)
    files, top, statements = calls.registering_calls(subject, draw.pick("calls", calls.PLAIN, calls.ODD))
    families = provider.bystanders(draw, subject)
    return subject, files | provider.definition_files(families) | provider.table_files(draw, families, top, statements)


def _case(draw: Draw) -> tuple[Files, _Request]:
    rng = draw.rng
    is_called = "calls" in draw.odd or (not draw.odd and rng.random() < 0.15)
    operators = [operator for operator in MECHANICAL if operator in EARLIER or not is_called]
    operator = "Pad" if draw.pick("revision", [""], ["not only types"]) else rng.choice(operators)
    subject, files = (_called_subject if is_called else _defined_subject)(draw, operator)
    files = provider.Finish.drawn(draw).with_conflict(files, subject)
    asked = draw.pick("request", ["", "", "", "by name", "by name", "reviewed"])
    opset = rng.choice([LAST_OPSET, *REVISIONS[operator][1:]])
    return files, _Request(operator if asked else "", opset, asked == "reviewed")


def _matches(kernels: Registered) -> Matches:
    """The answers for each operator, type and revision. As in ONNX Runtime, an open range matches one revision."""
    found: Matches = {}
    for kernel, answers in kernels:
        for revision in {*starts_of(kernel.operator, has_earlier=True), *REVISIONS[kernel.operator]}:
            if int(kernel.since) <= revision <= int(kernel.until or kernel.since):
                found.setdefault((kernel.operator, kernel.type, revision), []).append(answers[revision])
    return found


def _is_behind(matches: Matches, request: _Request) -> bool:
    return any(
        (operator, type_, later) not in matches
        for operator, type_, revision in matches
        for later in REVISIONS[operator]
        if revision < later <= request.opset and request.operator in ("", operator)
    )


def _mistake(before: Matches, after: Matches, request: _Request) -> str:
    if any(after.get(key) != answers for key, answers in before.items()):
        return "an opset that had a kernel gets another result or none"
    for (operator, type_, revision), answers in after.items():
        if (operator, type_, revision) in before:
            continue
        if revision > request.opset or request.operator not in ("", operator):
            return "it moved what was not asked for"
        copied = before.get((operator, type_, REVISIONS[operator][0]))
        if copied is None and (type_, revision) != ("BFloat16", 22):  # that revision is the first to allow it
            return "it registered a type that was left out"
        if len(answers) > 1:
            return "a new range is registered twice"
        if copied and not request.is_reviewed and (answers != copied or operator not in MECHANICAL):
            return "a new range answers differently" if answers != copied else "a revision passed without review"
    return ""


def try_bump(rng: random.Random, bench: Bench) -> list[str]:
    draw = Draw(rng, _ASPECTS)
    files, request = _case(draw)
    bench.shape = draw.shape
    provider.commit_tree(bench, files)
    before = registered(bench, provider.FLAGS)
    if before is None:
        return ["WRONG generator: the input of bump does not build"]
    original = bench.snapshot()
    result = bench.kregmod(*request.words)
    if result.exit_code > 1:
        return ["WRONG bump: an error"]
    bumped = bench.snapshot()
    after = before if bumped == original else registered(bench, provider.FLAGS)
    if after is None:
        return ["WRONG bump: the tree no longer builds"]
    if mistake := _mistake(_matches(before), _matches(after), request):
        return [f"WRONG bump: {mistake}"]
    if bumped != original and (bench.kregmod(*request.words).exit_code > 1 or bench.snapshot() != bumped):
        return ["WRONG bump: a second run fails or changes something"]
    if not _is_behind(_matches(after), request):
        return ["bump done"]
    if result.exit_code == 0 and not json.loads(result.stdout)["findings"]:
        return ["WRONG bump: a kernel stays behind without a word"]
    return ["bump needless refusal" if draw.is_plain else "bump refused"]
