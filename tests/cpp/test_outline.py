"""Namespaces, bodies and top-level items."""

import pytest

from kregmod.cpp.outline import Outline, show_namespace
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import MAX_NESTING, Text, Unreadable


def outline_of(data):
    text = Text(data)
    return Outline(Preprocessor(text))


@pytest.mark.parametrize(
    ("data", "namespace"),
    [
        (b"HERE", ()),
        (b"namespace a { namespace b::c { HERE } }", (b"a", b"b", b"c")),
        (b"namespace a { namespace b {} HERE }", (b"a",)),
        (b"namespace { HERE }", (b"",)),
        (b'namespace a { extern "C" { HERE } }', (b"a",)),
        (b"namespace a::inline b { HERE }", (b"a", b"b")),
        (b"struct my_namespace { HERE };", ()),
        (b"namespace a { /* } */ auto s = '}'; HERE }", (b"a",)),
        (b"#if 0\nnamespace a {\n#else\nnamespace b {\n#endif\nHERE }", (b"b",)),
        (b"#if 0\n}\n#endif\nHERE", ()),
    ],
)
def test_namespaces(data, namespace):
    assert outline_of(data).namespace_at(data.index(b"HERE")) == namespace


def test_blocks():
    data = b'int i; inline namespace a { extern "C" { HERE } } namespace b {}'
    outline = outline_of(data)
    inline, linkage, plain = outline.blocks
    assert (inline.head, inline.inline, plain.inline) == (7, True, False)
    assert outline.block_at(data.index(b"HERE")) is linkage
    assert (linkage.linkage, linkage.parent) == (True, inline)
    assert outline.closing[plain.open] == len(data) - 1


def test_only_outermost_braces_are_bodies():
    outline = outline_of(b"f() { {} } g")
    assert outline.bodies == [(4, 10)]
    assert [outline.body_at(offset) for offset in (3, 4, 9, 10)] == [None, (4, 10), (4, 10), None]
    assert outline.between_bodies() == [(0, 4), (10, 12)]


@pytest.mark.parametrize(
    ("before", "item"),
    [
        (b"", b"void f() { HERE }"),
        (b"int i; ", b"struct S { HERE };"),
        (b"void g() {} ", b"[[nodiscard]] int f() { HERE }"),
        (b"int i; ", b"S::S() : a{1}, b{2} { HERE }"),
        (b"int i; ", b"void f(S s = {}) { HERE }"),
        (b"int i; ", b"void f() try {} catch (...) { HERE }"),
        (b"int i; ", b"template <class T> requires requires(T t) { t + 1; } void f() { HERE }"),
        (b"template <class T> void g() requires C<T> {} ", b"void f() { HERE }"),
        (b"namespace a { void g() {} } ", b"void f() { HERE }"),
    ],
)
def test_items(before, item):
    data = before + item + b" int after;"
    outline = outline_of(data)
    body = outline.body_at(data.index(b"HERE"))
    assert data[slice(*outline.item(body))] == item


def test_one_branch_stays_of_those_that_open_a_brace():
    outline = outline_of(b"#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}\n#if B\nh();\n#else\ni();\n#endif\n")
    assert outline.structure.split() == [b"void", b"f()", b"{", b"}", b"h();", b"i();"]


def test_a_conditional_namespace_is_doubtful():
    assert outline_of(b"int i;\n#if A\nnamespace a {\n#endif\n#if A\n}\n#endif\n").doubtful_from == 7
    whole = b"#if A\nnamespace a {}\n#endif\n"
    assert outline_of(whole).doubtful_from == len(whole)


def test_using_directives():
    assert outline_of(b"using a::b; using namespace c::d;").usings == [(12, 33, b"c::d")]


@pytest.mark.parametrize(
    ("data", "cause"), [(b"{} }", "closes nothing"), (b"{ {}", "never closed"), (b"{" * (MAX_NESTING + 1), "nest")]
)
def test_broken_braces(data, cause):
    with pytest.raises(Unreadable, match=cause):
        outline_of(data)


def test_showing_a_namespace():
    assert show_namespace((b"a", b"")) == "a::(anonymous)"
    assert show_namespace(()) == "the global namespace"
