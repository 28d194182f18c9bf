"""The model of one provider file: its tables, entries, declarations, references and uses."""

import pytest

from kregmod.kernels.names.lookup import Lookup, hidden_name
from kregmod.kernels.source import Source, file_is_skipped, may_hold_tables
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.kernels.tables.placement import has_c_linkage, obstacle_above
from kregmod.workspace.settings import Config

SHORTHAND = {
    "$Fn": "BuildKernelCreateInfoFn",
    "$Build": "BuildKernelCreateInfo",
    "$Name": "ONNX_OPERATOR_KERNEL_CLASS_NAME",
    "$Abs": "ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpu, kOnnx, 13, Abs)",
}
TABLE = "static const $Fn table[] = {$Build<$Abs>};"
ABS = b"kCpu_kOnnx_13_Abs"


def spell(code):
    for short, full in SHORTHAND.items():
        code = code.replace(short, full)
    return code.encode()


def read(code, *headers):
    return Source(spell(code), Config(), [read(header) for header in headers])


def entries_of(elements, above=""):
    return read(f"{above}\n$Fn table[] = {{\n{elements}\n}};").tables[0].entries


def test_a_local_table():
    source = read("namespace a { void Register() { using namespace b::c; using d::E; " + TABLE + " } }")
    (table,) = source.tables
    assert source.text.data[table.start : table.end] == spell(TABLE)
    assert (table.name, table.namespace, table.function.name) == (b"table", (b"a",), b"Register")
    assert list(table.specifiers) == [b"static", b"const"]
    assert (table.usings, table.local_names, table.obstacle) == ((b"b::c",), {b"E"}, None)
    assert not table.has_sentinel


def test_the_kinds_of_entries():
    entries = entries_of("$Build<void>,\n#if A\n&ns::$Build<struct $Abs>,\n#endif\nnullptr, pick<1, 2>(3), $Build<T>")
    assert [entry.kind for entry in entries] == ["sentinel", "kernel", "null", "other", "other"]
    kernel = entries[1]
    assert (kernel.kernel.key, kernel.keyword, kernel.guards, kernel.is_qualified) == (ABS, b"struct", ("A",), False)
    assert entries[3].spelling == b"pick<1, 2>(3)"


def test_entries_through_macros():
    above = "#define ALIAS(op) class $Name(kCpu, kOnnx, 13, op)\n#define TWO(a, b) $Build<ALIAS(a)>, $Build<ALIAS(b)>"
    first, second = entries_of("TWO(Abs, Neg)", above)
    assert (first.kernel.key, first.keyword, first.wrapper, first.alias) == (ABS, b"class", b"TWO", b"ALIAS")
    assert (second.kernel.signature.operator, second.start) == ("Neg", first.start)
    assert first.site == spell(above).index(b"ALIAS(a)")


@pytest.mark.parametrize(
    "above",
    [
        "",
        "#define ALIAS(op) ALIAS(op)",
        "#define ALIAS(a, b) $Abs",
        "#define ALIAS(op) $Name(kCpu, kOnnx, 6 + 7, op)",
        "#define Abs Neg\n#define ALIAS(op) $Name(kCpu, kOnnx, 13, op)",
        "#if A\n#define ALIAS(op) $Abs\n#endif",
    ],
)
def test_a_doubtful_alias_names_no_kernel(above):
    assert [entry.kind for entry in entries_of("$Build<ALIAS(Abs)>", above)] == ["other"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("std::vector<$Fn> all = {$Build<$Abs>};", "a container, not an array"),
        ("struct S { static constexpr $Fn table[] = {$Build<$Abs>}; };", "member of a class"),
        ("$Fn table[1][1] = {{$Build<$Abs>}};", "one-dimensional"),
        ("void f() { $Fn table[] = {$Build<$Abs>}, other; }", "several variables"),
        ("void f() { all.push_back($Build<$Abs>); }", "a container, but not in the initializer"),
        ("$Build<$Abs>,", "no table of this file"),
    ],
)
def test_what_is_no_plain_table_is_reported(code, cause):
    source = read(code)
    (problem,) = source.unread
    assert cause in problem.cause
    assert source.has_unknown_entries


def test_declarations_stand_at_namespace_scope():
    source = read("namespace a {\n#if A\nstruct $Abs;\n#endif\nclass Other; void f() { class $Abs; } }")
    (declaration,) = source.declarations
    assert (declaration.keyword, declaration.namespace, declaration.guards) == (b"struct", (b"a",), ("A",))


@pytest.mark.parametrize(
    ("code", "role", "key"),
    [
        ("auto info = $Build<$Abs>();", "use", ABS),
        ("class $Abs {};", "declaration", ABS),
        ("struct S { friend class $Abs; };", "use", ABS),
        ("typedef Other $Abs;", "alias", ABS),
        ("#define DEFINE class $Abs; template <> Info $Build<$Abs>() {}\nDEFINE", "definition", ABS),
        ("#define LOOP $Abs LOOP\nLOOP", "use", None),
        ("int i = $Name;", "use", None),
    ],
)
def test_references(code, role, key):
    (reference,) = read(code).references
    assert (reference.role, reference.kernel and reference.kernel.key) == (role, key)


