"""audit and list."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from kregmod.audit.messages import UNKNOWN_ENTRIES
from kregmod.audit.run import audit_tree
from kregmod.cli.common import format_option, say, tree_options
from kregmod.cpp.text import show
from kregmod.kernels.index import KernelIndex, Registration
from kregmod.messages import count, exit_status
from kregmod.report import machine
from kregmod.report.catalogue import all_messages
from kregmod.report.text import finding_lines, table_lines, tally
from kregmod.workspace.tree import open_tree


@click.command()
@tree_options
@click.option("--ignore", multiple=True, metavar="CODE[:NAME]", help="Suppress a code, or one operator's or file's.")
@format_option("json", "sarif", "github")
def audit(
    paths: tuple[Path, ...], exclude: tuple[str, ...], config: Path | None, ignore: tuple[str, ...], style: str
) -> None:
    """Find mistakes in the registrations, in either style. Changes nothing.

    Exits with 1 on a warning or worse.
    """
    tree = open_tree(paths, config, exclude)
    findings, members, registrations = audit_tree(tree, ignore)
    if style == "json":
        rows = [
            finding._asdict()
            | {
                "places": [
                    {"line": item.position[0], "subject": item.subject, "detail": item.detail}
                    for item in members.get(finding, ())
                ]
            }
            for finding in findings
        ]
        say([machine.to_json(tree.root, registrations=registrations, findings=rows)])
    elif style == "sarif":
        say([machine.to_sarif(tree, findings, all_messages())])
    elif style == "github":
        say(machine.github_lines(tree, findings))
    else:
        ending = f"{count(registrations, 'registration')} audited: {tally(findings) or 'no findings'}."
        say([*finding_lines(tree, findings), *[""] * bool(findings), ending])
    sys.exit(max(exit_status(findings), int(any(finding.severity == "warning" for finding in findings))))


def _passes(patterns: Sequence[str], *names: str) -> bool:
    return not patterns or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names)


def _as_object(item: Registration) -> dict[str, object]:
    place = {"path": item.path, "line": item.position[0], "table": show(item.table.name)}
    return item.signature._asdict() | {"guards": item.entry.guards} | place


@click.command("list")
@tree_options
@click.option("--operator", "operators", multiple=True, metavar="GLOB", help="Only this operator, such as 'Conv*'.")
@click.option("--provider", "providers", multiple=True, metavar="GLOB", help="Only this provider, such as cuda.")
@format_option("json")
def list_registrations(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    style: str,
) -> None:
    """Print every registration, through alias and wrapper macros."""
    tree = open_tree(paths, config, exclude)
    inventory = KernelIndex(tree)
    items = [
        item
        for provider in inventory.providers
        for item in provider.registrations
        if _passes(operators, item.signature.operator)
        and _passes(
            providers,
            name := item.signature.provider,
            name.removeprefix("k").removesuffix("Provider").removesuffix("Execution"),
        )
    ]
    missing = inventory.unread + [
        UNKNOWN_ENTRIES.at(path, source.text.position(entry.start), f"`{show(entry.spelling)}` is not listed")
        for path, source, _, _ in inventory.providers
        for table in source.tables
        for entry in table.entries
        if entry.kind == "other"
    ]
    if style == "json":
        fields = {"registrations": [_as_object(item) for item in items], "findings": machine.finding_objects(missing)}
        say([machine.to_json(tree.root, **fields)])
    else:
        names = {provider.path: tree.display(provider.path) for provider in inventory.providers}
        rows = [
            (
                *(name or "-" for name in item.signature[:3]),
                item.signature.opsets,
                ", ".join(item.signature.types) or "-",
                " && ".join(item.entry.guards) or "-",
                f"{names[item.path]}:{item.position[0]}",
            )
            for item in items
        ]
        say(table_lines([("PROVIDER", "DOMAIN", "OPERATOR", "OPSETS", "TYPES", "GUARDS", "PLACE"), *rows]))
        say(finding_lines(tree, missing, verbose=False), err=True)
    sys.exit(exit_status(missing))
