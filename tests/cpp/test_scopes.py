"""Scopes that macros and included files open."""

import pytest

from kregmod.cpp.includes import Includes, skim_macros
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline, scope_macro, words_outside_bodies
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import MAX_NESTING, Text
from kregmod.workspace.tree import open_tree

MACROS = rb"""
#define IN(name) namespace name \
  {
#define OUT } // {
#define TWICE IN(a) IN(b)
#define WHOLE namespace a { "{" '{' /* { */ }
#define SELF SELF {
#define SWITCH } namespace other {
#define CALLS_SWITCH SWITCH
#define EITHER {
#define EITHER
"""


@pytest.mark.parametrize(
    ("code", "name"),
    [
        *((name + b"\n", name) for name in (b"OUT", b"TWICE", b"SELF", b"SWITCH", b"CALLS_SWITCH", b"EITHER")),
        (b"WHOLE IN(a)", b"IN"),
        (b"WHOLE\nACME_BEGIN\n", b"ACME_BEGIN"),
        (b"void f() { OUT } NS_END\n", b"NS_END"),
        (b"void f() { OUT }\nint i = LIST_END;\nBEGINNER\n", None),
    ],
)
def test_a_macro_that_may_open_or_close_a_scope(code, name):
    text = Text(code)
    found = scope_macro(
        text, words_outside_bodies(text.code, Outline(Preprocessor(text))), KnownMacros(skim_macros(MACROS))
    )
    assert (found and found[0]) == name


def test_the_words_of_an_expansion():
    assert KnownMacros(skim_macros(MACROS)).words([b"TWICE"]) == {b"IN", b"a", b"b", b"namespace"}


@pytest.mark.parametrize(
    ("data", "is_odd"),
    [
        (b"namespace a {}", False),
        (b"namespace a { // {\n", True),
        (b"namespace a { // }\n", True),
        (b"} /* namespace a\n * { **/\n", True),
        (b'auto home = "http://a"; namespace a {\n', True),
        (b"namespace a { char end = '}';\n", True),
        (b"namespace a {\n#define END }\n", True),
        (b"#if 0\n{\n#endif\n}\n", True),
        (b"#ifdef OPEN\n}\n#else\nnamespace a {\n#endif\n", True),
        (b"#define IN namespace a {\n#define OUT }\nIN\n", True),
        (b"#define IN namespace a {\n#define OUT }\n", False),
        (b"#pragma once\nnamespace a {\n", True),
        (b'#define RESTORE _Pragma("pop_macro(\\"A\\")")\n', False),
        (b"} }", True),
        (b"// {\n#define A {\n", False),
        (b"#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}", False),
        (b"{" * (MAX_NESTING + 1) + b"}" * (MAX_NESTING + 1) + b"// {", False),
    ],
    ids=range(17),
)
def test_a_file_that_opens_or_closes_a_brace(data, is_odd, tmp_path):
    (tmp_path / "part.h").write_bytes(data)
    assert Includes(open_tree([tmp_path])).may_change_scope("part.h") == is_odd
