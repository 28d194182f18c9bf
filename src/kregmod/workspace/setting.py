"""One key of the settings, and the check of its value.

This is hand-made, and not a validation library, for a tested guarantee: an error names the key and what it must be in
the manual's words, with no types or paths of a library's in it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_KINDS: Mapping[type, str] = {str: "a string", bool: "true or false", int: "a whole number"}


@dataclass(frozen=True, eq=False)
class Setting(Generic[Value]):
    """Its value has the type of `default`: a string, number, boolean, tuple of strings, or a dict of those."""

    key: str
    default: Value
    pattern: str = ""  # a regular expression for the value, or for each of its items
    expected: str = ""  # what the pattern asks for, to follow "must be"
    is_path: bool = False
    sample: object = ""  # has the type of a table's values, if its default is empty

    def parse(self, written: object) -> Value:
        """The value for what a TOML file holds. The ValueError says what that must be."""
        value: Value = _like(self.default, written, self.sample)
        for item in _items(written):
            if self.pattern and not re.fullmatch(self.pattern, str(item), re.ASCII):
                raise ValueError(self.expected or f"of the form {self.pattern}")
            if self.is_path and not _is_inside_a_tree(str(item)):
                raise ValueError("inside the tree, relative to its root and written with /")
            if self.is_path and not _can_be_included(str(item)):
                raise ValueError("a path outside .git, with no quote or control character in it")
        return value


def _like(default: object, written: object, sample: object = "") -> Any:
    if isinstance(default, tuple):
        return _strings(written)
    if isinstance(default, dict):
        return _table(default, written, sample)
    if type(written) is not type(default):
        raise ValueError(_KINDS[type(default)])
    return written


def _strings(written: object) -> tuple[str, ...]:
    if isinstance(written, list | tuple) and all(isinstance(item, str) and item for item in written):
        return tuple(written)
    raise ValueError("a list of non-empty strings")


def _table(default: dict[str, object], written: object, sample: object) -> dict[str, object]:
    """A table adds to its default."""
    if not isinstance(written, dict):
        raise ValueError("a table")
    sample = next(iter(default.values()), sample)
    table = dict(default)
    for key, item in written.items():
        try:
            table[key] = _like(sample, item)
        except ValueError as error:
            raise ValueError(f"a table in which each value is {error}") from None
    return table


def _items(written: object) -> list[object]:
    if isinstance(written, dict):
        return list(written.values())
    if isinstance(written, list | tuple):
        return list(written)
    return [written]


def _is_inside_a_tree(path: str) -> bool:
    if PureWindowsPath(path).anchor or "\\" in path:
        return False
    return ".." not in PurePosixPath(path).parts


def _can_be_included(path: str) -> bool:
    return path.isprintable() and not {'"', "'"} & set(path) and ".git" not in PurePosixPath(path.lower()).parts
