"""The shape of the source: no circles of imports, and one meaning for each class name."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from support import PROJECT

MODULES = {
    ".".join(file.relative_to(PROJECT / top).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    )
    for top in ("src", "codemods")
    for file in (PROJECT / top).rglob("*.py")
}


def imported_by(module):
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def test_no_modules_import_each_other():
    graph = {name: MODULES.keys() & imported_by(module) for name, module in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_each_class_name_is_defined_once():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, number in names.items() if number > 1] == []
