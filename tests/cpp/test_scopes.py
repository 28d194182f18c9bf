"""Scopes that macros and included files open."""

import pytest

from kregmod.cpp.includes import skim_macros
from kregmod.cpp.limits import MAX_EXPANSION_DEPTH, MAX_NESTING
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.scopes import MacroEffects, Shift, brace_surplus, hidden_scopes, macro_shifts
from kregmod.cpp.spans import Span
from kregmod.cpp.text import Text

MACROS = rb"""
#define IN(name) namespace name \
  {
#define OUT } // {
#define TWICE IN(a) IN(b)
#define WHOLE IN(a) "{" '{' /* { */ OUT
#define SELF SELF {
#define SWITCH } namespace other {
#define CALLS_SWITCH SWITCH
#define EITHER {
#define EITHER
"""


@pytest.mark.parametrize(
    ("name", "depth"),
    [
        (b"IN", 1),
        (b"OUT", -1),
        (b"TWICE", 2),
        (b"WHOLE", 0),
        (b"SELF", 1),
        (b"SWITCH", None),
        (b"CALLS_SWITCH", None),
        (b"EITHER", None),
    ],
)
def test_the_depth_of_a_macro(name, depth):
    assert MacroEffects(KnownMacros(skim_macros(MACROS))).depth(name) == depth


def test_a_long_chain_of_macros_has_no_known_depth():
    chain = b"".join(b"#define M%d M%d\n" % (level, level + 1) for level in range(MAX_EXPANSION_DEPTH + 2))
    assert MacroEffects(KnownMacros(skim_macros(chain))).depth(b"M0") is None


def test_the_words_of_an_expansion():
    assert KnownMacros(skim_macros(MACROS)).words([b"TWICE"]) == {b"IN", b"a", b"b", b"namespace"}


@pytest.mark.parametrize(
    ("data", "surplus"),
    [
        (b"namespace a {}", 0),
        (b"namespace a { // {\n", 1),
        (b"} }", -2),
        (b"// {\n#define A {\n", 0),
        (b"#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}", 0),
        (b"{" * (MAX_NESTING + 1) + b"}" * (MAX_NESTING + 1) + b"// {", 0),
    ],
    ids=range(6),
)
def test_brace_surplus(data, surplus):
    assert brace_surplus(data) == surplus


def test_shifts_by_definition_and_by_name():
    text = Text(b"IN(a) WHOLE\nACME_BEGIN\nvoid f() { OUT } NS_END\nint i = LIST_END;\nBEGINNER\n")
    outline = Outline(text, Preprocessor(text))
    shifts = macro_shifts(text.code, text, outline, MacroEffects(KnownMacros(skim_macros(MACROS))))
    found = [(text.code[slice(*shift.place)], shift.depth) for shift in shifts]
    assert found == [(b"IN", 1), (b"ACME_BEGIN", 1), (b"NS_END", -1)]


@pytest.mark.parametrize(
    ("depths", "spans"),
    [
        ([], []),
        ([1, 1, -2], [(1, 25)]),
        ([1, -1, 1], [(1, 15), (21, 51)]),
        ([-1, 1], [(0, 51)]),
        ([1, -1, None], [(0, 51)]),
    ],
)
def test_hidden_stretches(depths, spans):
    shifts = [Shift(Span(10 * index, 10 * index + 5), depth, "") for index, depth in enumerate(depths)]
    assert [scope.span for scope in hidden_scopes(shifts[::-1], Text(b" " * 50))] == spans
