"""Which definition of a macro holds, and what it expands to."""

import pytest
from gcc_preprocessor import preprocess_with_gcc

from kregmod.cpp.macros import Macro, MacroTable
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import MAX_EXPANSION_BYTES, MAX_EXPANSION_DEPTH, Span, Text, Unreadable, squeeze
from kregmod.cpp.tokens import call_arguments


def table_of(data, inherited=()):
    text = Text(data)
    return MacroTable(Preprocessor(text), inherited)


def from_a_header(body):
    return Macro(b"M", None, body, Span(-1, -1))


@pytest.mark.parametrize(
    ("definition", "call"),
    [
        (b"M(a, b) b + a + ab", b"(1, f(2, 3))"),
        (b"M(a, b) x_ ## a##b", b"(1, 2)"),
        (b"M(a, b) a b", b"(b, a)"),
        (b"M(a, ...) f(__VA_ARGS__, a)", b"(1, 2, 3)"),
        (b"M(...) f(__VA_ARGS__)", b"()"),
        (b"M() 7 % 2", b"()"),
        (b"M(a) a /* a */ \\\n - a", b" (x % y)"),
    ],
)
def test_expansion_is_a_compilers(definition, call):
    head = b"#define " + definition + b"\n"
    table = table_of(head)
    macro = table.definition(b"M", len(head))
    expansion = table.expand(macro, call_arguments(call, 0).arguments, 0, 0)
    assert squeeze(expansion) == squeeze(preprocess_with_gcc(head + b"M" + call))


def test_calls():
    assert call_arguments(b"f (a, (b, (c)) ) d", 1) == ([b"a", b"(b, (c))"], 16)
    assert call_arguments(b"f; (a)", 1) is None
    with pytest.raises(Unreadable, match="never closed"):
        call_arguments(b"f(a, (b)", 1)


def test_arguments_must_fit():
    table = table_of(b"#define M(a) a\n")
    assert table.expand(table.own[0], [b"1", b"2"], 0, 0) is None


def test_definitions():
    data = b'#pragma once\n#define\n#define A (x) "B"\n#if C\n#define B( x ,y ) x\n#endif\n'
    table = table_of(data)
    plain, with_parameters = table.own
    assert (plain.parameters, plain.body, data[slice(*plain.span)]) == (None, b' (x) "B"', b' (x) "B"')
    assert (with_parameters.parameters, with_parameters.guards) == ((b"x", b"y"), ("C",))
    assert table.users[b"x"] == [plain.name]
    assert b"B" not in table.users


@pytest.mark.parametrize(
    ("data", "body"),
    [
        (b"HERE\n#define M 1\n", None),
        (b"#define M 1\n#define M 2\nHERE\n#define M 3\n", b" 2"),
        (b"#define M 1\n#undef M\nHERE", None),
        (b"#if A\n#define M 1\nHERE\n#endif", b" 1"),
        (b"#define M 1\n#if A\n#define M 2\n#endif\nHERE", None),
    ],
)
def test_the_definition_in_force(data, body):
    macro = table_of(data).definition(b"M", data.index(b"HERE"))
    assert (macro and macro.body) == body


def test_candidates_end_at_a_certain_definition():
    data = b"#define M 0\n#define M 1\n#if A\n#define M 2\n#endif\n"
    assert [macro.body for macro in table_of(data).candidates(b"M", len(data))] == [b" 2", b" 1"]


def test_headers_must_agree():
    assert table_of(b"", [from_a_header(b"1"), from_a_header(b"1")]).definition(b"M", 0).body == b"1"
    assert table_of(b"", [from_a_header(b"1"), from_a_header(b"2")]).definition(b"M", 0) is None


def test_expansion_is_bounded():
    table = table_of(b"#define M(a) a a\n")
    (macro,) = table.own
    assert table.expand(macro, [b"x"], 0, MAX_EXPANSION_DEPTH) == b"x x"
    with pytest.raises(Unreadable, match="expand past"):
        table.expand(macro, [b"x"], 0, MAX_EXPANSION_DEPTH + 1)
    with pytest.raises(Unreadable, match="expand past"):
        table.expand(macro, [b"x" * (MAX_EXPANSION_BYTES // 2)], 0, 0)
