"""git-setup, merge-driver and resolve."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from kregmod.cli.common import format_option, say
from kregmod.merge import setup
from kregmod.merge.resolve import resolve as resolve_conflicts
from kregmod.merge.text_merge import Labels, TextMerger
from kregmod.merge.three_way import merge_across_migration
from kregmod.messages import count
from kregmod.report.machine import to_json
from kregmod.report.text import printable
from kregmod.workspace.git import git_line, merged_commits
from kregmod.workspace.tree import open_tree
from kregmod.workspace.writing import write_atomically

_NEXT_STEP = "Continue with git, then run `kregmod apply`. On a branch that stays in the old style, run `kregmod undo`."


@click.command("git-setup")
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--remove", is_flag=True, help="Take the driver out again.")
def git_setup(folder: Path, remove: bool) -> None:
    """Let this clone merge old-style branches with migrated ones.

    Installs a merge driver in the clone's own configuration and attributes. No tracked file changes.
    """
    top = Path(git_line(folder, "rev-parse", "--show-toplevel"))
    if remove:
        say(["Removed the merge driver." if setup.remove(top) else "The merge driver was not installed."])
        return
    tree = open_tree([open_tree([folder]).root])
    files, foreign = setup.install(tree)
    say(f"{printable(tree.display(path))} keeps the merge attribute that it has." for path in foreign)
    say([f"Installed the merge driver for {count(len(files), 'file')}. Run this again after adding a provider."])


@click.command("merge-driver")
@click.argument(
    "files", nargs=3, type=click.Path(exists=True, dir_okay=False, path_type=Path), metavar="BASE OURS THEIRS"
)
@click.argument("path")
@click.option("--marker-size", type=click.IntRange(1), default=7, help="Length of conflict markers.")
@click.option("--base-label", "base", default="base")
@click.option("--ours-label", "ours", default="")
@click.option("--theirs-label", "theirs", default="theirs")
@click.option("--conflict-status", type=click.IntRange(1, 125), default=1, help="Exit code for a conflict.")
def merge_driver(files: Sequence[Path], path: str, marker_size: int, conflict_status: int, **labels: str) -> None:
    """Merge three versions of PATH into OURS; git runs this.

    Each version is first brought to the form of the migrated side.
    """
    given = Labels(**labels)
    # Before version 2.44 git does not know the placeholders for labels, and passes them on as they are.
    if not given.ours or given.ours.startswith("%"):
        given = Labels(theirs=next(iter(merged_commits().values()), "theirs"))
    versions = list(map(Path.read_bytes, files))
    merged = merge_across_migration(TextMerger(Path.cwd(), given, marker_size), path, versions)
    write_atomically(files[1], merged.data)  # last and at once, so that the fall-back finds it whole
    if merged.notice:
        say([printable(f"kregmod: {path}: {merged.notice}")], err=True)
    sys.exit(conflict_status if merged.conflicts else 0)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@format_option("json")
def resolve(paths: tuple[Path, ...], style: str) -> None:
    """Resolve the conflicts that the migration caused in a stopped rebase or merge.

    Resolved files are staged. A file that was edited since the merge is left alone.
    """
    top = Path(git_line(Path.cwd(), "rev-parse", "--show-toplevel"))
    results = resolve_conflicts(top, paths)
    left = sum(status != "resolved" for status, _ in results.values())
    has_driver = setup.is_installed(top)
    if style == "json":
        files = [{"path": path, **result._asdict()} for path, result in results.items()]
        say([to_json(top, files=files, driver_installed=has_driver)])
    else:
        say(printable(f"{path}: {status}: {detail}") for path, (status, detail) in results.items())
        if not has_driver:
            say(["This clone has no merge driver for the migration; `kregmod git-setup` installs it."])
        if left:
            say([f"{count(left, 'file')} left for you."])
        else:
            say([_NEXT_STEP if results else "No file is conflicted."])
    sys.exit(1 if left else 0)
