"""verify."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kregmod.cli.common import format_option, jobs_option, say, tree_options
from kregmod.report.machine import to_json
from kregmod.report.verdict import markdown_lines, text_lines
from kregmod.verify.run import verify_tree
from kregmod.workspace.tree import open_tree


@click.command()
@tree_options
@click.option(
    "--base", "revision", default="HEAD", show_default=True, metavar="REV", help="The git revision to compare with."
)
@click.option(
    "--compiler", metavar="COMMAND", help="g++, clang++ or clang-cl, for the skeletons.  [default: $CXX or c++]"
)
@click.option(
    "--compile-commands",
    "database",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also compile the real translation units of this compile_commands.json.",
)
@click.option("--run-scripts", is_flag=True, help="Run ONNX Runtime's scripts and the `reader-commands` of the base.")
@click.option("--run-changed-scripts", is_flag=True, help="Run those, and the ones that the change brings or edits.")
@jobs_option
@format_option("json", "markdown")
def verify(paths: tuple[Path, ...], exclude: tuple[str, ...], config: Path | None, style: str, **options: Any) -> None:
    """Prove with a compiler that the tables register what they did in a git revision.

    Type policies must answer as before, and all other code in those files must be the same.

    It runs none of the tree's code unless asked: scripts are judged by their text. The settings are the base's.

    Exit codes: 0 the same, 1 different, 2 could not tell.
    """
    tree = open_tree(paths, config, exclude)
    verdict = verify_tree(tree, **options)
    if style == "json":
        fields = asdict(verdict)
        for result in fields["commands"]:
            result["command"] = result.pop("script")
            del result["registrations"]
        say([to_json(tree.root, status=verdict.status, **fields)])
    else:
        say(markdown_lines(verdict) if style == "markdown" else text_lines(verdict, tree.display))
    sys.exit({"differs": 1, "unknown": 2}.get(verdict.status, 0))
