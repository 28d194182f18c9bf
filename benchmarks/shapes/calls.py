"""Kernels that a function builds and a call registers, as WebGPU has them."""

from __future__ import annotations

from shapes.bench import Files
from shapes.classes import kernel_class
from shapes.family import Family
from shapes.runtime import FOLDER, PROVIDER, Kernel, header, include, source

PLAIN = ("functions", "templates in a header")
ODD = (
    *("explicit instantiations", "instantiations by macro", "specialized template", "twin differs"),
    *("template uses its version", "function uses its version", "in a condition"),
)


def _name(kernel: Kernel) -> str:
    return f"Create{kernel.operator}{'Versioned' if kernel.until else ''}KernelInfo"


def _function(kernel: Kernel, style: str) -> tuple[str, str]:
    """Its head and its body."""
    parameters = "int since, int until" if kernel.until else "int since"
    head = f"template <{parameters}>\nKernelCreateInfo {_name(kernel)}(bool flag)"
    if "function" in style:
        head = f"KernelCreateInfo {_name(kernel)}({parameters}, bool flag)"
    answer = f"{kernel.operator}(info).Compute()"
    answer += " + since" if style == "template uses its version" else ""
    answer += " + 1" if style == "twin differs" and kernel.until else ""
    more = ".MayInplace(since / 19, 0)" if style == "function uses its version" else ""
    body = f""" {{
  return {{KernelDefBuilder()
              .SetName("{kernel.operator}")
              .SetDomain(kOnnxDomain)
              .SinceVersion({kernel.as_parameters().versions})
              .Provider({PROVIDER})
              .TypeConstraint("T", DataTypeImpl::GetTensorType<float>()){more}
              .Build(),
          [](const OpKernelInfo& info) {{ return {answer}; }}}};
}}
"""
    return head, body


def _instances(family: Family, style: str) -> str:
    names = [f"{_name(kernel)}<{kernel.versions}>" for kernel in family.kernels]
    if style == "explicit instantiations":
        return "".join(f"template KernelCreateInfo {name}(bool);\n" for name in names)
    if style == "instantiations by macro":
        macro = "#define INSTANTIATE(...) template KernelCreateInfo __VA_ARGS__(bool)\n"
        return macro + "".join(f"INSTANTIATE({name});\n" for name in names)
    if style == "specialized template":
        body = _function(family.kernels[-1], style)[1].replace("(since)", f"({family.starts[-1]})")
        return (
            f"template <>\ninline KernelCreateInfo {names[-1]}(bool flag){body.replace('Compute()', 'Compute() + 1')}"
        )
    return ""


def registering_calls(family: Family, style: str) -> tuple[Files, str, str]:
    """The files of the functions; and for the provider, an include and the statements."""
    top, code, files = kernel_class(family)
    functions = [_function(kernel, style) for kernel in family.kernels]
    code += "".join(head + body for head, body in functions) + _instances(family, style)
    path = f"{FOLDER}/{family.operator.lower()}_info.h"
    if "function" in style or "instantiations" in style:
        files[path] = header("".join(f"{head};\n" for head, _ in functions))
        files[f"{family.stem}.cc"] = source(code, top + include(path))
    else:
        files[path] = header(code, top)
    statements = ""
    for kernel in family.kernels:
        arguments = f"({kernel.versions}, true)" if "function" in style else f"<{kernel.versions}>(true)"
        condition = "  if (sizeof(int) > 1)\n" if style == "in a condition" else ""
        statements += f"{condition}  registry.Register({_name(kernel)}{arguments});\n"
    return files, include(path), statements
