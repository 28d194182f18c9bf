"""Combines scopes, headers, macros, guards and kinds of file, and builds each program before and after kregmod.

A case is wrong if `apply` or `sync` changes what the program registers, or if `verify` proves a migration that does.
Needs git and g++.
"""

from __future__ import annotations

import argparse
import os
import random
import subprocess
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from kregmod.cli import main as kregmod

Files = dict[str, str]

KERNEL_H = """#pragma once
extern "C" int puts(const char*);
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op##_##domain##_ver##since
#define ONNX_OPERATOR_KERNEL_EX(op, domain, since, ep) \\
  class ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op); \\
  static int defined_##op = puts("defined " #op); \\
  template <> Info BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op)>() { return {#op}; }
namespace ort {
struct Info { const char* name; };
using BuildKernelCreateInfoFn = Info (*)();
template <typename T> Info BuildKernelCreateInfo();
}
"""
_NAMESPACES = ("ort", "ort::inner", "ort::other")
_GUARDS = (
    *("", "", "", "#ifdef ON", "#ifndef ON", "#if LIB / 1000 >= 12", "#if LIB > 11999 && !defined(OFF)"),
    *("#if __LINE__ > 14", "#if FLAG", "#if LIB * 2 == 24000 ? 1 : 0", "#if INT_MAX > 1000", "#if __has_include(<a>)"),
)


def class_name(operator: str) -> str:
    return f"ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, {operator})"


def _guarded(guard: str, text: str) -> str:
    return f"{guard}\n{text}#endif\n" if guard else text


def _all_kernels() -> str:
    """Each kernel exists in each namespace, and says which one it is. `Missing` exists in none."""
    lines = ['#include "kernel.h"']
    for namespace in _NAMESPACES:
        for operator in ("Abs", "Neg"):
            lines.append(f"namespace {namespace} {{ class {class_name(operator)}; }}")
            kernel = f"BuildKernelCreateInfo<{namespace}::{class_name(operator)}>"
            lines.append(f'template <> ort::Info ort::{kernel}() {{ return {{"{namespace}::{operator}"}}; }}')
    return "\n".join(lines) + "\n"


def _namesake(rng: random.Random, files: Files) -> str:
    """Puts a second class `Abs` somewhere, and gives the lines that bring it into the provider."""
    spelling = rng.choice(
        [
            f"class {class_name('Abs')};",
            "DECLARE(Abs);",
            "DECLARE_TWICE(Abs);",
            "DECLARE_ABS;",
            "PASTE(A, bs);",
            "class kEp_Abs_kOnnxDomain_ver1;",
            "DECLARE_FOR(MY_EP, Abs);",
        ]
    )
    files["macros.h"] = (
        f"#define DECLARE(op) class {class_name('op')}\n#define MY_EP kEp\n#define PASTE(a, b) DECLARE(a##b)\n"
        "#define DECLARE_FOR(ep, op) class ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, kOnnxDomain, 1, op)\n"
    )
    files["more.h"] = '#include "macros.h"\n#define DECLARE_TWICE(op) DECLARE(op)\n#define DECLARE_ABS DECLARE(Abs)\n'
    scope = rng.choice(["namespace ort { @ }", "namespace ort { namespace other { @ } using namespace other; }"])
    text = '#include "kernel.h"\n#include "more.h"\n' + scope.replace("@", spelling) + "\n"
    where = rng.choice(["own", "o.h", "o.ipp", "o.xyz", "sub/o.cc", "computed", "includer", "forced"])
    if where == "own":
        return text
    if where == "includer":
        files["main.cc"] = text + files["main.cc"]
    elif where in ("computed", "forced"):
        files["o.h" if where == "computed" else "forced.h"] = text
        return '#define HEADER "o.h"\n#include HEADER\n' if where == "computed" else ""
    else:
        files[where] = text
        return f'#include "{where}"\n'
    return ""


