"""Fills the C++ templates, and finds where generated tests go."""

from __future__ import annotations

import posixpath
from functools import cache
from pathlib import Path
from string import Template

from kregmod.plugin import Draft, matches
from kregmod_codemods.shared import TEST_FOLDERS

# `/* text */`. It cannot run on to the end of a later comment, and take the code between them for its own.
BLOCK_COMMENT = rb"/\*(?:[^*]|\*(?!/))*\*/"


def render(template: str, **values: str) -> bytes:
    return _template(template).substitute(values).encode(errors="surrogateescape")


@cache
def _template(name: str) -> Template:
    file = Path(__file__).parent / "templates" / name
    return Template(file.read_text(encoding="utf-8"))


def in_namespace(namespace: str) -> dict[str, str]:
    """The `open` and `close` values of a template. Blocks nest, since C++14 has no `namespace a::b`."""
    opening = ""
    closing = ""
    for name in filter(None, namespace.split("::")):
        opening += f"namespace {name} {{\n"
        closing = f"}}  // namespace {name}\n" + closing
    return {"open": opening, "close": closing}


def test_path(draft: Draft, name: str) -> str:
    for folder in draft.config.get(TEST_FOLDERS):
        if found := draft.project.nearest(draft.path, folder):
            return posixpath.join(found, name)
    return posixpath.join("tests", name)


def tests_naming(draft: Draft, word: bytes) -> list[str]:
    """The tree's tests that hold a word."""
    found = []
    for path in draft.project.sources_with([word]):
        if _is_test(draft, path):
            found.append(path)
    return found


def _is_test(draft: Draft, path: str) -> bool:
    if posixpath.splitext(path)[0].endswith("_test"):
        return True
    if not matches(path, draft.config.get(TEST_FOLDERS)):
        return False
    return b"TEST" in (draft.project.read(path) or b"")
