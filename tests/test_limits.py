"""Past a limit the refusal is clear, under caps on memory and processor time."""

import json

import pytest

from kregmod.cpp.text import MAX_FILE_BYTES, MAX_NESTING
from support import WINDOWS, codes, kregmod_process, provider, write

PLAIN = provider("Abs")
ENTRY = "#define M0(x) BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, x)>\n"
DOUBLING = "".join(f"#define M{n + 1}(x) M{n}(x), M{n}(x)\n" for n in range(30))
GROWING = "".join(f"#define M{n + 1}(x) M{n}(x##x##x##x)\n" for n in range(30))
CHAIN = " || ".join(['t == DataTypeUtils::ToType("float")'] * 5000)
TOO_MUCH = {
    "size": lambda: PLAIN + " " * MAX_FILE_BYTES,
    "braces": lambda: "void f() " + "{" * 100_000 + "}" * 100_000 + "\n" + PLAIN,
    "conditionals": lambda: "#if A\n" * 100_000 + "#endif\n" * 100_000 + PLAIN,
    "branches": lambda: "#if A\n" + "#elif B\n" * 100_000 + "#endif\n" + PLAIN,
    "function": lambda: PLAIN.replace("  for (", "  f();\n" * 200_000 + "  for ("),
    "parentheses": lambda: PLAIN.replace(": function_table", ":" + "(" * 20_000 + "function_table" + ")" * 20_000),
    "doubling macros": lambda: ENTRY + DOUBLING + provider("Abs", entries="M30(Abs),\n"),
    "doubling macros outside a table": lambda: ENTRY + DOUBLING + provider("Abs", more="void g() { h(M30(Abs)); }"),
    "growing macros": lambda: ENTRY + GROWING + provider("Abs", entries="M30(Abs),\n"),
    "recursive macros": lambda: "#define A(x) B(x)\n#define B(x) A(x)\n" + provider("Abs", entries="A(Abs),\n"),
    "chain": lambda: f"bool f(Type t) {{ return {CHAIN}; }}\n",
}


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def checked(folder, text):
    write(folder, {"provider.cc": text})
    return json.loads(
        kregmod_process(folder, "check", "--format", "json", status=1, preexec_fn=None if WINDOWS else capped).stdout
    )


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit(name, tmp_path):
    result = checked(tmp_path, TOO_MUCH[name]())
    assert (codes(result["findings"]), result["changes"]) == (["limit-exceeded"], [])


@pytest.mark.parametrize("piece", ['" \\', "' ", "// remark\n", "namespace ", "BuildKernelCreateInfoFn "])
def test_long_runs_that_could_make_a_search_start_again_and_again(piece, tmp_path):
    assert checked(tmp_path, piece * 50_000 + "\n\n;\n" + PLAIN)["totals"]["tables_moved"] == 1


def test_just_inside_the_limits(tmp_path):
    depth = MAX_NESTING - 3
    text = "#if A\n" * depth + PLAIN.replace("Run() {", "Run() " + "{" * depth).replace(
        "());\n}", "());\n" + "}" * depth
    )
    assert checked(tmp_path, text + "#endif\n" * depth)["totals"]["tables_moved"] == 1
