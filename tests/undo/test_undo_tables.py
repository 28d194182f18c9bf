"""What `undo` does with tables that people changed after the migration."""

import pytest
from undoing import migrate, undo, undo_plan

from support import declaration, edit, entry, inlined, name, provider, small_tree, write

FUNCTION = "void Run() {\n"
LOOP = "  for (auto& entry : run_table) Add(entry());\n"


@pytest.fixture
def source(tmp_path):
    return migrate(small_tree(tmp_path, provider("Abs", "Neg"))) / "provider.cc"


def test_plain_file_comes_back_byte_for_byte(source):
    assert undo(source.parent) == []
    assert source.read_text() == provider("Abs", "Neg")


SHARED, IMMOVABLE = "table-shared", "table-immovable"
STAYS = {
    "second user": (FUNCTION, "int Count() { return sizeof(run_table); }\n" + FUNCTION, SHARED),
    "use outside functions": (FUNCTION, "const auto* all = run_table;\n" + FUNCTION, SHARED),
    "extern": ("static constexpr Build", "extern constexpr Build", SHARED),
    "declared above": (
        "static constexpr Build",
        "extern const BuildKernelCreateInfoFn run_table[3];\nconstexpr Build",
        SHARED,
    ),
    "macro": (FUNCTION, "#define FIRST run_table[0]\n" + FUNCTION, "unclear-use"),
    "directive": (FUNCTION, "#undef FEATURE\n" + FUNCTION, IMMOVABLE),
    "guarded function": (FUNCTION + LOOP + "}\n", f"#ifndef FEATURE\n{FUNCTION}{LOOP}}}\n#endif\n", IMMOVABLE),
    "other class in the function's namespace": (
        FUNCTION + LOOP + "}\n",
        f"namespace inner {{\n{declaration('Abs')}{FUNCTION}{LOOP}}}\n}}\nvoid Run() {{ inner::Run(); }}\n",
        IMMOVABLE,
    ),
}


@pytest.mark.parametrize("change", STAYS)
def test_table_that_cannot_move_stays_and_builds(source, change, execute):
    old, new, code = STAYS[change]
    edit(source, old, new)
    printed = execute("c++", source)
    assert code in undo(source.parent)
    text = source.read_text()
    assert "function_table" not in text
    assert "<class" not in text
    assert "static_assert" not in text
    assert execute("c++", source) == printed


def test_refusal_names_the_line_of_the_file_as_it_was(source):
    edit(source, *STAYS["second user"][:2])
    (finding,) = undo_plan(source.parent).findings
    assert "run_table[] = {" in source.read_text().splitlines()[finding.line - 1]


def test_file_that_another_includes_keeps_its_table(source):
    write(source.parent, {"unity.cc": '#include "provider.cc"\nint n = sizeof(onnxruntime::run_table);\n'})
    assert undo(source.parent) == [SHARED]
    assert "\nstatic constexpr BuildKernelCreateInfoFn run_table" in source.read_text()


def test_table_that_is_read_at_compile_time_stays_constexpr(source, execute):
    edit(source, LOOP, "  constexpr auto last = run_table[2];\n  Add(last());\n")
    printed = execute("c++", source)
    assert undo(source.parent) == [SHARED]
    assert "  static constexpr BuildKernelCreateInfoFn function_table" in source.read_text()
    assert execute("c++", source) == printed


def test_check_with_a_further_condition_stays_with_its_header(source, execute):
    edit(source, "static_assert(", "static_assert(sizeof(int) > 1 && ")
    assert undo(source.parent) == ["still-needed", SHARED]
    assert execute("c++", source)


def test_comment_at_the_include_of_the_checks_stays(source):
    edit(source, 'validation.h"', 'validation.h"  // for the check')
    assert undo(source.parent) == []
    assert "// for the check" in map(str.strip, source.read_text().splitlines())


def test_check_with_a_comment_in_it_stays(source, execute):
    edit(source, '"The disabled', '// why\n"The disabled')
    assert undo(source.parent) == ["still-needed", SHARED]
    assert "// why" in source.read_text()
    assert execute("c++", source)


def test_local_name_is_one_that_the_function_does_not_use(source, execute):
    edit(source, LOOP, '  const char* function_table = "own";\n  std::puts(function_table);\n' + LOOP)
    printed = execute("c++", source)
    assert undo(source.parent) == []
    assert "function_table_2[] = {" in source.read_text()
    assert execute("c++", source) == printed


def test_entry_that_may_find_an_outer_class_keeps_its_keyword(tmp_path, execute):
    table = f"static constexpr BuildKernelCreateInfoFn run_table[] = {{\n{inlined('Abs')}}};\n"
    inner = f"namespace inner {{\n{table}{FUNCTION}{LOOP}}}\n}}\nvoid Run() {{ inner::Run(); }}\n"
    text = f'#include "kernel.h"\nnamespace onnxruntime {{\n#ifdef FEATURE\n{declaration("Abs")}#endif\n{inner}}}\n'
    source = small_tree(tmp_path, text) / "provider.cc"
    printed = [execute("c++", source, *flags) for flags in ((), ("-DFEATURE",))]
    assert undo(tmp_path) == ["keyword-needed", IMMOVABLE]
    assert [execute("c++", source, *flags) for flags in ((), ("-DFEATURE",))] == printed


def test_wrapper_keeps_its_keyword_for_a_skipped_table(tmp_path, execute):
    def table(called, operator, mark=""):
        head = f"{mark}static constexpr BuildKernelCreateInfoFn {called}_table[] = {{ENTRY({operator})}};\n"
        return head + f"void {called}() {{\n  Add({called}_table[0]());\n}}\n"

    tables = table("First", "Abs") + table("Second", "Neg", "// kregmod: skip\n")
    wrapper = f"#define ENTRY(op) BuildKernelCreateInfo<class {name('op')}>\n"
    text = f'#include "kernel.h"\n{wrapper}namespace onnxruntime {{\n{tables}void Run() {{ First(); Second(); }}\n}}\n'
    source = small_tree(tmp_path, text) / "provider.cc"
    printed = execute("c++", source)
    assert undo(tmp_path) == ["text-dropped"]
    assert wrapper in source.read_text()
    assert "function_table[] = {ENTRY(Abs)}" in source.read_text()
    assert execute("c++", source) == printed


def test_table_that_cannot_be_read_is_reported_only_in_the_new_style(tmp_path):
    old = f"std::vector<BuildKernelCreateInfoFn> table = {{\n{entry('Abs')}}};\n"
    assert undo(small_tree(tmp_path, old)) == []
    assert undo(small_tree(tmp_path, old.replace("Info<", "Info<class "))) == ["unsupported-table"]


def test_skipped_file_stays_as_it_is(source):
    edit(source, "#include", "// kregmod: skip-file\n#include")
    assert undo_plan(source.parent).changes == ()
