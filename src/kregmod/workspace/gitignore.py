"""Walks a folder as git would, where there is no git. pathspec judges the patterns.

The walk is hand-made for a tested guarantee: rignore is as quick, but does not load on the Windows that the tests
have (Wine 8). Asking pathspec about every file would double the time of `kregmod diff`, so each rule has a piece of
plain text that a name must hold, and pathspec sees only the few names that do.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from kregmod.messages import KregmodError

_WILDCARDS = re.compile(r"\[.*\]|\\.?|[*?]")
_MARKS_OF_ANOTHER_TREE = (".git", "pyvenv.cfg")


class _Rule(NamedTuple):
    folder: str  # of its .gitignore, from the top of the walk, with a final /
    pattern: str  # without a leading ! or a final /
    within: str  # what the path of every folder with a matching name starts with
    hint: str  # text that every matching name holds
    ignores: bool
    folders_only: bool


def walk(top: Path) -> Iterator[str]:
    """The files that no `.gitignore` hides, outside nested clones and virtual environments."""
    pending: list[tuple[str, list[_Rule]]] = [("", [])]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(os.path.join(top, folder)) as entries:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
            if is_folder.get(".gitignore") is False:
                rules = [*rules, *_read_rules(top, folder)]
        except OSError as error:
            raise KregmodError(f"cannot list {top / folder}: {error}") from None
        if folder and any(mark in is_folder for mark in _MARKS_OF_ANOTHER_TREE):
            continue
        for path in _kept(folder, is_folder, rules):
            if path.endswith("/"):
                pending.append((path, rules))
            else:
                yield path


def _read_rules(top: Path, folder: str) -> Iterator[_Rule]:
    text = (top / folder / ".gitignore").read_text(encoding="utf-8-sig", errors="surrogateescape")
    for line in text.splitlines():
        if line.strip() and not line.startswith("#"):
            yield _parse(folder, line)


def _parse(folder: str, line: str) -> _Rule:
    written = line.removeprefix("!")
    if not written.endswith("\\ "):
        written = written.rstrip(" ")
    pattern = written.removesuffix("/")
    plain = _WILDCARDS.sub("*", pattern)
    fixed_start = plain.removeprefix("/").partition("*")[0]
    within = folder + fixed_start[: fixed_start.rfind("/") + 1]
    last_name = plain.rpartition("/")[2]
    hint = max(last_name.split("*"), key=len)
    return _Rule(folder, pattern, within, hint, ignores=not line.startswith("!"), folders_only=pattern != written)


def _kept(folder: str, is_folder: dict[str, bool], rules: Sequence[_Rule]) -> Iterator[str]:
    """The paths of one folder's entries that are not ignored. Those of folders end in /."""
    all_names = "/".join(is_folder)
    relevant = [rule for rule in rules if rule.hint in all_names and folder.startswith(rule.within)]
    ignored = {".git"}
    for rule in relevant:  # the last one that matches decides
        for name in is_folder:
            if rule.hint in name and (is_folder[name] or not rule.folders_only) and _matches(rule, folder, name):
                if rule.ignores:
                    ignored.add(name)
                elif name != ".git":
                    ignored.discard(name)
    for name in is_folder.keys() - ignored:
        yield f"{folder}{name}/" if is_folder[name] else folder + name


def _matches(rule: _Rule, folder: str, name: str) -> bool:
    """pathspec would also match all that is below a matching folder, so it is given no more than the rule names."""
    subject = name
    if "/" in rule.pattern:
        subject = folder.removeprefix(rule.folder) + name
        if "**" not in rule.pattern and subject.count("/") != rule.pattern.removeprefix("/").count("/"):
            return False
    compiled = _compiled(rule.pattern)
    return compiled is not None and compiled.search(subject) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str] | None:
    """None for a malformed pattern, such as `build\\` or `[z-a]`, which git takes to match nothing."""
    try:
        (parsed,) = GitIgnoreSpec.from_lines([pattern]).patterns
    except (ValueError, re.error):
        return None
    regex: re.Pattern[str] | None = getattr(parsed, "regex", None)
    return regex
