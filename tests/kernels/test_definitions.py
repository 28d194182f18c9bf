"""The index of definitions, against the real preprocessor."""

# ruff: noqa: E501

import re
import shutil
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from kernel_trees import FRAMEWORK, INCLUDE, OP_KERNEL, class_name, defined, source
from kregmod.cpp.conditions import all_of, satisfy
from kregmod.cpp.includes import Includes
from kregmod.kernels.definitions.files import Definitions
from kregmod.kernels.definitions.unit import Unit
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import Tree
from support import need, run, write

DEFINE = "ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, 1, kEp, Builder().Add(1, 2), Kernel<int, int>);"
TYPED = "ONNX_OPERATOR_TYPED_KERNEL_EX(op, kOnnxDomain, 1, T, kEp, Builder(), Kernel<T>);"
REG = f"#define REG(op) {DEFINE}\n"
OTHER = REG.replace("1, kEp", "2, kEp")


def index(files):
    files = {FRAMEWORK: OP_KERNEL, **files}
    data = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    with TemporaryDirectory() as empty:
        return Definitions(Includes(Tree(Path(empty), Config()).with_texts(data)))


def deep(levels):
    wrappers = "".join(f"#define W{level + 1}(op) W{level}(op)\n" for level in range(levels))
    return f"#define W0(op) {DEFINE}\n{wrappers}W{levels}(Abs)\n"


UNITS = {
    "plain": source(defined("Abs 6-12 float") + "// " + defined("Neg 1") + f"/*\n{defined('Erf 1')}*/\n"),
    "written out": source(f"template <> const char* BuildKernelCreateInfo<{class_name('Abs 1')}>() {{ return 0; }}\n"),
    "named in full": source("template <> int BuildKernelCreateInfo<kEp_Abs_kOnnxDomain_ver6_12_float>() {}\n"),
    "head only": source("#define HEAD(c) template <> int BuildKernelCreateInfo<c>()\n"
                        f"HEAD({class_name('Abs 1')}) {{}}\nHEAD({class_name('Neg 1')});\n"),
    "spliced": source(defined("Abs 1").replace(", ", ", \\\n").replace("EX(", "EX \\\n(")),
    "deep": source(deep(1500)),
    "redefined": source(f"{REG}REG(Abs)\n#undef REG\n{OTHER}REG(Neg)\n"),
    "list of types": source(f"#define EACH(F, op) F(op, float) F(op, double)\n#define R(op, T) {TYPED}\nEACH(R, Abs)\n"),
    "pasted name": source("#define R(kind, ...) ONNX_OPERATOR_##kind##_EX(__VA_ARGS__)\nR(KERNEL, Abs, kD, 1, kEp, b, K)\n"),
    "joined name": source(f"#define CAT(a, b) a##b\n#define REG_ONE(op) {DEFINE}\nCAT(REG_, ONE)(Abs)\n"),
    "picked by count": source(f"{REG}#define R2(op, T) {TYPED}\n#define PICK(a, b, c, ...) c\n"
                              "#define R(...) PICK(__VA_ARGS__, R2, REG)(__VA_ARGS__)\nR(Abs) R(Neg, int)\n"),
    "alias": source("#define KERNEL ONNX_OPERATOR_KERNEL_EX\n#define V 7\nKERNEL(Abs, kD, V, kEp, b, K)\n"),
    "guarded": source(f"#ifdef A\n{defined('Abs 1')}#elif B\n{defined('Neg 1')}#endif\n#if 0\n{defined('Erf 1')}#endif\n"),
    "guarded macro": source(f"#ifdef A\n{REG}#else\n#define REG(op)\n#endif\nREG(Abs)\n#if B\nREG(Neg)\n#endif\n"),
    "overridden macro": source(f"{REG}#if A && B\n#undef REG\n{OTHER}#endif\nREG(Abs)\n"),
    "default macro": source(f"{REG}#ifndef REG\n{OTHER}#endif\nREG(Abs)\n"),
    "guarded argument": source("ONNX_OPERATOR_KERNEL_EX(Abs, kD,\n#if A\n1,\n#else\n2,\n#endif\nkEp, B({1, 2}), K)\n"),
    "from headers": '#include "outer.h"\nOUTER(Abs)\n',
    "from either header": f'{INCLUDE}#if A\n#include "inner.h"\n#else\n#include "other.h"\n#endif\nREG(Abs)\n',
    "hook of a header": f'#include "outer.h"\n#define HOOK(op) {DEFINE}\nCALL_HOOK\n',
    "fragment": source(f'{REG}#if A\n#include "list.inc"\n#endif\n#undef REG\n{OTHER}#include "list.inc"\n'),
    "guarded fragment": source(f'{REG}#include "once.h"\n#include "once.h"\n'),
    "whole fragment": f'{INCLUDE}#include "whole.inc"\n',
}  # fmt: skip
HEADERS = {
    "outer.h": '#pragma once\n#include "inner.h"\n#define OUTER(op) REG(op) REG(op##Grad)\n#define CALL_HOOK HOOK(Erf)\n',
    "inner.h": f'#ifndef INNER_H\n#define INNER_H\n#include "outer.h"\n{INCLUDE}{REG}#endif\n',
    "other.h": f"#pragma once\n{OTHER}",
    "list.inc": "REG(Abs)\n#if B\nREG(Neg)\n#endif\n",
    "once.h": "#pragma once\nREG(Abs)\n",
    "whole.inc": defined("Abs 1"),
}


