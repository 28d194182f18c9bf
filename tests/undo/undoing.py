"""Takes small trees there and back."""

import re

import kregmod
from kregmod.engine.codemod import choose_recipe
from kregmod.engine.undo import make_undo_plan
from kregmod.kernels.source import Source
from kregmod.kernels.tables.commented import commented_declarations
from kregmod.verify.run import verify_tree
from kregmod.workspace.settings import Config
from kregmod.workspace.tree import open_tree
from kregmod.workspace.writing import write_changes
from support import codes


def undo_plan(*paths):
    tree = open_tree(paths)
    return make_undo_plan(tree, choose_recipe(tree.config))


def undo(*paths):
    """Gives the codes of the findings."""
    plan = undo_plan(*paths)
    assert "check-failed" not in codes(plan.findings), (plan.findings, plan.tracebacks)
    write_changes(plan.tree.root, plan.changes)
    assert undo_plan(*filter(lambda path: path.exists(), paths)).changes == ()
    return codes(plan.findings)


def migrate(folder, **options):
    kregmod.apply(kregmod.plan(folder, **options))
    return folder


def verdict(folder):
    return verify_tree(open_tree([folder]), "HEAD", None, None, 1)


def tables_of(data):
    """Each as it is written, with its namespace and guards."""
    source = Source(data, Config())
    return [(table.namespace, table.guards, data[table.start : table.end]) for table in source.tables]


def comments_of(data):
    """But for commented-out declarations, and the names after `#endif` and `}`, which go with their code."""
    source = Source(data, Config())
    declarations = [(item.start, item.end) for item in commented_declarations(source)]
    found = []
    for start, end in source.text.comments:
        is_echo = data[source.text.line_start(start) : start].strip() in (b"}", b"#endif")
        if not is_echo and not any(first <= start < last for first, last in declarations):
            found.append(re.sub(rb"(?<=<)(class|struct) |\s", b"", data[start:end]))
    return sorted(found)
