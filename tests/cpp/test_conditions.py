"""Evaluating and satisfying `#if` conditions."""

import random

import pytest
from gcc_preprocessor import preprocess_with_gcc

from kregmod.cpp.conditions import Undecided, all_of, any_of, may_hold, satisfy

OPERATORS = ["||", "&&", "|", "^", "&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "and", "or"]
OPERANDS = ["A", "B", "C", "defined(A)", "defined(C)", "0", "3", "010", "0x1F", "1'0", "2L", "true", "false"]


def random_condition(generator, depth):
    if depth == 0:
        return generator.choice(["", "", "! ", "- ", "+ ", "~ ", "not "]) + generator.choice(OPERANDS)
    left = random_condition(generator, depth - 1)
    right = random_condition(generator, generator.randrange(depth))
    shape = generator.choice(["{} {} {}", "({} {} {})", "({} / 3 {} {} % 4)", "(({}) {} (({}) >> 1) + (A << 2))"])
    return shape.format(left, generator.choice(OPERATORS), right)


def held_for_gcc(conditions, values):
    lines = [f"#if {condition}\n{number}\n#endif\n" for number, condition in enumerate(conditions)]
    return set(map(int, preprocess_with_gcc("".join(lines).encode(), values).split()))


def test_what_a_compiler_finds_is_never_ruled_out():
    generator = random.Random(1)
    values = {"A": 5, "B": -7, "C": None}
    conditions = [random_condition(generator, 3) for _ in range(500)]
    held = held_for_gcc(conditions, values)
    assert 100 < len(held) < 400
    for number, condition in enumerate(conditions):
        assert satisfy(condition if number in held else f"!({condition})", values) is not None, condition


def test_plain_tests_hold_as_for_a_compiler():
    generator = random.Random(2)
    tests = [
        "A",
        "!B",
        "defined C",
        "not defined(A)",
        "A >= 5",
        "3 < A",
        "B != 010",
        "C == 0",
        "A <= 0x1F",
        "0",
        "true",
    ]
    conditions = []
    for _ in range(500):
        shape = generator.choice(["{} && {} || {}", "{} or !({} and {})", "({} || {}) && {}"])
        conditions.append(shape.format(*generator.choices(tests, k=3)))
    values = {"A": 5, "B": -7, "C": None}
    held = {number for number, condition in enumerate(conditions) if satisfy(condition, values)}
    assert held == held_for_gcc(conditions, values)


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ("1", {}),
        ("defined(A) && !defined(B)", {"A": 1, "B": None}),
        ("VERSION > 11000 && VERSION < 11002", {"VERSION": 11001}),
        ("defined(A) && !A", {"A": 0}),
        ("defined(A) && !defined(A)", None),
        ("V / 1000 >= 12 && !(V/1000 >= 12)", None),
    ],
)
def test_satisfying(condition, values):
    assert satisfy(condition) == values
    assert may_hold(condition) == (values is not None)


def test_given_values_stay():
    assert satisfy("A || B", {"A": None, "Z": 3}) == {"A": None, "Z": 3, "B": 1}
    assert satisfy("A", {"A": 0}) is None


def test_a_call_is_a_macro_of_its_own():
    assert may_hold("V / 1000 >= 12 && !(V / 1000 > 12)")
    assert may_hold("__has_include(<a.h>) && !__has_include(<b.h>)")
    assert not may_hold("__has_include(<a.h>) && !__has_include( <a.h> )")


@pytest.mark.parametrize("condition", ["", "A B", "(A", "(A B", "A &&", "A ? 1 : 0", "09", "(" * 5000], ids=range(8))
def test_what_is_not_understood_may_hold(condition):
    assert may_hold(f"!({condition})")
    assert may_hold(condition)


def test_the_search_is_bounded():
    with pytest.raises(Undecided, match="too many macros"):
        satisfy("0 && A && B && C && D && E && F && G && H && I && J")


def test_joining_guards():
    assert all_of(()) == "1"
    assert all_of(("A", "B || C")) == "(A) && (B || C)"
    assert any_of([]) == "0"
    assert any_of([("B",), ("A",), ("B",)]) == "((A)) || ((B))"


@pytest.mark.parametrize(
    "condition", ["9007199254740993 / 1 == 9007199254740993", "0x7FFFFFFFFFFFFFFF % 10 == 7", "-7 / 2 == 7 / -2"]
)
def test_division_is_exact(condition):
    assert preprocess_with_gcc(f"#if {condition}\nholds\n#endif\n".encode()).split() == [b"holds"]
    assert may_hold(condition)
