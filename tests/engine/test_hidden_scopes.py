"""Code whose scope or head is not what it seems is migrated correctly, or refused."""

import pytest

import kregmod
from support import SENTINEL, codes, declaration, entry, function, provider, small_tree, snapshot, write

TABLE = function(SENTINEL + entry("Abs"), "Register")
CALL = "void Run() { inner::Register(); }\n"


def in_onnxruntime(body, header="more.h"):
    return f'#include "kernel.h"\n#include "{header}"\nnamespace onnxruntime {{\n{declaration("Abs")}\n{body}}}\n'


HIDDEN = {
    "macros of a header": ("#define A namespace inner {\n#define Z }\n", f"A\n\n{TABLE}\nZ\n{CALL}"),
    "in lower case, in the head": ("#define in(n) namespace n {\n#define out }\n", f"in(inner)\n{TABLE}out\n{CALL}"),
    "through another macro": (
        "#define BRACE {\n#define A namespace inner \\\n BRACE\n#define Z }\n",
        f"A\n\n{TABLE}\nZ\n{CALL}",
    ),
    "a closing macro in the head": (
        "#define A namespace inner {\n#define Z }\n",
        f"A\nint unrelated;\nZ\n{TABLE}void Run() {{ Register(); }}\n",
    ),
    "a macro that opens a function": (
        "#define A void Run() {\n#define Z }\n",
        "A\n\n" + TABLE.partition("\n")[2].removesuffix("}\n") + "Z\n",
    ),
    "included files": ("", f'#include "open.h"\n{TABLE}#include "close.h"\n{CALL}'),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_hidden_scope(name, tmp_path, execute):
    header, body = HIDDEN[name]
    small_tree(tmp_path, in_onnxruntime(body))
    write(tmp_path, {"more.h": header, "open.h": "namespace inner {\n", "close.h": "}\n"})
    before = execute("c++", tmp_path / "provider.cc")
    plan = kregmod.plan(tmp_path)
    assert plan.changes == ()
    assert {finding.severity for finding in plan.findings} == {"refusal"}
    assert "kEp_Abs" in before


@pytest.mark.parametrize("comment", ["// {}", "/* {} */", "/*\n * {}\n */"])
def test_headers_whose_comments_balance_their_braces(comment, tmp_path):
    small_tree(tmp_path, in_onnxruntime(HIDDEN["included files"][1]))
    opening, closing = comment.format("}"), comment.format("namespace inner {")
    write(tmp_path, {"more.h": "", "open.h": f"namespace inner {{  {opening}\n", "close.h": f"}}  {closing}\n"})
    plan = kregmod.plan(tmp_path)
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


def test_macro_from_outside_the_tree_that_sounds_like_a_scope(tmp_path):
    plan = kregmod.plan(small_tree(tmp_path, in_onnxruntime(f"ACME_NS_BEGIN\n\n{TABLE}\nACME_NS_END\n")))
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


def test_declarations_in_a_fragment_keep_their_namespace(tmp_path, execute):
    small_tree(tmp_path, in_onnxruntime(f'namespace inner {{\n#include "own.inc"\n{TABLE}}}\n{CALL}'))
    write(tmp_path, {"more.h": "", "own.inc": declaration("Abs")})
    before = execute("c++", tmp_path / "provider.cc")
    kregmod.apply(kregmod.plan(tmp_path))
    assert "register_table" in (tmp_path / "provider.cc").read_text()
    assert execute("c++", tmp_path / "provider.cc") == before


@pytest.mark.parametrize(("where", "stays"), [("other.cc", False), ("other.h", True)])
def test_a_source_outside_the_unit_has_no_say(where, stays, tmp_path):
    namesake = f"namespace onnxruntime::contrib {{\n{declaration('Abs')}}}\n"
    write(small_tree(tmp_path, provider("Abs")), {where: namesake, "test.cc": f'#include "{where}"\n'})
    kregmod.apply(kregmod.plan(tmp_path))
    assert (f"\n{declaration('Abs')}" in (tmp_path / "provider.cc").read_text()) == stays


@pytest.mark.parametrize("keyword", ["const", "static", "class"])
def test_keyword_that_is_a_macro(tmp_path, keyword):
    plan = kregmod.plan(small_tree(tmp_path, f"#define {keyword} {keyword}\n" + provider("Abs")))
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


FRAGMENT = declaration("Abs") + f"static const BuildKernelCreateInfoFn table[] = {{\n{entry('Abs')}}};\n"
LOOP = "for (auto& entry : table) Add(entry());"


@pytest.mark.parametrize("name", ["part.inc", "part.h", "part.cc"])
@pytest.mark.parametrize(
    "body", [f'#include "NAME"\nvoid Run() {{ {LOOP} }}', f'void Run() {{\n#include "NAME"\n{LOOP} }}']
)
def test_fragment_inside_another_files_braces(tmp_path, name, body):
    text = f'#include "kernel.h"\nnamespace onnxruntime {{\n{body.replace("NAME", name)}\n}}\n'
    plan = kregmod.plan(write(small_tree(tmp_path, text), {name: FRAGMENT}))
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ('#include "open.h"', "}"),
        ('#include "open.h"', '#include "close.h"'),
        ('#include "indirect.h"', '#include "close.h"'),
        ('#include "macros.h"\nIN', "}"),
        ('#include "macros.h"\nIN', "OUT"),
        ("ACME_BEGIN_NAMESPACE", "ACME_END_NAMESPACE"),
        ("namespace outer <%", "%>"),
    ],
)
def test_provider_inside_braces_that_its_includer_does_not_show(tmp_path, above, below):
    files = {
        "open.h": "namespace outer {\n",
        "close.h": "}\n",
        "indirect.h": '#include "open.h"\n',
        "macros.h": "#define IN namespace outer {\n#define OUT }\n",
        "unity.cc": f'#include "kernel.h"\n{above}\n#include "provider.cc"\n{below}\n',
    }
    plan = kregmod.plan(write(small_tree(tmp_path, provider("Abs")), files))
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


