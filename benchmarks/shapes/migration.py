"""Scopes, headers, macros and guards around a table.

A case is wrong if `apply` changes what the program registers, or if `verify` proves a migration that does.
"""

from __future__ import annotations

import random
from pathlib import Path

from shapes.bench import Bench, Files
from shapes.tiny import FLAGS, GUARDS, KERNEL_H, class_name, guarded

_NAMESPACES = ("ort", "ort::inner", "ort::other")
_SOURCES = ("main.cc", "../kernels.cc")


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
    entries += guarded(rng.choice(GUARDS), f"    BuildKernelCreateInfo<{class_name(last)}>,\n")
    table = f"static const BuildKernelCreateInfoFn function_table[] = {{\n{entries}}};\n"
    loop = "  for (auto& entry : function_table) puts(entry().name);\n"
    frame = f"{top}namespace ort {{\nnamespace inner {{\n@}}\n}}\nint main() {{ using namespace ort; {call} }}\n"
    files["provider.cc"] = frame.replace("@", f"{declarations}\n{head} {{\n{first}{table}{loop}}}\n")
    careless = f"{table.replace('<ONNX', '<class ONNX')}\n{head} {{\n{first}{loop}}}\n"
    careless = rng.choice([careless] * 3 + [careless.replace(">= 12", "> 12").replace("* 2", "* 3")])
    return files, frame.replace("@", careless)


def try_migration(rng: random.Random, bench: Bench) -> list[str]:
    files, careless = _migration_case(rng)
    bench.write({**files, "../kernels.cc": _all_kernels()})
    bench.commit()
    before = bench.output(FLAGS, _SOURCES)
    if before is None:
        return ["does not build"]
    bench.write({"provider.cc": careless})
    verdicts = []
    if bench.output(FLAGS, _SOURCES) != before:
        proof = bench.kregmod("verify", "-j1")
        is_wrong = proof.exit_code == 0 or not isinstance(proof.exception, SystemExit)
        verdicts.append("WRONG proof" if is_wrong else "verify rejected a wrong migration")
    bench.write(files)
    status = bench.kregmod("apply", "-j1").exit_code
    if status > 1:
        return [*verdicts, "WRONG apply: an error"]
    if Path("provider.cc").read_text() != files["provider.cc"] and bench.output(FLAGS, _SOURCES) != before:
        return [*verdicts, "WRONG apply"]
    return [*verdicts, "apply refused" if status else "apply done"]
