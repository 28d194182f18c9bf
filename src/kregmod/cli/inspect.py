"""The commands that ask about kernels: audit, list, coverage, changes, and the adapter for lintrunner."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from kregmod import api
from kregmod.audit.coverage import Coverage, coverage_of, type_gaps
from kregmod.audit.observation import Observation
from kregmod.audit.run import NOTHING_AUDITED, audit_tree, not_listed
from kregmod.changes import find_changes
from kregmod.cli.common import combined, config_option, format_option, jobs_option, say, tree_options
from kregmod.kernels.model import short_provider
from kregmod.kernels.registry import Registry, Support, check_opset, read_registry
from kregmod.messages import Finding, KregmodError, count, exit_status
from kregmod.report import changed, listing, machine
from kregmod.report import coverage as coverage_report
from kregmod.report.catalogue import all_messages
from kregmod.report.machine import lintrunner_line, with_pending
from kregmod.report.text import finding_lines, printable, tally
from kregmod.sync.steps import Request, is_named
from kregmod.workspace.tree import Tree, open_tree
from kregmod.workspace.workers import available_cores

_filters = combined(
    click.option("--operator", "operators", multiple=True, metavar="GLOB", help="Only this operator, such as 'Conv*'."),
    click.option("--provider", "providers", multiple=True, metavar="GLOB", help="Only this provider, such as cuda."),
)
_MOST_JOBS = 4
_ALL = ("*",)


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
    tree = open_tree(paths, config, exclude, staged=staged)
    result = audit_tree(tree, ignore, base, opset, jobs, config)
    findings = result.findings
    if style == "json":
        objects = [item._asdict() | {"places": list(map(_place, result.members.get(item, ())))} for item in findings]
        say(
            [
                machine.to_json(
                    tree.root,
                    registrations=result.registrations,
                    definitions=result.definitions,
                    base=base,
                    findings=objects,
                )
            ]
        )
    elif style == "sarif":
        say([machine.to_sarif(tree, findings, all_messages())])
    elif style == "github":
        say(machine.github_lines(tree, findings, verbose=verbose))
    else:
        audited = f"{count(result.registrations, 'registration')} and {count(result.definitions, 'definition')} audited"
        since = "" if base is None else f" since {printable(base)}"
        say([*finding_lines(tree, findings), ""] if findings else [])
        say([f"{audited}: {tally(findings) or 'no findings'}{since}."])
    sys.exit(max(exit_status(findings), int(any(finding.severity == "warning" for finding in findings))))


def _place(item: Observation) -> dict[str, Any]:
    return {"line": item.position[0], "subject": item.subject, "detail": item.detail}


@click.command("list")
@tree_options
@_filters
@click.option("--definitions", "with_definitions", is_flag=True, help="Also show where each kernel is defined.")
@jobs_option
@format_option("json")
def list_registrations(
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    with_definitions: bool,
    jobs: int,
    style: str,
    **selection: Any,
) -> None:
    """Print every registration, through alias and wrapper macros."""
    tree = open_tree(**selection)
    registry = read_registry(tree, jobs)
    is_selected, request = cache(tree.is_selected), Request(operators=operators, providers=providers)
    items = [
        item
        for item in (*registry.listed, *registry.without_entries)
        if request.has_operator(item.signature.operator)
        and request.has_provider(item.provider)
        and is_selected(item.path)
    ]
    left_out = not_listed(registry.index, with_definitions=with_definitions)
    if style == "json":
        rows = [listing.as_object(item, registry, with_definitions=with_definitions) for item in items]
        say([machine.to_json(tree.root, left_out, registrations=rows)])
    else:
        say(listing.text_lines(items, registry, _width(), with_definitions=with_definitions))
        say(finding_lines(tree, left_out, verbose=False) if items or left_out else ["No kernel was found."], err=True)
        say(_unmatched(operators, [item.signature.operator for item in items]), err=True)
    sys.exit(exit_status(left_out))


@click.command()
@tree_options
@_filters
@click.option("--opset", type=click.IntRange(1), help="Show what falls back to the CPU in a model of this opset.")
@click.option("--missing", is_flag=True, help="Only the revisions that a provider of the operator lacks.")
@click.option("--types", "of_types", is_flag=True, help="Show the types that ONNX allows and no kernel takes.")
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="Say which nodes of this ONNX model have no kernel, and exit with 1 if any.",
)
@jobs_option
@format_option("markdown", "json")
def coverage(
    operators: tuple[str, ...],
    providers: tuple[str, ...],
    opset: int | None,
    missing: bool,
    of_types: bool,
    models: tuple[str, ...],
    jobs: int,
    style: str,
    **selection: Any,
) -> None:
    """Show which provider has a kernel for which revision, type or node of a model."""
    check_opset(opset)
    if models and (opset or missing or of_types or operators):
        raise click.UsageError("--model takes no --opset, --operator, --missing or --types: the model says what counts")
    if models and not find_spec("onnx"):
        raise KregmodError(
            "--model needs the `onnx` package; install kregmod with its extra, as in `pip install '.[models]'`"
        )
    tree = open_tree(**selection)
    registry = read_registry(tree, jobs)
    support = Support(registry, opset)
    opset = opset or (support.newest("kOnnxDomain") if of_types else None)
    whole = coverage_of(support, opset)
    names = _providers_shown(registry, whole.providers, providers)
    rows = [row for row in whole.rows if is_named(row.operator.name, operators or _ALL)]
    shown = Coverage(names, [row for row in rows if not missing or "missing" in map(row.states.get, names)])
    left_out = not_listed(registry.index, with_definitions=False)
    if not names:
        left_out.append(NOTHING_AUDITED.at(tree.targets[0] or ".", (1, 1), "no kernel of an ONNX operator was found"))
    fields, status = coverage_report.json_fields(shown, opset), exit_status(left_out)
    if models:
        from kregmod.models.matching import Matcher

        matcher = Matcher(registry)
        verdicts = [verdict for model in models for verdict in matcher.judge(model, names)]
        fields["models"] = list(map(coverage_report.model_object, verdicts))
        lines = coverage_report.model_lines(verdicts, tree, as_markdown=style == "markdown")
        status = max(status, int(any(item.verdict == "no-kernel" for item in verdicts)))
    elif of_types:
        gaps = list(type_gaps(registry, support, shown))
        fields["types"] = list(map(coverage_report.gap_object, gaps))
        lines = coverage_report.type_lines(gaps, as_markdown=style == "markdown")
    else:
        sentences = [text for name in names if opset for text in coverage_report.fallback_sentences(name, rows, opset)]
        as_text = coverage_report.text_lines(shown, sentences, _width())
        lines = coverage_report.markdown_lines(shown, sentences) if style == "markdown" else as_text
    if style == "json":
        say([machine.to_json(tree.root, left_out, **fields)])
    else:
        say(lines if names else ())
        say(
            finding_lines(tree, [item for item in left_out if not models or item.severity != "note"], verbose=False),
            err=True,
        )
        say(_unmatched(operators, [row.operator.name for row in rows]), err=True)
    sys.exit(status)


def _unmatched(patterns: Sequence[str], operators: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        if not any(is_named(operator, (pattern,)) for operator in operators):
            yield f"No operator that is shown here matches '{printable(pattern)}'."


def _providers_shown(registry: Registry, providers: list[str], patterns: tuple[str, ...]) -> list[str]:
    """Those with a kernel in the selected files. One that only tests have counts on request, or if no other does."""
    is_selected = cache(registry.tree.is_selected)
    kernels = [kernel for kernel in registry.kernels if is_selected(kernel.path)]
    present = {kernel.provider for kernel in [item for item in kernels if patterns or not item.is_in_test] or kernels}
    candidates = [name for name in providers if name in present]
    shown = [name for name in candidates if Request(providers=patterns).has_provider(name)]
    if candidates and not shown:
        names = ", ".join(map(short_provider, candidates))
        raise click.BadParameter(f"the providers with ONNX operators are {names}", param_hint="--provider")
    return shown


def _width() -> int:
    return max(shutil.get_terminal_size(fallback=(100, 24)).columns, 40)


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
        say([machine.to_json(tree.root, found.findings, **changed.json_fields(found))])
    elif style == "markdown":
        say(changed.markdown_lines(found))
    else:
        say(changed.text_lines(found, tree))
    sys.exit(found.exit_status)


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("@"):
            yield from map(os.fsdecode, filter(None, Path(argument[1:]).read_bytes().splitlines()))
        else:
            yield argument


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
        tree, findings = _linted(paths, config, base, is_audit=audit)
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


def _linted(paths: list[str], config: Path | None, base: str | None, *, is_audit: bool) -> tuple[Tree, list[Finding]]:
    if not (is_audit or base):
        plan = api.plan(*paths, config=config)
        return plan.tree, with_pending(plan)
    jobs = min(available_cores(), _MOST_JOBS)
    tree = open_tree(paths, config)
    if base:  # lintrunner names no deleted file, and a change to one file breaks the entries of another
        tree = open_tree([tree.root], config)
        return tree, audit_tree(tree, base=base, jobs=jobs).findings
    # Most changes are to files without kernels.
    return tree, audit_tree(tree, [NOTHING_AUDITED.code], jobs=jobs).findings