def _migration_case(rng: random.Random) -> tuple[Files, str]:
    """A tree, and its provider as a careless hand would migrate it."""
    files = {"kernel.h": KERNEL_H, "forced.h": "", "main.cc": '#include "provider.cc"\n'}
    files["use.h"] = '#define USE_OTHER using namespace other\n#define RESTORE _Pragma("pop_macro(\\"FLAG\\")")\n'
    top = '#include "kernel.h"\n#include "use.h"\n#define FLAG 1\n#pragma push_macro("FLAG")\n#undef FLAG\n'
    top += _namesake(rng, files) if rng.random() < 0.5 else ""
    head, call, last = rng.choice(
        [("void Register()", "inner::Register();", "Neg")] * 4
        + [("static void Register()", "inner::Register();", "Neg"), ("inline void Register()", "", "Missing")]
        + [("template <int> void Register()", "\n#ifdef OFF\ninner::Register<1>();\n#endif\n", "Missing")]
    )
    first = rng.choice([""] * 8 + ["USE_OTHER;\n", "RESTORE\n", "#define FLAG 1\n", "%:define FLAG 1\n"])
    comment = rng.choice([""] * 8 + ["// From C:\\ \n\n", "// It's new.\n", "#if 0\nit's /* old\n#endif\n"])
    declarations = f"class {class_name('Abs')};\n{comment}class {class_name(last)};\n"
    if first.startswith("USE"):
        top += f"namespace ort::other {{ class {class_name('Neg')}; }}\n"
        declarations = f"class {class_name('Abs')};\n"
    entries = f"    BuildKernelCreateInfo<{class_name('Abs')}>,\n"
    entries += _guarded(rng.choice(_GUARDS), f"    BuildKernelCreateInfo<{class_name(last)}>,\n")
    table = f"static const BuildKernelCreateInfoFn function_table[] = {{\n{entries}}};\n"
    loop = "  for (auto& entry : function_table) puts(entry().name);\n"
    frame = f"{top}namespace ort {{\nnamespace inner {{\n@}}\n}}\nint main() {{ using namespace ort; {call} }}\n"
    files["provider.cc"] = frame.replace("@", f"{declarations}\n{head} {{\n{first}{table}{loop}}}\n")
    careless = f"{table.replace('<ONNX', '<class ONNX')}\n{head} {{\n{first}{loop}}}\n"
    careless = rng.choice([careless] * 3 + [careless.replace(">= 12", "> 12").replace("* 2", "* 3")])
    return files, frame.replace("@", careless)


def kernel_definition(operator: str) -> str:
    return f"ONNX_OPERATOR_KERNEL_EX({operator}, kOnnxDomain, 1, kEp)\n"


def _sync_case(rng: random.Random) -> tuple[Files, Files]:
    """A tree, and an edit to its definitions."""
    entries = "".join(f"    BuildKernelCreateInfo<class {class_name(op)}>,  // of {op}\n" for op in ("Abs", "Neg"))
    frame = '#include "kernel.h"\n{}namespace ort {{\n{}}}\n'
    table = f"static constexpr BuildKernelCreateInfoFn table[] = {{\n{entries}}};\n"
    run = "void Run() { for (auto& entry : table) puts(entry().name); }\n"
    files = {
        "kernel.h": KERNEL_H,
        "forced.h": "",
        ".gitignore": "gen/\n",
        "neg.cc": frame.format("", kernel_definition("Neg")),
    }
    files["main.cc"] = frame.format("", kernel_definition("Abs") + table + run) + "int main() { ort::Run(); }\n"
    wrapper = "ONNX_OPERATOR_KERNEL_EX(op, kOnnxDomain, 1, kEp)"
    operator = rng.choice(["Neg", "Neg", "Relu"])
    definition = rng.choice(
        [kernel_definition(operator)] * 4
        + ["", f"#define DEF(op, ...) __VA_OPT__({wrapper})\nDEF({operator}, 1)\nDEF(Floor)\n"]
        + [f"#define DEF(op) \\ \n  {wrapper}\nDEF({operator})\n", f"#define DEF\\\n(op) {wrapper}\nDEF({operator})\n"]
        + [f"#define DEF(op, ep) {wrapper.replace('kEp', 'ep')}\nDEF({operator}, THE_EP)\n"]
        + [f'#define OP {operator}\n#pragma push_macro("OP")\n#undef OP\n#define OP Floor\n#pragma pop_macro("OP")\n'
           f"#define DEF(op) {wrapper}\nDEF(OP)\n"]
        + [f"#if 0\nit's in ops/*.cc\n#endif\n{kernel_definition(operator)}/* end */\n"]
        + [f"#ifndef SEEN\n#define SEEN\n#ifdef SEEN\n{kernel_definition(operator)}#endif\n#endif\n"]
    )  # fmt: skip
    above = rng.choice(["", "", "#include <limits.h>\n", "#define FLAG 1\n"])
    text = frame.format(above, _guarded(rng.choice(_GUARDS), definition))
    where = rng.choice(["neg.cc"] * 4 + ["moved.cc", "neg.ipp", "neg.xyz", "gen/neg.inc", "neg.hip", "computed"])
    if where == "computed":
        return files, {"neg.cc": '#define FILE_ "neg.txt"\n#include FILE_\n', "neg.txt": text}
    is_compiled = where.endswith((".cc", ".hip"))
    return files, {"neg.cc": "" if is_compiled else f'#include "{where}"\n', where: text}


