"""`sync` on one definition that the preprocessor, or the kind of its file, makes hard to see."""

from __future__ import annotations

import random
from pathlib import Path

from shapes.bench import Bench, Files
from shapes.tiny import FLAGS, GUARDS, KERNEL_H, class_name, guarded, kernel_definition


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
    text = frame.format(above, guarded(rng.choice(GUARDS), definition))
    where = rng.choice(["neg.cc"] * 4 + ["moved.cc", "neg.ipp", "neg.xyz", "gen/neg.inc", "neg.hip", "computed"])
    if where == "computed":
        return files, {"neg.cc": '#define FILE_ "neg.txt"\n#include FILE_\n', "neg.txt": text}
    is_compiled = where.endswith((".cc", ".hip"))
    return files, {"neg.cc": "" if is_compiled else f'#include "{where}"\n', where: text}


def try_preprocessor(rng: random.Random, bench: Bench) -> list[str]:
    files, edit = _sync_case(rng)
    bench.write(files)
    bench.commit()
    bench.write(edit)
    sources = [path for path in files | edit if path.endswith((".cc", ".hip"))]
    before = bench.output(FLAGS, sources)
    status = bench.kregmod("sync").exit_code
    if status > 1:
        return ["WRONG preprocessor: an error"]
    is_unchanged = Path("main.cc").read_text() == files["main.cc"]
    after = before if is_unchanged else bench.output(FLAGS, sources)
    if status and (is_unchanged or before is None or set(before) <= set(after or ())):
        return ["preprocessor refused"]
    defined = {line.removeprefix("defined ") for line in after or () if line.startswith("defined ")}
    is_right = after is not None and defined == {line for line in after if " " not in line}
    return ["preprocessor done" if is_right and "// of Neg" in Path("main.cc").read_text() else "WRONG preprocessor"]
