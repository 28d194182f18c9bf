"""Options and output that several commands share."""

import glob
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

import click

from kregmod.messages import count
from kregmod.workspace.progress import progress
from kregmod.workspace.tree import Tree, open_tree
from kregmod.workspace.workers import available_cores

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def combined(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _expanded(_context: click.Context, _parameter: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """On Windows no shell expands the wildcards in paths."""
    expanded: list[Path] = []
    for path in paths:
        is_pattern = os.name == "nt" and not path.exists()
        names = glob.glob(os.path.expandvars(os.path.expanduser(path)), recursive=True) if is_pattern else []
        expanded += [Path(name) for name in sorted(names)] or [path]
    return tuple(expanded)


config_option = click.option(
    "--config", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Read settings from this file."
)
tree_options = combined(
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), callback=_expanded),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave matching files and folders alone."),
    config_option,
)
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1), default=lambda: min(available_cores(), 8), help="Number of cores to use."
)


def format_option(*others: str) -> Decorator:
    return click.option(
        "--format", "style", type=click.Choice(["text", *others]), default="text", help="Output format."
    )


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(lines: Iterable[str], *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if text := "\n".join(lines):
        progress.stop()
        encoding = stream.encoding or "utf-8"
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err, color=wants_colour(stream))


def open_mended(paths: Sequence[Path], config: Path | None, exclude: Sequence[str] = (), *, writes: bool) -> Tree:
    """The tree, with the files restored that a killed `bump` or `sync` left half changed."""
    from kregmod.workspace.writing import reject_interrupted, restore_interrupted

    tree = open_tree(paths, config, exclude)
    if writes and (restored := restore_interrupted(tree.root)):
        say([f"Restored {count(len(restored), 'file')} that an interrupted `bump` or `sync` had written."], err=True)
    reject_interrupted(tree.root)
    return tree
