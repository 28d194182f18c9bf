"""docs/codemod-api.md and `kregmod.plugin` name the same things."""

import inspect
import re
import sys

from kregmod import plugin
from support import PROJECT

PAGE = (PROJECT / "docs" / "codemod-api.md").read_text(encoding="utf-8")


def documented():
    """The members of each class, from a table's first column or an item of a list. Functions have the empty name."""
    classes, _, functions = PAGE.partition("\n## Functions\n")
    members = {"": set(re.findall(r"`(\w+)\(", functions))}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", classes):
        head, _, *rows = [row.split("|")[1] for row in table.splitlines()]
        members[head.strip(" `")] = set(re.findall(r"`(\w+)", "".join(rows)))
    for item in re.findall(r"(?m)^- .*(?:\n  .*)*", classes.partition("\n## Other classes\n")[2]):
        owner, *names = re.findall(r"`(\w+)[^`]*`", item)
        members[owner] = set(names)
    return members


def classes_named(name):
    modules = [module for key, module in sys.modules.items() if key.startswith("kregmod")]
    return {vars(module)[name] for module in modules if inspect.isclass(vars(module).get(name))}


def has_member(owner, name):
    if hasattr(owner, name) or name in inspect.get_annotations(owner):
        return True
    return any(re.search(rf"self\.{name}\b[^=\n]* = ", inspect.getsource(base)) for base in owner.__mro__[:-1])


def test_the_page_and_the_module_agree():
    members = documented()
    functions = members.pop("")
    assert functions <= set(plugin.__all__) <= functions | members.keys()
    for owner, names in members.items():
        assert any(all(has_member(found, name) for name in names) for found in classes_named(owner)), owner
