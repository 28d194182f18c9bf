"""The commands that ask about kernels: audit, list, coverage, changes, and the adapter for lintrunner."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import click

from kregmod import api
from kregmod.audit.coverage import Coverage, coverage_of
from kregmod.audit.run import NOTHING_AUDITED, PARTLY_KNOWN, Audit, audit_tree, unread, unread_tables
from kregmod.audit.tables import UNKNOWN_ENTRIES
from kregmod.changes.run import find_changes
from kregmod.cli.common import combined, config_option, format_option, jobs_option, say, tree_options
from kregmod.cpp.text import show
from kregmod.kernels.index import ProviderFile
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import Registry, Support, check_opset, read_registry
from kregmod.messages import Finding, KregmodError, count, exit_status
from kregmod.report import changed, listing, machine
from kregmod.report import coverage as coverage_report
from kregmod.report.catalogue import all_messages
from kregmod.report.machine import lintrunner_line, with_pending
from kregmod.report.text import finding_lines, printable, tally
from kregmod.workspace.tree import Tree, open_tree
from kregmod.workspace.workers import available_cores

_filters = combined(
    click.option("--operator", "operators", multiple=True, metavar="GLOB", help="Only this operator, such as 'Conv*'."),
    click.option("--provider", "providers", multiple=True, metavar="GLOB", help="Only this provider, such as cuda."),
)
_MOST_JOBS = 4


@click.command()
@tree_options
@click.option("--ignore", multiple=True, metavar="CODE[:NAME]", help="Suppress a code, or one operator's or file's.")
@click.option("--base", metavar="REV", help="Report only what is new since the branch left this revision.")
@click.option("--staged", is_flag=True, help="Audit what the next commit would have, and not the working tree.")
@click.option("--opset", type=click.IntRange(1), help="Expect kernels up to this ONNX opset, not the tree's newest.")
@click.option("-v", "--verbose", is_flag=True, help="With --format github, annotate the notes too.")
@jobs_option
@format_option("json", "sarif", "github")
def audit(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    ignore: tuple[str, ...],
    base: str | None,
    staged: bool,
    opset: int | None,
    verbose: bool,
    jobs: int,
    style: str,
) -> None:
    """Check the tables against the kernels' definitions and ONNX's opsets. Changes nothing.

    Exits with 1 on a warning or worse.
    """
    tree = open_tree(paths, config, exclude)
    result = audit_tree(tree.staged() if staged else tree, ignore, base, opset, jobs, config)
    findings = result.findings
    if style == "json":
        counts = {"registrations": result.registrations, "definitions": result.definitions}
        say([machine.to_json(tree.root, **counts, base=base, findings=_finding_objects(result))])
    elif style == "sarif":
        say([machine.to_sarif(tree, findings, all_messages())])
    elif style == "github":
        say(machine.github_lines(tree, findings, verbose=verbose))
    else:
        if findings:
            say([*finding_lines(tree, findings), ""])
        say([_summary(result, base)])
    status = exit_status(findings)
    has_warning = any(finding.severity == "warning" for finding in findings)
    if status == 0 and has_warning:
        status = 1
    sys.exit(status)


def _finding_objects(result: Audit) -> list[dict[str, Any]]:
    objects = []
    for finding in result.findings:
        places = []
        for item in result.members.get(finding, ()):
            places.append({"line": item.position[0], "subject": item.subject, "detail": item.detail})
        objects.append(finding._asdict() | {"places": places})
    return objects


def _summary(result: Audit, base: str | None) -> str:
    audited = f"{count(result.registrations, 'registration')} and {count(result.definitions, 'definition')} audited"
    since = "" if base is None else f" since {printable(base)}"
    return f"{audited}: {tally(result.findings) or 'no findings'}{since}."


@click.command("list")
@tree_options
@_filters
@click.option("--definitions", "with_definitions", is_flag=True, help="Also show where each kernel is defined.")
@jobs_option
@format_option("json")
def list_registrations(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    with_definitions: bool,
    jobs: int,
    style: str,
) -> None:
    """Print every registration, through alias and wrapper macros."""
    tree = open_tree(paths, config, exclude)
    registry = read_registry(tree, jobs)
    is_selected = cache(tree.is_selected)
    items = []
    for item in [*registry.listed, *registry.without_entries]:
        is_wanted = _passes(operators, item.signature.operator) and _is_provider(providers, item.provider)
        if is_wanted and is_selected(item.path):
            items.append(item)
    left_out = _left_out(registry, with_definitions)
    if style == "json":
        rows = [listing.as_object(item, registry, with_definitions=with_definitions) for item in items]
        say([machine.to_json(tree.root, registrations=rows, findings=machine.finding_objects(left_out))])
    else:
        say(listing.text_lines(items, registry, _width(), with_definitions=with_definitions))
        if items or left_out:
            say(finding_lines(tree, left_out, verbose=False), err=True)
        else:
            say(["No kernel was found."], err=True)
        say(_unmatched(operators, [item.signature.operator for item in items]), err=True)
    sys.exit(exit_status(left_out))


@click.command()
@tree_options
@_filters
@click.option("--opset", type=click.IntRange(1), help="Show what falls back to the CPU in a model of this opset.")
@click.option("--missing", is_flag=True, help="Only the revisions that a provider of the operator lacks.")
@jobs_option
@format_option("markdown", "json")
def coverage(
    paths: tuple[Path, ...],
    exclude: tuple[str, ...],
    config: Path | None,
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    opset: int | None,
    missing: bool,
    jobs: int,
    style: str,
) -> None:
    """Show which provider has a kernel for which revision of ONNX's operators."""
    check_opset(opset)
    tree = open_tree(paths, config, exclude)
    registry = read_registry(tree, jobs)
    whole = coverage_of(Support(registry, opset), opset)
    names = _providers_shown(registry, whole.providers, providers)
    rows = []
    for row in whole.rows:
        if _passes(operators, row.operator.name):
            rows.append(row)
    chosen = Coverage(names, rows)
    sentences = list(coverage_report.fallback_sentences(chosen, opset)) if opset else []
    shown = chosen.only_missing() if missing else chosen
    left_out = _left_out(registry, with_definitions=False)
    if not names:
        left_out.append(NOTHING_AUDITED.at(tree.targets[0] or ".", (1, 1), "no kernel of an ONNX operator was found"))
    if style == "json":
        fields = coverage_report.json_fields(shown, opset)
        say([machine.to_json(tree.root, **fields, findings=machine.finding_objects(left_out))])
        sys.exit(exit_status(left_out))
    if names and style == "markdown":
        say(coverage_report.markdown_lines(shown, sentences))
    elif names:
        say(coverage_report.text_lines(shown, sentences, _width()))
    say(finding_lines(tree, left_out, verbose=False), err=True)
    say(_unmatched(operators, [row.operator.name for row in rows]), err=True)
    sys.exit(exit_status(left_out))


