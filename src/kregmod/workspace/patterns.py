"""The patterns by which settings and options name files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?\[]")


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names `path` or a folder above it, at any depth unless it starts with `/`."""
    return any(_matches(f"/{path}/", pattern) for pattern in patterns)


def _matches(enclosed_path: str, pattern: str) -> bool:
    anchored = pattern.startswith(("/", "./"))
    name = pattern.removeprefix("./").removeprefix("**/").strip("/")
    if _WILDCARD.search(name):
        start = "" if anchored else "*"
        return fnmatchcase(enclosed_path, f"{start}/{name}/*")
    # The defaults are plain paths, which need no regular expression.
    if anchored:
        return enclosed_path.startswith(f"/{name}/")
    return f"/{name}/" in enclosed_path
