"""Parsing one item, and naming its function."""

import pytest

from kregmod.cpp.macros import MacroTable
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.syntax import Syntax
from kregmod.cpp.text import MAX_PARSED_BYTES, Span, Text, Unreadable, words_with


class NamingMacros(MacroTable):
    naming = frozenset({b"CLASS_NAME"})

    def mentions(self, code):
        return list(words_with(code, b"CLASS_NAME"))


class Parsed:
    """The item around the word `here`."""

    def __init__(self, data, initializers=()):
        text = Text(data)
        preprocessor = Preprocessor(text)
        outline = Outline(preprocessor)
        self.syntax = Syntax(outline, NamingMacros(preprocessor), list(initializers))
        start = data.index(b"here")
        self.body = outline.body_at(start)
        self.path = self.syntax.path_to(self.body, Span(start, start + 4))
        self.function = self.syntax.function(self.body, self.path)
        self.item = data[slice(*self.syntax.item(self.body))]


@pytest.mark.parametrize(
    ("data", "name", "template", "in_class"),
    [
        (b"void f() { here; }", b"f", False, False),
        (b"const T& a :: b::f() { here; }", b"a::b::f", False, False),
        (b"T* f() { auto g = [] { here; }; }", b"f", False, False),
        (b"template <class T> void S<T>::f() { here; }", b"S::f", True, False),
        (b"struct A { class B { void f() { here; } }; };", b"A::B::f", False, True),
        (b"union { void f() { here; } };", b"f", False, True),
        (b"void f() { struct L { void g() { here; } }; }", b"f", False, False),
        (b"API Status f() { here; }", b"f", False, False),
    ],
)
def test_functions(data, name, template, in_class):
    parsed = Parsed(data)
    function = parsed.function
    assert (function.full_name, function.template, function.in_class) == (name, template, in_class)
    assert function.item == (0, len(data))
    assert function.body.holds(data.index(b"here"))
    assert parsed.syntax.function(parsed.body, parsed.path) == function


def test_a_path_outside_any_function():
    parsed = Parsed(b"int a[] = {here};")
    assert parsed.function is None
    kinds = [node.type for node in parsed.path]
    assert kinds == ["translation_unit", "declaration", "init_declarator", "initializer_list", "identifier"]
    assert parsed.syntax.text(parsed.path[-1]) == b"here"


@pytest.mark.parametrize(
    ("before", "head"),
    [
        (b"DEFINE(a)\n\n", b""),
        (b"DEFINE\n// About f.\n", b""),
        (b"CLASS_NAME(a)\n", b""),
        (b"#define DEFINE(a) int a;\nDEFINE(a)\n", b""),
        (b"#define INLINE inline\n", b"INLINE\n"),
        (b"", b"UNKNOWN\n"),
    ],
)
def test_a_macro_statement_is_no_part_of_the_item(before, head):
    function = head + b"void f() { here; }"
    assert Parsed(before + function).item == function


def test_a_macro_may_be_the_whole_head():
    assert Parsed(b"TEST(a, b)\n\n{ here; }").item.startswith(b"TEST")


def test_what_defeats_the_grammar_is_left_out():
    data = b"void f() { CLASS_NAME(a, 1, unsigned int) x; CLASS_NAME y; T t[] = { ) ( { ) ( } }; here; }"
    outer = Span(data.index(b"{ ) ( {"), data.index(b"; here"))
    inner = Span(data.index(b"{ ) ( }"), outer.end - 2)
    assert Parsed(data).path[0].has_error
    assert not Parsed(data, [outer, inner]).path[0].has_error


def test_parsing_is_bounded():
    with pytest.raises(Unreadable, match="larger than 512 KB"):
        Parsed(b"void f() { here;" + b" " * MAX_PARSED_BYTES + b"}")
    with pytest.raises(Unreadable, match="expressions nest"):
        Parsed(b"void f() { " + b"!" * 2100 + b"here; }")
