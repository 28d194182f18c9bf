"""Which conditions guard each place."""

from itertools import product

import pytest
from gcc_preprocessor import preprocess_with_gcc

from kregmod.cpp.conditions import all_of, covers, satisfy, shared_guards
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import MAX_NESTING, Text, Unreadable

NESTED = b"""\
#ifdef A
one
#  ifndef B
two
#  endif
#elif defined ( B ) || defined C // why
three
#else
four
#endif
five
"""
GUARDS = {
    b"one": ("defined(A)",),
    b"two": ("defined(A)", "!defined(B)"),
    b"three": ("!(defined(A)) && (defined(B) || defined(C))",),
    b"four": ("!(defined(A)) && !(defined(B) || defined(C))",),
    b"five": (),
}


@pytest.mark.parametrize("word", GUARDS)
def test_guards(word):
    assert Preprocessor(Text(NESTED)).guards_at(NESTED.index(word)) == GUARDS[word]


@pytest.mark.parametrize("setting", list(product((None, 1), repeat=3)))
def test_guards_hold_where_a_compiler_keeps_the_code(setting):
    values = dict(zip("ABC", setting, strict=True))
    preprocessor = Preprocessor(Text(NESTED))
    kept = []
    for word in GUARDS:
        if satisfy(all_of(preprocessor.guards_at(NESTED.index(word))), values):
            kept.append(word)
    assert kept == preprocess_with_gcc(NESTED, values).split()


def test_conditionals_and_their_branches():
    preprocessor = Preprocessor(Text(NESTED))
    inner, outer = preprocessor.conditionals
    assert NESTED[slice(*inner.span)] == b"#  ifndef B\ntwo\n#  endif"
    assert [head.name for head, _ in outer.branches()] == [b"ifdef", b"elif", b"else"]
    assert [NESTED[slice(*body)] for _, body in inner.branches()] == [b"\ntwo\n"]
    assert preprocessor.branches_at(NESTED.index(b"three")) == (outer.directives[:2],)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"#pragma once\n#endif\n", "#endif has no #if"),
        (b"#else\n", "#else has no #if"),
        (b"#if A\n#else\n", "this #if has no #endif"),
        (b"#if A\n" * (MAX_NESTING + 1), "levels or branches"),
        (b"#if A\n" + b"#elif B\n" * MAX_NESTING, "levels or branches"),
    ],
    ids=["endif", "else", "open", "deep", "long"],
)
def test_broken_conditionals(data, cause):
    with pytest.raises(Unreadable, match=cause):
        Preprocessor(Text(data))


def test_comparing_guards():
    assert covers((), ())
    assert covers(("B",), ("A", "B"))
    assert not covers(("A", "B"), ("B",))
    assert shared_guards([("A", "B", "C"), ("C", "A")]) == ("A", "C")