@pytest.mark.parametrize(
    "include",
    [
        '#include "middle.h"',
        '#include "sub//../provider.cc"',
        '#include /* why */ "provider.cc"',
        '#include \\\n"provider.cc"',
    ],
)
def test_provider_that_is_included_in_a_namespace_in_a_roundabout_way(tmp_path, include):
    files = {"unity.cc": f"namespace outer {{\n{include}\n}}\n"}
    files |= {"middle.h": '#include "provider.cc"\n'} if "middle" in include else {}
    plan = kregmod.plan(write(small_tree(tmp_path, provider("Abs")), files))
    assert (plan.changes, codes(plan.findings)) == ((), ["hidden-scope"])


@pytest.mark.parametrize("above", ["", "int first() { return 1; }", '/*\n#include "provider.cc"\n*/'])
def test_provider_above_the_braces_of_its_includer(tmp_path, above):
    unity = f'{above}\n#include "provider.cc"\n#include "open.h"\nNS_END\n'
    files = {"open.h": "namespace outer {\n", "unity.cc": unity}
    plan = kregmod.plan(write(small_tree(tmp_path, provider("Abs")), files))
    assert "provider.cc" in [change.path for change in plan.changes]


def test_header_that_is_included_at_the_top_is_migrated(tmp_path, execute):
    text = f'#include "part.h"\nnamespace onnxruntime {{\nvoid Run() {{ {LOOP} }}\n}}\n'
    write(small_tree(tmp_path, text), {"part.h": f'#include "kernel.h"\nnamespace onnxruntime {{\n{FRAGMENT}}}\n'})
    before = execute("c++", tmp_path / "provider.cc")
    kregmod.apply(kregmod.plan(tmp_path))
    assert "static_assert" in (tmp_path / "part.h").read_text()
    assert execute("c++", tmp_path / "provider.cc") == before


CHAIN = """bool G(const std::string* t) {
  return t == DataTypeUtils::ToType("float") || t == DataTypeUtils::ToType("int8");
}
"""
TYPES = """#include <string>
struct DataTypeUtils {
  static const std::string* ToType(const char* name) { return new std::string(name); }
};
"""
# In each, @ stands for the function's return type, name and parameters, and $ for its body.
HEADS = [
    "template <class T = int> requires requires(T t) { t + 1; }\n@ $",
    "template <class T = int> requires (sizeof(T) > 1) && requires { T{}; }\n@ $",
    "template <class T = int>\n@ requires requires(T t) { t + 1; } $",
    "template <int N = int{1} + 1>\n@ $",
    "@ noexcept(sizeof(int{}) > 9) $",
    "@ try $ catch (...) { throw; }",
    "@ try { throw 1; } catch (...) $",
    "#ifdef A\nstatic @\n#else\n@\n#endif\n$",
    "#define HEAD template <class T = int>\nHEAD\n\n@ $",
    'extern "C" {\n@ $\n}',
    'extern "C" @ $',
]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("code", "call"), [(TABLE, "Register();"), (CHAIN, 'std::puts(G({}) ? "y" : "n");')])
def test_unusual_head(tmp_path, execute, head, code, call):
    signature, _, body = code.partition(" {")
    text = head.replace("@", signature).replace("$", "{" + body.rstrip())
    small_tree(tmp_path, in_onnxruntime(f"{text}\nvoid Run() {{ {call} }}\n"))
    files = snapshot(write(tmp_path, {"more.h": TYPES}))
    before = execute("c++", tmp_path / "provider.cc", "-std=c++20")
    plan = kregmod.plan(tmp_path)
    kregmod.apply(plan)
    refused = {finding.severity for finding in plan.findings} == {"refusal"}
    assert refused == (snapshot(tmp_path) == files)
    assert execute("c++", tmp_path / "provider.cc", "-std=c++20") == before


