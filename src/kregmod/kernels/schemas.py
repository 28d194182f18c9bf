"""The inputs and outputs of ONNX Runtime's own operators, from the pages that its build generates."""

from __future__ import annotations

import re
from functools import cached_property

from kregmod.kernels.opsets import DOMAIN_NAMES, Revision
from kregmod.kernels.registry import Operator
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import Tree, folder_of

_TERM = re.compile(r"<dt><tt>(\w+)</tt>[^:]*: (.*)</dt>")  # of ContribOperators.md
_PARAMETER = re.compile(r"\*(in|out)\* (\w+):\*\*([^*]+)\*\*")  # of the kernel page
_SCHEMA = re.compile(rb"\bONNX_\w*SCHEMA\w*\(\s*(\w+)")


class OwnSchemas:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @remembered
    def _page(self, path: str) -> str:
        return (self._tree.read(path) or b"").decode(errors="replace")

    def documented(self, domain: str, name: str) -> Revision | None:
        """From `ContribOperators.md`. `domain` is as a model writes it."""
        page = self._page(folder_of(self._tree.config.kernel_page) + "ContribOperators.md")
        text = page.partition(f'### <a name="{domain}.{name}">')[2].partition("\n### ")[0]
        inputs, outputs, variables = (
            tuple(_TERM.findall(text.partition(f"#### {part}")[2].partition("####")[0]))
            for part in ("Inputs", "Outputs", "Type Constraints")
        )
        allowed = tuple((variable, frozenset(types.strip().split(", "))) for variable, types in variables)
        return Revision(1, False, False, inputs, outputs, allowed) if inputs or outputs else None

    def of(self, operator: Operator, variables: set[str]) -> Revision | None:
        """For any other, the kernel page has a form of the parameters for each revision: the one with the variables."""
        domain = DOMAIN_NAMES.get(operator.domain, operator.domain)
        if schema := self.documented(domain, operator.name):
            return schema
        for part in self._page(self._tree.config.kernel_page).split(f"**Operator Domain:** *{domain}*")[1:]:
            row = part.partition("**Operator Domain:**")[0].partition(f"\n|{operator.name}|")[2].partition("|")[0]
            for form in map(_PARAMETER.findall, row.split("<br>or<br>")):
                if form and variables <= {word for _, *words in form for word in words}:
                    inputs, outputs = (tuple(item[1:] for item in form if item[0] == side) for side in ("in", "out"))
                    return Revision(1, False, False, inputs, outputs)
        return None

    @cached_property
    def functions(self) -> set[str]:
        """The operators to which the tree's C++ gives a function body, which may run where they have no kernel."""
        found = set()
        for path in self._tree.files_with(
            [path for path in self._tree.cpp_files if "/graph/" in path], [b"FunctionBody"]
        ):
            _, *parts = _SCHEMA.split(self._tree.read(path) or b"")
            found |= {
                name.decode() for name, text in zip(parts[::2], parts[1::2], strict=True) if b"FunctionBody" in text
            }
        return found
