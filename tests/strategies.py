"""Generates provider files that compile against tests/cpp."""

from typing import NamedTuple

from hypothesis import strategies as st

OPERATORS = ("Abs", "Neg", "Relu", "Sqrt")
GUARDS = (
    ("", ""),
    ("", ""),
    ("#ifdef A\n", "#endif\n"),
    ("#if !defined(B)\n", "#endif  // B\n"),
    ("#if A\n#else\n", "#endif\n"),
)
MACROS = (
    "#define ALIAS(op) ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, op)\n"
    "#define ENTRY(op) \\\n  BuildKernelCreateInfo<ALIAS(op)>\n"
)
NAMES = (
    "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 1, {})",
    "ONNX_OPERATOR_KERNEL_CLASS_NAME(\n          kEp, kOnnxDomain, 1, {})",
    "ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp,\n" + " " * 60 + "kOnnxDomain, 1, {})",
    "ALIAS({})",
)
# The namespaces around the declarations and around the function, and how Run calls it.
PLACES = (
    ("", "", "{}"),
    ("inner", "inner", "inner::{}"),
    ("contrib", "contrib", "contrib::{}"),
    ("", "inner", "inner::{}"),
    ("", "contrib", "contrib::{}"),
    ("", " ", "{}"),
)


class Generated(NamedTuple):
    data: bytes
    comments: list


@st.composite
def providers(draw):
    comments = []

    def comment(indent="", end="\n"):
        form = draw(st.sampled_from(("", "", "", "// {}", "/* {} */", "// {} {{ \"it's café")))
        if not form:
            return ""
        comments.append(f"remark{len(comments)}x")
        return indent + form.format(comments[-1]) + end

    def blank():
        return draw(st.sampled_from(("", "", "\n")))

    def within(namespace, text):
        return f"namespace {namespace} {{\n{blank()}{text}}}\n" if namespace else text

    parts, calls = [], []
    for index in range(draw(st.integers(1, 3))):
        declared_in, defined_in, call = draw(st.sampled_from(PLACES))
        declarations, entries = "", "      BuildKernelCreateInfo<void>,\n" * draw(st.booleans())
        for position, operator in enumerate(
            draw(st.lists(st.sampled_from(OPERATORS), min_size=1, max_size=4, unique=True))
        ):
            opening, closing = draw(st.sampled_from(GUARDS)) if position else ("", "")
            state = draw(st.sampled_from(("live",) * 4 + ("commented", "unregistered"))) if position else "live"
            declared, named = (draw(st.sampled_from(NAMES)).format(operator) for _ in range(2))
            statement = f"class {declared};"
            element = draw(st.sampled_from((f"BuildKernelCreateInfo<{named}>,", f"ENTRY({operator}),")))
            if state == "commented":
                statement, element = ("// " + text.replace("\n", "\n// ") for text in (statement, element))
            declarations += (
                f"{comment()}{opening}{comment()}{statement}{comment('  ', '')}\n{closing}{comment()}{blank()}"
            )
            if state != "unregistered":
                entries += f"{opening}{comment('      ')}      {element}{comment('  ', '')}\n{closing}{blank()}"
        opening, closing = draw(st.sampled_from(GUARDS))
        function = (
            f"{comment()}void Register{index}() {{\n{opening}{comment('  ')}"
            "  static const BuildKernelCreateInfoFn function_table[] = {\n"
            f"{entries}  }};{comment('  ', '')}\n{blank()}"
            f"  for (auto& entry : function_table) Add(entry());\n{closing}}}\n"
        )
        parts += [within(declared_in, declarations), blank(), within(defined_in, function), blank()]
        calls.append(call.format(f"Register{index}(); "))
    text = (
        f'#include "kernel.h"\n{MACROS}\nnamespace onnxruntime {{\n{"".join(parts)}void Run() {{ {"".join(calls)}}}\n}}'
    )
    text += draw(st.sampled_from(("\n", "")))
    if draw(st.booleans()):
        text = text.replace("\n      ", "\n\t\t").replace("\n  ", "\n\t")
    text = text.replace("\n", draw(st.sampled_from(("\n", "\r\n"))))
    return Generated(text.encode(draw(st.sampled_from(("utf-8", "utf-8-sig", "latin-1")))), comments)
