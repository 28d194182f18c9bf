"""Installs the merge driver in a clone, and takes it out again."""

import os
import posixpath
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

from kregmod.engine.codemod import migration_codemods, source_needles
from kregmod.engine.edits import c_quote
from kregmod.engine.readers import find_scripts
from kregmod.kernels.names.surroundings import read_or_report
from kregmod.workspace.git import git, git_fields, git_line, run_git
from kregmod.workspace.settings import on_disk
from kregmod.workspace.tree import HEADERS, SOURCES, Tree, stem_of
from kregmod.workspace.writing import write_atomically

CONFLICT_STATUS = 75  # unlike 1, no failure to start Python or to import kregmod gives it
_HEADING = b"# Files for kregmod's merge driver; `kregmod git-setup --remove` takes them out."
_REPLACEABLE = ("unspecified", "kregmod", "set", "text")  # values of the merge attribute
_ATTRIBUTE = b" merge=kregmod"


class _Attributes:
    """The file that all the work trees of a clone share."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / git_line(folder, "rev-parse", "--git-path", "info/attributes")
        lines = re.findall(rb"(?m)^(?!\Z).*", on_disk(self._file) or b"")
        self.listed = {line for line in lines if line.rstrip().endswith(_ATTRIBUTE)}
        self._others = [line for line in lines if not line.rstrip().endswith((_ATTRIBUTE, _HEADING))]

    def write(self, *own: bytes) -> None:
        """The user's lines stay above kregmod's."""
        if lines := [*self._others, *own]:
            self._file.parent.mkdir(exist_ok=True)
            write_atomically(self._file, b"\n".join(lines) + b"\n")
        else:
            self._file.unlink(missing_ok=True)


def driver_command() -> str:
    """git runs this in a shell, and quotes what it puts for %P, %S, %X and %Y. The other names are its own."""
    python = shlex.quote(Path(sys.executable).as_posix()).replace("%", "%%")
    return (
        "s=%S x=%X y=%Y; "
        f"{python} -P -m kregmod merge-driver --conflict-status={CONFLICT_STATUS} --marker-size=%L "
        '--base-label="$s" --ours-label="$x" --theirs-label="$y" -- %O %A %B %P; '
        f"case $? in 0) exit 0;; {CONFLICT_STATUS}) exit 1;; esac; "
        "case $x in %%*) s=base x=HEAD y=theirs;; esac; "
        'git merge-file --marker-size=%L -L "$x" -L "$s" -L "$y" %A %O %B'
    )


def rewritten_files(tree: Tree) -> list[str]:
    """The files that kregmod rewrites or has rewritten."""
    codemods = migration_codemods()
    found = {script.path for script in find_scripts(tree, codemods)}
    for path in tree.selected_with(source_needles(codemods, tree.config)):
        data = read_or_report(tree, path)
        if isinstance(data, bytes) and any(codemod.wants(data, tree.config) for codemod in codemods):
            found.add(path)
    # Once a file's type policy is in its header, the file itself shows no sign of it.
    stems = {stem_of(path) for path in found if path.endswith(HEADERS)}
    found.update(path for path in tree.ending_in(SOURCES) if stem_of(path) in stems)
    return sorted(path for path in found if not tree.is_excluded(path))


def install(tree: Tree) -> tuple[list[str], list[str]]:
    """Returns the files that now use the driver, and those that keep a merge attribute of their own."""
    candidates = rewritten_files(tree)
    query = os.fsencode("".join(f"{path}\0" for path in candidates))
    current = git_fields(tree.root, "check-attr", "-z", "--stdin", "merge", stdin=query)[2::3]
    foreign = [path for path, value in zip(candidates, current, strict=True) if value not in _REPLACEABLE]
    files = [path for path in candidates if path not in foreign]
    prefix = git_line(tree.root, "rev-parse", "--show-prefix")
    git(tree.root, "config", "--local", "merge.kregmod.driver", driver_command())
    # What was listed before stays: another branch or work tree may have that file.
    attributes = _Attributes(tree.root)
    names = Counter(map(posixpath.basename, tree.files))
    for path in files:
        name = posixpath.basename(path)  # if no other file has it, the driver follows a move to any folder
        pattern = _pattern(prefix + path) if names[name] > 1 else _pattern(prefix, name)
        attributes.listed.add(pattern + _ATTRIBUTE)
    attributes.write(_HEADING, *sorted(attributes.listed))
    return files, foreign


def is_installed(folder: Path) -> bool:
    """Whether the clone around `folder` has the merge driver, and files that use it."""
    return bool(run_git(folder, "config", "merge.kregmod.driver").stdout and _Attributes(folder).listed)


def remove(folder: Path) -> bool:
    attributes = _Attributes(folder)
    attributes.write()
    configured = run_git(folder, "config", "--local", "--remove-section", "merge.kregmod").returncode == 0
    return configured or bool(attributes.listed)


def _pattern(*parts: str) -> bytes:
    """From the top of the work tree, with any folders between the parts."""
    pattern = b"/" + b"**/".join(re.sub(rb"[*?\[\\]", rb"\\\g<0>", os.fsencode(part)) for part in parts)
    return c_quote(pattern) if re.search(rb'[\x00-\x20"\\]', pattern) else pattern
