"""Masking, and positions in a file."""

import re
from codecs import BOM_UTF8

import pytest
from gcc_preprocessor import preprocess_with_gcc

from kregmod.cpp.text import MAX_FILE_BYTES, Span, Text, Unreadable, end_of, show, squeeze, words_with


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"a // b\nc", b"a     \nc"),
        (b"a /* b\n */ c", b"a          c"),
        (b"a /*/ b */ c", b"a          c"),
        (b"// a \\\n b\nc", b"         \nc"),
        (b"a / b", b"a / b"),
        (b'f("a\\"//") x', b'f("     ") x'),
        (b'"open\nx', b'"    \nx'),
        (b'"', b'"'),
        (b"'\\'' '{'", b"'x ' 'x'"),
        (b"1'000'000 + 'a'", b"1'000'000 + 'x'"),
        (b"don't", b"don  "),
        (b'R"x(a)" )x";', b' "        ";'),
        (b'u8R"(")";', b'u8 "   ";'),
        (b'FOOR"(a" b', b'FOOR"  " b'),
        (b'R"no bracket" b', b'R"          " b'),
        (b"  #if A\nb\n#endif", b"       \nb\n      "),
        (b"/* a */ #define B\nc", b"                 \nc"),
        (b"a # b", b"a # b"),
        (BOM_UTF8 + b"#pragma once\na", b" " * 15 + b"\na"),
    ],
)
def test_masking_keeps_offsets(data, code):
    assert Text(data).code == code


@pytest.mark.parametrize(
    "data",
    [
        b"one // two \\\n three\nfour\n",
        b"one /* two // */ three /*/ four */ five\n",
        b"#define A two /* three\n four */ five\nsix\n",
        b"#define A two \\\r\n three\r\nfour\r\n",
        b'#define A "/*"\none /* two */\n',
    ],
)
def test_the_code_is_what_a_compiler_keeps(data):
    assert Text(data).code.split() == preprocess_with_gcc(data).split()


def test_directives_keep_their_strings_but_not_their_comments():
    data = b'# include "a//b.h" // c\n#define S(x) \\\n #x\n'
    include, define = Text(data).directives
    assert (include.name, include.body.strip()) == (b"include", b'"a//b.h"')
    assert (define.name, show(define.body)) == (b"define", "S(x) #x")
    assert data[define.body_start : define.end] == b" S(x) \\\n #x"


@pytest.mark.parametrize(
    ("data", "code", "offset"),
    [
        (b"a /* b", "unparsable", 2),
        (b'a R"(b', "unparsable", 3),
        (b"a; #if B", "unparsable", 3),
        ("a".encode("utf-16"), "unsupported-encoding", 0),
        (b"a\0b", "unsupported-encoding", 0),
        (b"a\rb", "unsupported-encoding", 1),
        (b"a\n<<<<<<< ours\nb\n=======\n>>>>>>> theirs\n", "conflict-markers", 2),
    ],
)
def test_unreadable_text(data, code, offset):
    with pytest.raises(Unreadable) as caught:
        Text(data)
    assert (caught.value.code, caught.value.offset) == (code, offset)


def test_a_file_may_be_too_large():
    with pytest.raises(Unreadable, match="larger than 16 MB"):
        Text(b" " * (MAX_FILE_BYTES + 1))


@pytest.mark.parametrize("data", [b"// <<<<<<< a\n>>>>>>> b\n", b"<<<<<<< a\nb\n", b"<<<<<<<x\n>>>>>>>\n"])
def test_look_alikes_of_conflict_markers(data):
    assert Text(data).data == data


def test_lines():
    text = Text(BOM_UTF8 + b"ab\r\n\t cd \r\nef")
    assert text.newline == b"\r\n"
    assert [text.line_start(offset) for offset in (0, 4, 9)] == [0, 3, 7]
    assert [text.line_end(offset) for offset in (3, 6, 14)] == [5, 6, 16]
    assert [text.next_line(offset) for offset in (3, 14)] == [7, 16]
    assert [text.position(offset) for offset in (3, 6, 7, 15)] == [(1, 1), (1, 4), (2, 1), (3, 2)]
    assert text.indent(10) == b"\t "
    assert (text.starts_line(9), text.starts_line(10)) == (True, False)
    assert (text.ends_line(11), text.ends_line(10)) == (True, False)


def test_the_commoner_line_ending_wins():
    assert Text(b"a\nb\nc\r\n").newline == b"\n"


def test_neighbouring_code_lies_beyond_long_comments():
    text = Text(b" a /*" + b"." * 1000 + b"*/ b")
    assert text.next_code(2) == 1008
    assert text.previous_code(1008) == 2
    assert text.previous_code(1) == 0


@pytest.mark.parametrize(("before", "qualifier"), [(b"x = a :: b::", b"a::b::"), (b"(::a::", b"::a::"), (b"a ", b"")])
def test_qualifiers(before, qualifier):
    assert Text(before + b"name").qualifier_before(len(before)) == qualifier


@pytest.mark.parametrize(
    ("apart", "lead"),
    [
        (b"", b"// a\n/* b */\n"),
        (b"// a\n\n", b"// b\n"),
        (b"x; // a\n", b""),
        (b"// a\n" + b"x;\n" * 100, b""),
    ],
)
def test_the_comments_directly_above(apart, lead):
    assert Text(apart + lead + b"f();").lead_start(len(apart + lead)) == len(apart)


def test_comments_and_directives_by_place():
    text = Text(b"a; /*b*/ // c\n// d\n#if E\n#endif\n")
    assert text.trail_end(2) == 13
    assert text.comments_in(4, 15) == [Span(9, 13), Span(14, 18)]
    assert [directive.name for directive in text.directives_in(0, 25)] == [b"if"]


def test_small_helpers():
    assert list(words_with(b"ab xaby_ab c ab", b"ab")) == [(0, 2), (3, 10), (13, 15)]
    assert squeeze(b" a\t,\r\nb ") == b"a,b"
    assert show(b" a\n \xff") == "a \ufffd"
    assert end_of(re.compile(b"b+"), b"abbc", 1) == 3
    assert end_of(re.compile(b"b+"), b"abbc", 0) == 0
    assert [Span(1, 3).holds(offset) for offset in range(4)] == [False, True, True, False]
