"""The built-in codemods use only the names and members that docs/codemod-api.md promises to a fork."""

import re

import pytest
from mypy import build, nodes, types
from mypy.modulefinder import BuildSource
from mypy.options import Options
from mypy.server.subexpr import get_subexpressions

from kregmod import plugin
from support import PROJECT

PAGES = [(PROJECT / "docs" / name).read_text(encoding="utf-8") for name in ("codemod-api.md", "api.md")]
TRESPASSER = """
from kregmod.plugin import Draft
def plan(draft: Draft) -> object:
    return draft.project.tree, draft.tables()[0].entries[0].kernel, [table.usings for table in draft.tables()]
"""


def documented():
    """The members of each class, from the first columns of the tables. Functions are under the empty name."""
    members = {}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", PAGES[0]):
        head, _, *rows = [row.split("|")[1] for row in table.splitlines()]
        owner = head.strip(" `") if "`" in head else ""
        members.setdefault(owner, set()).update(re.findall(r"(?:^ |, )`(\w+)", "\n".join(rows), re.MULTILINE))
    members["Finding"] = set(re.findall(r"`(\w+)`", re.search(r"(?m)^\| `Finding` (.*)", PAGES[1])[1]))
    return members


def classes_in(annotation):
    annotation = types.get_proper_type(annotation)
    if isinstance(annotation, types.UnionType):
        return [info for item in annotation.items for info in classes_in(item)]
    if isinstance(annotation, types.TupleType):
        annotation = annotation.partial_fallback
    return annotation.type.mro if isinstance(annotation, types.Instance) else []


@pytest.fixture(scope="module")
def analysis():
    """mypy knows the class of each object whose member is read."""
    sources = [BuildSource(None, "trespasser", TRESPASSER)]
    for path in (PROJECT / "src" / "kregmod_codemods").rglob("*.py"):
        module = ".".join(path.relative_to(PROJECT / "src").with_suffix("").parts).removesuffix(".__init__")
        sources.append(BuildSource(str(path), module))
    options = Options()
    options.mypy_path = [str(PROJECT / "src")]
    options.incremental = False
    options.no_site_packages = options.ignore_missing_imports = True
    options.export_types = options.preserve_asts = True
    return build.build(sources, options)


def undocumented_members(analysis, package):
    members = documented()
    found = set()
    for name, module in analysis.files.items():
        for node in get_subexpressions(module) if name.startswith(package) else ():
            if not isinstance(node, nodes.MemberExpr) or node.name == "_replace":
                continue
            classes = classes_in(analysis.types.get(node.expr))
            ours = [info for info in classes if info.fullname.startswith("kregmod.")]
            if ours and ours[0].get(node.name) and not any(node.name in members.get(info.name, ()) for info in ours):
                found.add(f"{ours[0].name}.{node.name}")
    return found


def test_codemods_use_only_documented_members(analysis):
    assert undocumented_members(analysis, "kregmod_codemods") == set()


def test_a_trespasser_is_caught(analysis):
    assert undocumented_members(analysis, "trespasser") == {"Project.tree", "Table.usings"}


def test_codemods_import_only_documented_names(analysis):
    imported = set()
    for name, module in analysis.files.items():
        for statement in module.imports if name.startswith("kregmod_codemods") else ():
            if isinstance(statement, nodes.ImportFrom) and statement.id.split(".")[0] == "kregmod":
                imported.update(f"{statement.id}.{item}" for item, _ in statement.names)
    assert imported
    assert imported <= {f"kregmod.plugin.{name}" for name in plugin.__all__}


def test_the_page_and_the_module_agree(analysis):
    members = documented()
    functions = members.pop("")
    assert functions <= set(plugin.__all__) <= functions | members.keys()
    classes = {}
    for name, module in analysis.files.items():
        for statement in module.defs if name.startswith("kregmod.") else ():
            if isinstance(statement, nodes.ClassDef):
                classes.setdefault(statement.name, []).append(statement.info)
    for owner, names in members.items():
        assert any(all(info.get(name) for name in names) for info in classes[owner]), owner
