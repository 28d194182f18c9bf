"""Kernel classes, and the places in which one may ask for its opset."""

from __future__ import annotations

from shapes.bench import Files
from shapes.family import Family
from shapes.runtime import header, include, source

PLAIN = ("", "", "in a header", "with a base")
ASKING = (
    *("asks", "asks in its constructor", "asks in a base", "asks in a template base", "asks in an aliased base"),
    *("asks out of line", "asks in another file", "asks behind an export macro", "asks through a function"),
    *("asks through a macro", "asks in a member", "asks behind an alias"),
)


def _struct(head: str, answer: str, base: str = "OpKernel", members: str = "") -> str:
    compute = f"int Compute() const {{ return {answer}; }}" if answer else "int Compute() const;"
    constructor = f"using {base}::{base.partition('<')[0]};"
    return f"struct {head} : {base} {{\n  {constructor}\n{members}  {compute}\n}};\n"


def kernel_class(family: Family) -> tuple[str, str, Files]:
    """For the file of the definitions, its includes and its code; and the other files. The class is the operator."""
    name, stem, style = family.operator, family.stem, family.kernel_class
    answer = str(sum(name.encode()))
    asking = f"Node().SinceVersion() > {family.starts[-1]} ? -1 : {answer}"
    base = f"{name}Base"
    derived = _struct(name, f"{base}::Compute()", base)
    in_place = {
        "": _struct(name, answer),
        "asks": _struct(name, asking),
        "asks in its constructor": _struct(name, "opset", members="  int opset = info_.node().SinceVersion();\n"),
        "asks behind an export macro": "#define ACME_API\n" + _struct(f"ACME_API {name}", asking),
        "asks behind an alias": _struct(base, asking) + f"using {name} = {base};\n",
    }
    if style in in_place:
        return "", in_place[style], {}
    if style in ("asks out of line", "asks in another file"):
        path = f"{stem}_impl.cc" if style == "asks out of line" else "onnxruntime/core/util/compute.cc"
        member = source(f"int {name}::Compute() const {{ return {asking}; }}\n", include(f"{stem}.h"))
        return include(f"{stem}.h"), "", {f"{stem}.h": header(_struct(name, "")), path: member}
    in_header, own = {
        "in a header": (_struct(name, answer), ""),
        "with a base": (_struct(base, answer), derived),
        "asks in a base": (_struct(base, asking), derived),
        "asks in a template base": (
            "template <typename T>\n" + _struct(base, asking),
            _struct(name, f"{base}::Compute()", f"{base}<float>"),
        ),
        "asks in an aliased base": (_struct("Common", asking) + f"typedef Common {base};\n", derived),
        "asks through a function": (
            "inline int OpsetOf(const OpKernelInfo& info) { return info.node().SinceVersion(); }\n",
            _struct(name, "OpsetOf(info_)"),
        ),
        "asks through a macro": ("#define OPSET Node().SinceVersion()\n", _struct(name, "OPSET")),
        "asks in a member": (
            "struct Attributes {\n  Attributes(const OpKernelInfo& info) : opset(info.node().SinceVersion()) {}\n"
            "  int opset;\n};\n",
            _struct(name, "attributes.opset", members="  Attributes attributes{info_};\n"),
        ),
    }[style]
    return include(f"{stem}_base.h"), own, {f"{stem}_base.h": header(in_header)}