TERMS = 't == DataTypeUtils::ToType("float")', 't == DataTypeUtils::ToType("int8")'
MACROS = "#define GENERIC(U) template <class U = int>\n#define HEAD GENERIC(U)\n#define NEVER && false\n"
UNCLEAR = {
    "a table below a header's head": (f"HEAD\n\n{TABLE}", "unclear-head"),
    "a chain below a header's head": (f"HEAD\n\n{CHAIN}", "unclear-head"),
    "a macro after the chain": (CHAIN.replace(";", " NEVER;"), "policy-unclear"),
    "an include before the chain": (CHAIN.replace("return ", 'return\n#include "never.inc"\n'), "policy-unclear"),
    "a macro named like a variable": (f"#define name 1\n{CHAIN}", "policy-unclear"),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_text_from_elsewhere_beside_the_change(name, tmp_path):
    body, code = UNCLEAR[name]
    write(small_tree(tmp_path, in_onnxruntime(body)), {"more.h": TYPES + MACROS, "never.inc": "false &&\n"})
    plan = kregmod.plan(tmp_path)
    assert (plan.changes, codes(plan.findings)) == ((), [code])


def test_words_around_a_removed_term_stay_apart(tmp_path):
    body = f"bool G(const std::string* t, bool a) {{ return ({TERMS[0]})or a or({TERMS[1]})or a; }}\n"
    kregmod.apply(kregmod.plan(write(small_tree(tmp_path, in_onnxruntime(body)), {"more.h": TYPES})))
    assert "(t)or a or a;" in (tmp_path / "provider.cc").read_text()


ABS = entry("Abs").strip().rstrip(",")
ENTRIES = SENTINEL + entry("Abs")
CONTAINERS = {
    "alias": f"using Fn = BuildKernelCreateInfoFn;\nstatic const Fn table[] = {{\n{ENTRIES}}};",
    "deduced": f"void Run() {{ static const std::array table = {{\n{ENTRIES}}}; }}",
    "structs": f'static const Row rows[] = {{{{"abs", {entry("Abs").rstrip(", ").strip()}}}}};',
    "loop over a list": f"void Run() {{ for (auto make : {{\n{entry('Abs')}}}) Add(make()); }}",
    "appended": f"void Run() {{ all.push_back({entry('Abs').strip().rstrip(',')}); }}",
    "wrapped": f"#define ABS {entry('Abs').strip().rstrip(',')}\nstatic const auto table = {{ABS, ABS}};",
    "assigned": f"void Run() {{ all[0] = &{ABS}; }}",
    "queued": f"void Run() {{ all.push({ABS}); }}",
    "streamed": f"void Run() {{ all << {ABS}; }}",
    "in a map": f"void Run() {{ all.try_emplace(1, {ABS}); }}",
    "made with a type": f"void Run() {{ auto all = make_array<Fn>({ABS}); }}",
    "arguments": f"void Run() {{ auto all = ListOf({ABS}, {ABS}); }}",
    "entries alone": ENTRIES,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_entries_in_another_container_get_a_finding(name, tmp_path):
    plan = kregmod.plan(small_tree(tmp_path, declaration("Abs") + CONTAINERS[name]))
    assert (plan.changes, [finding.code for finding in plan.findings]) == ((), ["unsupported-table"])


def test_entry_with_brackets_in_its_arguments_is_one_entry(tmp_path):
    odd = "BuildKernelCreateInfo<ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Vec<TY(float)>, Abs)>"
    (finding,) = kregmod.plan(small_tree(tmp_path, provider("Abs", entries=f"{SENTINEL}{odd},\n"))).findings
    assert odd in finding.cause