@pytest.mark.parametrize("name", UNITS)
def test_equals_the_preprocessor(name, tmp_path):
    need(shutil.which("g++"), "g++")
    files = {"a.cc": UNITS[name], **HEADERS}
    write(tmp_path, {FRAMEWORK: OP_KERNEL, **files})
    definitions, gaps, _ = index(files).of_file("a.cc")
    assert definitions
    assert not gaps
    for size in range(3):
        for on in combinations("AB", size):
            flags = [f"-D{macro}" for macro in on]
            text = run("g++", "-E", "-P", "-Iinclude/onnxruntime", *flags, "a.cc", cwd=tmp_path).stdout
            real = re.findall(r"BuildKernelCreateInfo<\s*(k\w+)\s*>\(\)\s*\{", text)
            values = {"A": None, "B": None} | dict.fromkeys(on, 1)
            found = [item.identifier.decode() for item in definitions if satisfy(all_of(item.guards), values)]
            assert sorted(found) == sorted(real)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_place_namespace_and_signature(saved):
    wrapper = f"#define IN_CUDA(op) \\\n  namespace cuda {{ {DEFINE} }}\n"
    text = source(f"{wrapper}#ifdef A\n  IN_CUDA(Abs)\n#endif\n")
    (item,) = index({"a.cc": saved(text)}).all
    assert (item.path, item.position, item.guards) == ("a.cc", (6, 3), ("defined(A)",))
    assert item.namespace == (b"onnxruntime", b"cuda")
    assert item.signature == ("kEp", "kOnnxDomain", "Abs", 1, None, ())


def test_fragment_counts_where_it_is_included():
    found = index({"a.cc": source('#include "whole.inc"\n'), "whole.inc": HEADERS["whole.inc"]}).all
    assert [(item.path, item.namespace) for item in found] == [("whole.inc", (b"onnxruntime",))]


@pytest.mark.parametrize(
    "body",
    [
        "SPECIALIZE(C) static bool added = Add(&BuildKernelCreateInfo<C>);",
        "static Registrar registrar_##op(#op, d, v, builder);",
    ],
)
def test_macro_that_registers_without_a_table(body):
    body = body.replace("(C)", "(<C>)").replace("<C>", "<ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, d, v, op)>")
    body = body.replace("(<", "(").replace(")>) static", ")) static")
    adapter = (
        "#pragma once\n#undef ONNX_OPERATOR_KERNEL_EX\n#define ONNX_OPERATOR_KERNEL_EX(op, d, v, ep, builder, ...) "
    )
    files = {
        "adapter.h": f"{adapter}{body}\n",
        "a.cc": f'{INCLUDE}#include "adapter.h"\n{defined("Abs 1")}',
        "b.cc": source(defined("Neg 1")),
    }
    assert [(item.signature.operator, item.registers_itself) for item in index(files).all] == [
        ("Abs", True),
        ("Neg", False),
    ]


BOMB = "".join(f"#define B{level + 1}(op) B{level}(op) B{level}(op)\n" for level in range(60))
WIDE = f"#define D(x) x x x x x x x x\n{REG}REG({'D(' * 30}x{')' * 30})\n"


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"a.cc": source(f"#define B0(op) {DEFINE}\n{BOMB}B60(Abs)\n")}, "limit-exceeded"),
        ({"a.cc": source(WIDE)}, "limit-exceeded"),
        ({"a.cc": source(f"#define I(x) x\n{REG}REG({'I(' * 5000}x{')' * 5000})\n")}, "limit-exceeded"),
        ({"a.cc": source(f'{REG}#include "b.inc"\n'), "b.inc": '#include "b.inc"\nREG(Abs)\n'}, "include-cycle"),
        ({"a.cc": source("REG(Abs)\n"), "other.h": HEADERS["other.h"]}, "unknown-macro"),
        ({"a.cc": source(defined("Abs 1 std::string"))}, "unparsable"),
        ({"a.cc": source(f"{REG}REG(Abs, Neg)\n")}, "unparsable"),
        ({"a.cc": source(defined("Abs 1")).encode("utf-16")}, "unsupported-encoding"),
    ],
)
def test_what_cannot_be_read_is_a_gap(files, code):
    found = index({**files, "z.cc": source(defined("Erf 1"))})
    assert [gap.code for gap in found.gaps] == [code]
    assert found.all[-1].path == "z.cc"


def test_one_file_expands_no_other_source(monkeypatch):
    found = index({"a.cc": source(defined("Abs 1")), "b.cc": source(defined("Neg 1"))})
    read, asked = Unit._read, []
    monkeypatch.setattr(Unit, "_read", lambda unit, path, *rest: asked.append(path) or read(unit, path, *rest))
    assert len(found.of_file("a.cc").definitions) == 1
    assert asked == ["a.cc"]


def test_files_that_a_header_affects():
    files = {"a.cc": UNITS["from headers"], "b.cc": UNITS["plain"], "c.cc": '#include "outer.h"\n', **HEADERS}
    sources = [path for path in index(files).affected_by(["inner.h", "gone.cc", "a.md"]) if path.endswith(".cc")]
    assert sources == ["a.cc", "gone.cc"]


def test_many_unlike_wrappers_in_a_header():
    wrappers = "".join(f"#define W{number}(op) {DEFINE}\n" for number in range(40))
    found = index({"w.h": f"#pragma once\n{INCLUDE}{wrappers}", "a.cc": '#include "w.h"\nW39(Abs)\n'}).all
    assert [item.signature.operator for item in found] == ["Abs"]
