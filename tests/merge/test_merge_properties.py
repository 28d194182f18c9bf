"""Seeded merges, and the benchmarks in small."""

import random
import shutil
import sys

import pytest
from merging import add_kernel

import kregmod as api
from kregmod.merge.text_merge import TextMerger
from kregmod.merge.three_way import merge_across_migration
from merge_mutations import outcomes_of
from support import (
    PROJECT,
    SENTINEL,
    commit,
    declaration,
    entry,
    need,
    provider,
    run,
    small_tree,
)


def rendered(kernels, loop):
    def rows(spelled):
        for operator, versions, state in kernels:
            text = spelled(operator, versions)
            indent = text.removesuffix(text.lstrip())
            yield {
                "on": text,
                "guarded": f"#ifdef {operator.upper()}\n{text}#endif\n",
                "off": f"{indent}// {text.lstrip()}",
            }[state]

    text = provider(declarations="".join(rows(declaration)), entries=SENTINEL + "".join(rows(entry)))
    return text.replace("Add(entry());", loop).encode()


def edited(chance, kernels, loop, side):
    kernels = list(kernels)
    for number in range(chance.randint(1, 3)):
        index = chance.randrange(len(kernels))
        operator, versions, state = kernels[index]
        action = chance.choice(("add", "remove", "re-version", "guarded", "off", "loop"))
        if action == "loop":
            loop = f"{side}(entry(), sizeof(function_table));"
        else:
            kernels[index : index + 1] = {
                "add": [kernels[index], (f"{side}{number}", "1", "on")],
                "remove": [],
                "re-version": [(operator, "1, 12", state), (operator, f"{13 + number}", state)],
            }.get(action, [(operator, versions, action)])
    return rendered(kernels, loop)


def test_merging_over_the_migration_equals_migrating_the_merge(tmp_path):
    def migrated(data):
        return next(
            change.after for change in api.plan(small_tree(tmp_path, data)).changes if change.path == "provider.cc"
        )

    chance, compared = random.Random(4), 0
    kernels, loop = [(f"Op{index}", "1", "on") for index in range(30)], "Add(entry());"
    for round_ in range(80):
        plain = [rendered(kernels, loop), *(edited(chance, kernels, loop, side) for side in ("Ours", "Theirs"))]
        expected = TextMerger(tmp_path).merge(plain)
        versions = [migrated(data) if side == 1 + round_ % 2 else data for side, data in enumerate(plain)]
        merged = merge_across_migration(TextMerger(tmp_path), "provider.cc", versions)
        assert bool(merged.conflicts) == bool(expected.conflicts)
        if not expected.conflicts:
            assert merged.data.decode() == migrated(expected.data).decode()
            compared += 1
    assert compared > 40


def test_replay_benchmark(repository):
    for operator, after in (("Tanh", "Abs"), ("Sin", "Floor")):
        add_kernel(repository, operator, after)
        commit(repository)
    assert "resolved 1 of 1 merges" in run(sys.executable, PROJECT / "benchmarks/replay.py", repository).stdout


# Pairs that once were harder or wrong. The benchmark has every kind.
@pytest.mark.parametrize("seed", [22, 48, 1029, 1046, 1076, 1086, 1104, 2061, 2093])
def test_no_pair_is_harder_or_wrong(seed):
    need(shutil.which("g++"), "g++")
    ((_, outcome),) = outcomes_of([seed])
    assert outcome.startswith("clean")


def test_a_backport_keeps_a_comment_inside_the_chain():
    need(shutil.which("g++"), "g++")
    ((_, outcome),) = outcomes_of([3058])
    assert outcome.startswith(("clean", "conflict in both", "larger"))
