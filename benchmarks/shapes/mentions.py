"""Names a kernel outside its table, so that the program links only while the kernel keeps its name."""

from __future__ import annotations

from shapes.bench import Files
from shapes.runtime import FOLDER, IGNORED, NESTED, PROVIDER, Kernel, header, include, source
from shapes.tiny import guarded

PLACES = {
    "source": f"{FOLDER}/probe.cc",
    "source of no provider": "onnxruntime/core/session/probe.cc",
    "header": f"{FOLDER}/probe.h",
    "fragment": f"{FOLDER}/probe.inc",
    "file of an unknown kind": f"{FOLDER}/probe.def",
    "test": "onnxruntime/test/providers/probe_test.cc",
    "ignored source": f"{IGNORED}/probe.cc",
    "ignored fragment": f"{IGNORED}/probe.inc",
    "nested repository": f"{NESTED}/probe.cc",
}
SPELLINGS = ("macro", "macro", "identifier", "pasted identifier", "alias macro", "alias in a header", "type alias")
USES = {
    "call": "KernelCreateInfo Probe() {{ return BuildKernelCreateInfo<{}>(); }}\n",
    "pointer": "BuildKernelCreateInfoFn probe = &BuildKernelCreateInfo<{}>;\n",
    "template": "template <typename K>\nKernelCreateInfo Make() {{ return BuildKernelCreateInfo<K>(); }}\n"
    "KernelCreateInfo Probe() {{ return Make<{}>(); }}\n",
}


def mention_files(kernel: Kernel, guard: str, place: str, spelling: str, use: str) -> Files:
    pattern = kernel.as_parameters()
    alias = f"#define KERNEL_OF(op, {pattern.arguments}) {pattern.class_name}\n"
    call = f"KERNEL_OF({kernel.operator}, {kernel.arguments})"
    suffix = kernel.identifier.rpartition("_ver")[2]
    above, name = {
        "macro": ("", kernel.class_name),
        "identifier": ("", kernel.identifier),
        "pasted identifier": (
            f"#define NAME_OF(op, suffix) {PROVIDER}_##op##_kOnnxDomain_ver##suffix\n",
            f"NAME_OF({kernel.operator}, {suffix})",
        ),
        "alias macro": (alias, call),
        "alias in a header": (include(f"{FOLDER}/names.h"), call),
        "type alias": ("", kernel.class_name),
    }[spelling]
    files = {f"{FOLDER}/names.h": alias} if spelling == "alias in a header" else {}
    if spelling == "type alias":
        text = f"using Probed = class {name};\n" + USES[use].format("Probed")
    else:
        text = f"{above}class {name};\n" + USES[use].format(name)
    text, path = guarded(guard, text), PLACES[place]
    if path.endswith(".cc"):
        return {**files, path: source(text)}
    if path.endswith(".h"):
        return {**files, path: header(text), f"{FOLDER}/user.cc": include(path)}
    return {**files, path: text, f"{FOLDER}/user.cc": source(include(path))}
