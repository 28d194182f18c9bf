"""Walks a folder as git would, where there is no git. pathspec judges the patterns."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from kregmod.messages import KregmodError

_MARKS_OF_ANOTHER_TREE = {".git", "pyvenv.cfg"}

_Rule = tuple[str, re.Pattern[str], bool]  # the folder of its .gitignore, its pattern, and whether it ignores


def walk(top: Path, folder: str = "", rules: tuple[_Rule, ...] = ()) -> Iterator[str]:
    """The files that no `.gitignore` hides, outside nested clones and virtual environments."""
    try:
        is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(top / folder)}
        if is_folder.get(".gitignore") is False:
            rules += tuple(_read_rules(top, folder))
    except OSError as error:
        raise KregmodError(f"cannot list {top / folder}: {error}") from None
    if folder and _MARKS_OF_ANOTHER_TREE & is_folder.keys():
        return
    paths = [folder + name + "/" * is_folder[name] for name in is_folder if name != ".git"]
    ignored = {}
    for home, pattern, ignores in rules:  # the last one that matches decides
        for match in filter(None, map(pattern.search, [path.removeprefix(home) for path in paths])):
            if match.end() == len(match.string) or not match.lastgroup:  # and not a folder above it
                ignored[home + match.string] = ignores
    for path in paths:
        if not ignored.get(path):
            yield from walk(top, path, rules) if path.endswith("/") else [path]


def _read_rules(top: Path, folder: str) -> Iterator[_Rule]:
    for line in (top / folder / ".gitignore").read_text("utf-8-sig", "surrogateescape").splitlines():
        line = re.sub(r"/\*\*$", "/**/*", line)  # pathspec would match the folder too
        with suppress(ValueError, re.error):  # git takes a malformed pattern, such as `[z-a]`, to match nothing
            for pattern in GitIgnoreSpec.from_lines([line]).patterns:
                if pattern.regex:
                    yield folder, pattern.regex, bool(pattern.include)
