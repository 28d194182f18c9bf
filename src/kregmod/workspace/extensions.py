"""Loads what installed packages register under kregmod's entry point."""

from __future__ import annotations

from functools import cache
from typing import Any

from kregmod.messages import KregmodError

ENTRY_POINT_GROUP = "kregmod.codemods"


@cache
def installed_extensions() -> tuple[Any, ...]:
    """An instance of each registered class."""
    from importlib.metadata import entry_points

    by_name = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            extension = entry.load()()
            by_name[extension.name] = extension
        except Exception as error:
            raise KregmodError(f"cannot load the codemod '{entry.name}' ({entry.value}): {error!r}") from error
    if not by_name:
        raise KregmodError("no codemods are registered; install kregmod with pip instead of running it from source")
    return tuple(by_name.values())