def _unmatched(patterns: Sequence[str], operators: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        if not any(_passes([pattern], operator) for operator in operators):
            yield f"No operator that is shown here matches '{printable(pattern)}'."


def _providers_shown(registry: Registry, providers: list[str], patterns: Sequence[str]) -> list[str]:
    present = _providers_present(registry, with_tests=bool(patterns))
    candidates = []
    shown = []
    for name in providers:
        if name not in present:
            continue
        candidates.append(short_provider(name))
        if _is_provider(patterns, name):
            shown.append(name)
    if candidates and not shown:
        names = ", ".join(candidates)
        raise click.BadParameter(f"the providers with ONNX operators are {names}", param_hint="--provider")
    return shown


def _providers_present(registry: Registry, *, with_tests: bool) -> set[str]:
    """Those with a kernel in the selected files. One that only tests have counts on request, or if no other does."""
    is_selected = cache(registry.tree.is_selected)
    anywhere = set()
    outside_tests = set()
    for kernel in registry.kernels:
        if not is_selected(kernel.path):
            continue
        anywhere.add(kernel.provider)
        if not kernel.is_in_test:
            outside_tests.add(kernel.provider)
    if with_tests or not outside_tests:
        return anywhere
    return outside_tests


def _width() -> int:
    return max(shutil.get_terminal_size(fallback=(100, 24)).columns, 40)


def _passes(patterns: Sequence[str], name: str) -> bool:
    if not patterns:
        return True
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _is_provider(patterns: Sequence[str], provider: str) -> bool:
    return _passes(patterns, provider) or _passes(patterns, short_provider(provider))


def _left_out(registry: Registry, with_definitions: bool) -> list[Finding]:
    findings = unread(registry) if with_definitions else unread_tables(registry.index)
    for provider in registry.index.providers:
        findings += _unknown_entries(provider)
    for name, _, path, position, _ in registry.index.calls.unread:
        findings.append(
            PARTLY_KNOWN.at(
                path, position, f"{short_provider(name) or 'a plugin'} registers kernels here that were not read"
            )
        )
    return [finding for finding in dict.fromkeys(findings) if registry.tree.is_selected(finding.path)]


def _unknown_entries(provider: ProviderFile) -> Iterator[Finding]:
    source = provider.source
    for table in source.tables:
        for entry in table.entries:
            if entry.kind == "other":
                cause = f"`{show(entry.spelling)}` is not listed"
                yield UNKNOWN_ENTRIES.at(provider.path, source.text.position(entry.start), cause)


@click.command()
@click.argument("base")
@click.argument("revision", metavar="[REV]", required=False)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave matching files and folders out.")
@config_option
@format_option("markdown", "json")
def changes(base: str, revision: str | None, exclude: tuple[str, ...], config: Path | None, style: str) -> None:
    """List the kernels added, removed, re-ranged or re-guarded.

    It compares BASE with REV, or with the working tree, whatever their style. If the last revision that you name is
    a merge, it also names the kernels that the merge lost or brought back, and then exits with 1.
    """
    tree = open_tree((), config, exclude)
    found = find_changes(tree, base, revision)
    if style == "json":
        findings = machine.finding_objects(found.findings)
        say([machine.to_json(tree.root, **changed.json_fields(found), findings=findings)])
    elif style == "markdown":
        say(changed.markdown_lines(found))
    else:
        say(changed.text_lines(found, tree))
    sys.exit(found.exit_status)


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if not argument.startswith("@"):
            yield argument
            continue
        for line in Path(argument[1:]).read_bytes().splitlines():
            if line:
                yield os.fsdecode(line)


@click.command()
@click.argument("arguments", nargs=-1, metavar="[@FILE | PATH]...")
@click.option("--code", default="KREGMOD", show_default=True, help="The linter's code in .lintrunner.toml.")
@click.option("--audit", is_flag=True, help="Report what `audit` would instead.")
@click.option("--base", metavar="REV", help="Audit, and report what is new since this revision, in any file.")
@config_option
def lintrunner(arguments: tuple[str, ...], code: str, audit: bool, base: str | None, config: Path | None) -> None:
    """Report what `check` would, as lintrunner's JSON lines. Always exits with 0.

    It offers no fix for `lintrunner -a`, which keeps only one linter's fix to a file and could
    migrate a provider without its script. The messages say to run `kregmod apply`.
    """
    try:
        paths = list(_paths(arguments))
        if not paths:
            return
        tree, findings = _audit(paths, config, base) if audit or base else _check(paths, config)
    except (KregmodError, OSError) as error:
        say([lintrunner_line(None, None, "error", str(error), code)])
        return
    for finding in findings:
        # lintrunner fails on a message of any severity, and on a path that does not exist.
        if finding.severity == "note":
            continue
        file = tree.root / finding.path
        text = f"{finding.cause}. {finding.remedy}"
        if file.is_file():
            say([lintrunner_line(str(file), finding.line, finding.code, text, code)])
        else:
            say([lintrunner_line(None, None, finding.code, f"{finding.path}: {text}", code)])


def _check(paths: list[str], config: Path | None) -> tuple[Tree, list[Finding]]:
    plan = api.plan(*paths, config=config)
    return plan.tree, with_pending(plan)


def _audit(paths: list[str], config: Path | None, base: str | None) -> tuple[Tree, list[Finding]]:
    from kregmod.audit.run import NOTHING_AUDITED, audit_tree

    jobs = min(available_cores(), _MOST_JOBS)
    tree = open_tree(paths, config)
    if base:  # lintrunner names no deleted file, and a change to one file breaks the entries of another
        tree = open_tree([tree.root], config)
        return tree, audit_tree(tree, base=base, jobs=jobs).findings
    # Most changes are to files without kernels.
    return tree, audit_tree(tree, [NOTHING_AUDITED.code], jobs=jobs).findings
