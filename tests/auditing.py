"""Audits a folder in this process."""

from kregmod.audit.run import audit_tree
from kregmod.workspace.tree import open_tree


def audited(*paths, notes=True, **options):
    """Each finding as `severity[code] cause`, but for the notes on revisions before a provider's first kernel."""
    found = []
    for finding in audit_tree(open_tree(paths), **options).findings:
        if "older revisions" not in finding.cause and (notes or finding.severity != "note"):
            found.append(f"{finding.severity}[{finding.code}] {finding.cause}")
    return found


def labels(*paths, **options):
    return sorted(line.partition(" ")[0] for line in audited(*paths, **options))
