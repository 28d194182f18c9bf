"""Truncated and spliced files, and the inputs that fuzzing has found faults with."""

import random
import shutil
from pathlib import Path

import pytest

from fuzzing import SEEDS, checker, compiles, damaged
from support import need

FOUND = sorted((Path(__file__).parent / "fuzzed").glob("*"))


def test_damaged_files(tmp_path):
    check, chance = checker(tmp_path), random.Random(1)
    for _ in range(1500):
        check(damaged(damaged(chance.choice(SEEDS), chance), chance))


@pytest.mark.parametrize("file", FOUND, ids=lambda file: file.name)
def test_found_by_fuzzing(file, tmp_path):
    checker(tmp_path)(file.read_bytes())


def test_fuzzer_tells_programs_from_damaged_files():
    need(shutil.which("g++"), "g++")
    program = (Path(__file__).parent / "cases" / "plain.before.cc").read_bytes()
    assert compiles(program)
    assert not compiles(program.replace(b"class ONNX", b"// ", 1))