@pytest.mark.parametrize(
    ("statements", "count"),
    [
        ("for (auto& entry : table) {}", 1),
        ("s.table; p->table; ns::table; offsetof(S, table);", 0),
        ("{ int table = 0; use(table); } use(table);", 1),
        ("for (auto table : table) use(table);", 1),
        ("auto f = [](int table) { return table; };", 0),
        ("int sizes[sizeof(table)];", 1),
    ],
)
def test_uses_of_a_local_table(statements, count):
    source = read(f"void f() {{ {TABLE} {statements} }}")
    uses = source.uses(source.tables[0])
    assert (len(uses.found), uses.unclear) == (count, None)


def test_a_capture_is_unclear():
    source = read(f"void f() {{ {TABLE} auto g = [&table] {{}}; }}")
    assert "captures" in source.uses(source.tables[0]).unclear.cause


def test_uses_go_to_the_table_of_their_namespace():
    source = read(
        f"namespace a {{ {TABLE} static_assert(table[0]); }} namespace b {{ {TABLE} }}"
        "void f() { use(::b::table); } void g() { use(a::table); }"
    )
    first, second = source.tables
    assert [use.asserted for use in source.uses(first).found] == [True, False]
    assert (source.owner(first).name, source.owner(second).name) == (b"g", b"f")


@pytest.mark.parametrize(
    ("code", "skipped"),
    [
        (f"void f() {{\n// kregmod: skip\n{TABLE}\n}}\nvoid g() {{ {TABLE} }}", [True, False]),
        (f"void f() {{ {TABLE} }}\n// kregmod: skip\nvoid g() {{ {TABLE} }}", [False, True]),
        (f"// kregmod: skip-file\nvoid f() {{ {TABLE} }} void g() {{ {TABLE} }}", [True, True]),
        (f"void f() {{ {TABLE} }}\n// kregmod: skip", [True]),
        (f"// kregmod: skipping\n{TABLE}", [False]),
    ],
    ids=["table", "function", "file", "nothing", "other word"],
)
def test_skip_comments(code, skipped):
    source = read(code)
    assert [source.is_skipped(table.start) for table in source.tables] == skipped
    assert file_is_skipped(source.text.data) == any(skipped)


def test_commented_out_code():
    source = read("  // class $Abs;\n/* class $Abs; or not */\n$Fn table[] = {\n// See (\n// $Build<$Abs>,\n};")
    data = source.text.data
    (declaration,) = commented_declarations(source)
    assert data[declaration.start : declaration.end] == spell("// class $Abs;")
    (entry,) = commented_entries(source, source.tables[0])
    assert data[entry.site : entry.end] == spell("$Abs>")


def test_support_names():
    source = read("using $Fn = Info (*)(); template <class T> Info $Build(); template <> Info $Build<void>() {}")
    found = [(item.name, item.specialization) for item in source.support_names]
    assert found == [(spell("$Build"), False), (spell("$Build"), True), (spell("$Fn"), False)]
    assert not may_hold_tables(source.text.data, Config())
    assert may_hold_tables(spell(TABLE), Config())


@pytest.mark.parametrize(
    ("code", "homes"),
    [
        ("class $Abs; namespace a { class $Abs; @ }", {(b"a",)}),
        ("class $Abs; namespace a { @ class $Abs; }", {()}),
        ("class $Abs; namespace a {\n#if A\nclass $Abs;\n#endif\n@ }", {(), (b"a",)}),
        ("namespace a { class $Abs; } @", set()),
        ("namespace a { class $Abs; } using namespace a; @", {(b"a",)}),
        ("namespace { class $Abs; } @", {(b"",)}),
        ("namespace a { class $Abs; } void a::f() { @ }", {(b"a",)}),
        ("namespace a { namespace b { class $Abs; } void f() { using namespace b; @ } }", {(b"a", b"b")}),
        ("namespace a { $Fn table[] = {$Build<class $Abs>}; }", {(b"a",)}),
        ("namespace header { @ }", {(b"header",)}),
    ],
)
def test_where_an_entry_finds_its_class(code, homes):
    source = read(code.replace("@", TABLE), "namespace header { class $Abs; }")
    assert Lookup(source).homes[source.tables[0]] == [homes]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("void f() { using other::$Build; @ }", "has its own"),
        ("void f() { class $Abs; @ }", "kernel class of its own"),
        ("struct S { class $Abs; }; void S::f() { @ }", "may have its own kernel class"),
        ("struct S { template <class T> Info $Build(); }; void S::f() { @ }", "may have its own"),
    ],
)
def test_hidden_names(code, cause):
    source = read(code.replace("@", TABLE))
    assert cause in hidden_name(source, Lookup(source), source.tables[0]).cause


@pytest.mark.parametrize(
    ("code", "obstacle"),
    [
        ("void f() {\n#if A\n@\n#endif\n}", None),
        ("void f() {\n#define A\n@ }", "directive-in-the-way"),
        ("#pragma omp declare simd\nvoid f() { @ }", "directive-in-the-way"),
        ("#if A\nnamespace a {\n#endif\nvoid f() { @ }\n#if A\n}\n#endif", "conditional-scope"),
    ],
)
def test_room_above_a_function(code, obstacle):
    source = read(code.replace("@", TABLE))
    (table,) = source.tables
    problem = obstacle_above(source, table.function, table.end)
    assert (problem and problem.code) == obstacle


def test_c_linkage():
    source = read(f'extern "C" {{ namespace a {{ {TABLE} }} }} {TABLE}')
    assert [has_c_linkage(source, table.start) for table in source.tables] == [True, False]