def _write(files: Files) -> None:
    for path, text in files.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)


def _commit() -> None:
    script = "git init -q . && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm base"
    subprocess.run(script, shell=True, check=True)


def _output(*sources: str) -> list[str] | None:
    """None if the program does not build."""
    flags = ["-std=c++20", "-w", "-I.", "-DON", "-DLIB=12000", "-DTHE_EP=kEp", "-include", "forced.h", "-xc++"]
    if subprocess.run(["g++", *flags, *sources, "-o", "../program"], capture_output=True, check=False).returncode:
        return None
    return subprocess.run(["../program"], capture_output=True, text=True, check=True).stdout.splitlines()


def _status(*words: str) -> int:
    return CliRunner().invoke(kregmod, words, catch_exceptions=False).exit_code


def _try_migration(rng: random.Random) -> list[str]:
    files, careless = _migration_case(rng)
    _write({**files, "../kernels.cc": _all_kernels()})
    _commit()
    before = _output("main.cc", "../kernels.cc")
    if before is None:
        return ["does not build"]
    _write({"provider.cc": careless})
    verdicts = []
    if _output("main.cc", "../kernels.cc") != before:
        verdicts.append("WRONG proof" if _status("verify", "-j1") == 0 else "verify rejected a wrong migration")
    _write(files)
    status = _status("apply", "-j1")
    if Path("provider.cc").read_text() != files["provider.cc"] and _output("main.cc", "../kernels.cc") != before:
        return [*verdicts, "WRONG apply"]
    return [*verdicts, "apply refused" if status else "apply done"]


def _try_sync(rng: random.Random) -> list[str]:
    files, edit = _sync_case(rng)
    _write(files)
    _commit()
    _write(edit)
    sources = [path for path in files | edit if path.endswith((".cc", ".hip"))]
    before = _output(*sources)
    status = _status("sync")
    is_unchanged = Path("main.cc").read_text() == files["main.cc"]
    after = before if is_unchanged else _output(*sources)
    if status and (is_unchanged or before is None or set(before) <= set(after or ())):
        return ["sync refused"]
    defined = {line.removeprefix("defined ") for line in after or () if line.startswith("defined ")}
    is_right = after is not None and defined == {line for line in after if " " not in line}
    return ["sync done" if is_right and "// of Neg" in Path("main.cc").read_text() else "WRONG sync"]


def try_case(seed: int) -> list[str]:
    with TemporaryDirectory() as scratch:
        os.mkdir(Path(scratch, "tree"))
        with chdir(Path(scratch, "tree")):
            return (_try_sync if seed % 3 == 0 else _try_migration)(random.Random(seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for seed, verdicts in zip(seeds, pool.map(try_case, seeds), strict=True):
            totals.update(verdicts)
            for verdict in filter(lambda verdict: verdict.startswith("WRONG"), verdicts):
                print(f"seed {seed}: {verdict}", flush=True)
    for verdict, number in sorted(totals.items()):
        print(f"{number:6} {verdict}")


if __name__ == "__main__":
    main()
