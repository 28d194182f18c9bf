"""The schemas of ONNX Runtime's own operators, from the pages that its build generates and from its C++."""

import re
from functools import cache

from kregmod.kernels.opsets import DOMAIN_NAMES, Revision
from kregmod.kernels.registry import Operator
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import Tree, folder_of

_TERM = re.compile(r"<dt><tt>(\w+)</tt>[^:]*: (.*)</dt>")  # of ContribOperators.md
_PARAMETER = re.compile(r"\*(in|out)\* (\w+):\*\*([^*]+)\*\*")  # of the kernel page
_SCHEMA = re.compile(r"ONNX_(?<!\wONNX_)(?=\w*SCHEMA\w*\()")  # the look-behind comes second, for speed
_CONSTRAINT = re.compile(r'\.TypeConstraint\(\s*"(\w+)",\s*\{((?:\s*"\w+\([\w()]+",?)+)\s*\}')  # with literal types


class OwnSchemas:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._text = cache(tree.text)

    def documented(self, operator: Operator) -> Revision | None:
        """From `ContribOperators.md`."""
        page = self._text(folder_of(self._tree.config.kernel_page) + "ContribOperators.md")
        domain = DOMAIN_NAMES.get(operator.domain, operator.domain)
        text = page.partition(f'### <a name="{domain}.{operator.name}">')[2].partition("\n### ")[0]
        inputs, outputs, variables = (
            tuple(_TERM.findall(text.partition(f"#### {part}")[2].partition("####")[0]))
            for part in ("Inputs", "Outputs", "Type Constraints")
        )
        allowed = tuple((variable, frozenset(types.strip().split(", "))) for variable, types in variables)
        return Revision(1, False, False, inputs, outputs, allowed) if inputs or outputs else None

    def _listed(self, operator: Operator, variables: set[str]) -> Revision | None:
        """The kernel page has a form of the parameters for each revision: the one with the variables."""
        domain = DOMAIN_NAMES.get(operator.domain, operator.domain)
        for part in self._text(self._tree.config.kernel_page).split(f"**Operator Domain:** *{domain}*")[1:]:
            row = part.partition("**Operator Domain:**")[0].partition(f"\n|{operator.name}|")[2].partition("|")[0]
            for form in map(_PARAMETER.findall, row.split("<br>or<br>")):
                if form and variables <= {word for _, *words in form for word in words}:
                    inputs, outputs = (tuple(item[1:] for item in form if item[0] == side) for side in ("in", "out"))
                    return Revision(1, False, False, inputs, outputs)
        return None

    @remembered
    def written(self, operator: Operator, opset: int) -> tuple[int, str]:
        """The version and the C++ of the schema that the tree gives it at an opset; 0 if none is found."""
        found = [(0, "")]
        paths = [path for path in self._tree.cpp_files if "/graph/" in path]
        for path in self._tree.files_with(paths, [operator.name.encode()]):
            for text in _SCHEMA.split(self._text(path))[1:]:
                if head := re.match(rf"(MS_)?\w*SCHEMA\(\s*{re.escape(operator.name)}\b(?:,\s*(\d+))?", text):
                    domains = [*re.findall(r"SetDomain\((\w+)", text), "kMSDomain" if head[1] else "kOnnxDomain"]
                    versions = [*re.findall(r"SinceVersion\((\d+)", text), head[2] or "1"]
                    found += [(int(versions[0]), text)] if domains[0] == operator.domain else []
        return max(item for item in found if item[0] <= opset)

    def of(self, operator: Operator, opset: int, variables: set[str]) -> Revision:
        """What is known of it. The C++ wins over the pages, which may be stale."""
        schema = self.documented(operator) or self._listed(operator, variables) or Revision(1, is_onnx=False)
        version, text = self.written(operator, opset)
        text = re.split(r"\n\w", text)[0]  # without the next thing of its file
        allowed = {name: frozenset(types.split('"')[1::2]) for name, types in _CONSTRAINT.findall(text)}
        schema = schema._replace(variables=tuple((dict(schema.variables) | allowed).items()))
        return schema._replace(version=version, is_deprecated=".Deprecate()" in text)
