"""The commands that ask about kernels: list, coverage and changes."""

import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import click

from kregmod.audit.coverage import coverage_of, type_gaps
from kregmod.audit.run import NOTHING_AUDITED, not_listed
from kregmod.changes import find_changes
from kregmod.cli.common import combined, config_option, format_option, jobs_option, say, tree_options
from kregmod.kernels.definitions.model import CPU
from kregmod.kernels.model import short_provider
from kregmod.kernels.opsets import revisions
from kregmod.kernels.registry import Registry, Support, check_opset, read_registry
from kregmod.messages import KregmodError, exit_status
from kregmod.report import changed, listing
from kregmod.report.coverage import (
    fallback_sentences,
    gap_object,
    markdown_lines,
    model_lines,
    model_object,
    row_object,
    text_lines,
    type_lines,
)
from kregmod.report.machine import to_json
from kregmod.report.text import finding_lines, printable
from kregmod.sync.steps import Patterns, Request, unmatched
from kregmod.workspace.tree import open_tree

_filters = combined(
    click.option("--operator", "operators", multiple=True, metavar="GLOB", help="Only this operator, such as 'Conv*'."),
    click.option("--provider", "providers", multiple=True, metavar="GLOB", help="Only this provider, such as cuda."),
)


def _read(operators: Patterns, providers: Patterns, jobs: int, **selection: Any) -> tuple[Registry, Request]:
    return read_registry(open_tree(**selection), jobs), Request(operators=operators, providers=providers)


@click.command("list")
@tree_options
@_filters
@click.option("--definitions", "with_definitions", is_flag=True, help="Also show where each kernel is defined.")
@jobs_option
@format_option("json")
def list_registrations(with_definitions: bool, style: str, **selection: Any) -> None:
    """Print every registration, through alias and wrapper macros."""
    registry, request = _read(**selection)
    tree = registry.tree
    items = [
        item
        for item in (*registry.listed, *registry.without_entries)
        if request.has_operator(item.signature.operator)
        and request.has_provider(item.provider)
        and tree.is_selected(item.path)
    ]
    left_out = not_listed(registry.index, with_definitions=with_definitions)
    if style == "json":
        rows = [listing.as_object(item, registry, with_definitions=with_definitions) for item in items]
        say([to_json(tree.root, left_out, registrations=rows)])
    else:
        say(listing.text_lines(items, registry, _width(), with_definitions=with_definitions))
        say(finding_lines(tree, left_out, verbose=False) if items or left_out else ["No kernel was found."], err=True)
        say(_unmatched(request, [item.signature.operator for item in items]), err=True)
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
    opset: int | None, missing: bool, of_types: bool, models: Sequence[str], style: str, **selection: Any
) -> None:
    """Show which provider has a kernel for which revision, type or node of a model."""
    check_opset(opset)
    if models and (opset or missing or of_types or selection["operators"]):
        raise click.UsageError("--model takes no --opset, --operator, --missing or --types: the model says what counts")
    if models and not find_spec("onnx"):
        raise KregmodError(
            "--model needs the `onnx` package; install kregmod with its extra, as in `pip install '.[models]'`"
        )
    registry, request = _read(**selection)
    tree, support = registry.tree, Support(registry, opset)
    opset = support.newest("kOnnxDomain") if of_types else opset
    names = _providers_shown(registry, request)
    rows = [row for row in coverage_of(support, opset, names) if request.has_operator(row.operator.name)]
    shown = [row for row in rows if not missing or "missing" in row.states.values()]
    left_out = not_listed(registry.index, with_definitions=False)
    if not names:
        left_out.append(NOTHING_AUDITED.in_file(tree.targets[0] or ".", "no kernel of an ONNX operator was found"))
    fields: dict[str, object] = {
        "opset": opset,
        "providers": names,
        "revisions": list(map(row_object, shown)),
    }
    status, as_markdown = exit_status(left_out), style == "markdown"
    if models:
        from kregmod.models.matching import Matcher

        matcher = Matcher(registry)
        verdicts = [verdict for model in models for verdict in matcher.judge(model, names)]
        fields["models"] = list(map(model_object, verdicts))
        lines = model_lines(verdicts, tree, as_markdown=as_markdown)
        status = status or int(any(item.verdict == "no-kernel" for item in verdicts))
    elif of_types:
        gaps = [gap for row in shown for gap in type_gaps(registry, support, row)]
        fields["types"] = list(map(gap_object, gaps))
        lines = type_lines(gaps, as_markdown=as_markdown)
    else:
        sentences = [text for name in names if opset for text in fallback_sentences(name, rows, opset)]
        lines = (
            markdown_lines(shown, names, sentences) if as_markdown else text_lines(shown, names, sentences, _width())
        )
    if style == "json":
        say([to_json(tree.root, left_out, **fields)])
    else:
        say(lines if names else ())
        told = [item for item in left_out if not models or item.severity != "note"]
        say(finding_lines(tree, told, verbose=False), err=True)
        say(_unmatched(request, [row.operator.name for row in rows]), err=True)
    sys.exit(status)


def _unmatched(request: Request, operators: list[str]) -> list[str]:
    return [
        f"No operator that is shown here matches '{printable(name)}'."
        for name in unmatched(request.operators, operators)
    ]


def _providers_shown(registry: Registry, request: Request) -> list[str]:
    """Those with an ONNX operator in the selected files. One of tests counts on request, or if no other does."""
    kernels = [
        item for item in registry.kernels if registry.tree.is_selected(item.path) and revisions(*item.signature[1:3])
    ]
    counted = [item for item in kernels if request.providers or not item.is_in_test] or kernels
    present = sorted({item.provider for item in counted}, key=lambda name: (name != CPU, short_provider(name)))
    shown = list(filter(request.has_provider, present))
    if present and not shown:
        names = ", ".join(map(short_provider, present))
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
def changes(base: str, revision: str | None, style: str, **selection: Any) -> None:
    """List the kernels added, removed, re-ranged or re-guarded.

    It compares BASE with REV, or with the working tree, whatever their style. If the last revision that you name is
    a merge, it also names the kernels that the merge lost or brought back, and then exits with 1.
    """
    tree = open_tree(**selection)
    found = find_changes(tree, base, revision)
    if style == "json":
        say([to_json(tree.root, found.findings, **changed.json_fields(found))])
    elif style == "markdown":
        say(changed.markdown_lines(found))
    else:
        say(changed.text_lines(found, tree))
    sys.exit(exit_status(found.findings) or int(bool(found.merge and found.merge.mistakes)))
