"""Fills the C++ templates, and finds where generated tests go."""

from __future__ import annotations

import posixpath
from pathlib import Path
from string import Template

from kregmod.engine.draft import Draft
from kregmod_codemods import settings


def render(template: str, **values: str) -> bytes:
    text = (Path(__file__).parent / "templates" / template).read_text(encoding="utf-8")
    return Template(text).substitute(values).encode(errors="surrogateescape")


def in_namespace(namespace: str) -> dict[str, str]:
    """The `open` and `close` values of a template. Blocks nest, since C++14 has no `namespace a::b`."""
    names = [name for name in namespace.split("::") if name]
    return {
        "open": "".join(f"namespace {name} {{\n" for name in names),
        "close": "".join(f"}}  // namespace {name}\n" for name in reversed(names)),
    }


def test_path(draft: Draft, name: str) -> str:
    folders = (draft.project.tree.nearest(draft.path, folder) for folder in draft.config.get(settings.TEST_FOLDERS))
    return posixpath.join(next(filter(None, folders), "tests"), name)
