"""The GoogleTest file for the generated validator."""

from __future__ import annotations

import os
import posixpath

from kregmod.engine.draft import Draft
from kregmod.workspace.settings import VALIDATOR
from kregmod_codemods.generated import in_namespace, render, test_path, tests_naming
from kregmod_codemods.neighbours import create_like_neighbours
from kregmod_codemods.shared import TEST_LEFT_OUT
from kregmod_codemods.validate_tables.choice import Choice
from kregmod_codemods.validate_tables.settings import REGISTRY_TEST_FUNCTION, REGISTRY_TEST_INCLUDES


def create_test(draft: Draft, header: Choice) -> None:
    """Leaves out what the tree's own tests cover."""
    project = draft.project
    name = posixpath.basename(header.path)
    path = test_path(draft, posixpath.splitext(name)[0] + "_test.cc")
    if project.exists(path) or tests_naming(draft, os.fsencode(name)):
        return
    includes: list[str] = []
    registry = ""
    if not tests_naming(draft, VALIDATOR):  # the tests of a hand-made validator fill the CPU registry too
        includes, registry = _registry_test(draft, path)
    include_lines = ""
    for spelling in sorted([*includes, "gtest/gtest.h"]):
        include_lines += f'#include "{spelling}"\n'
    text = render(
        "validation_test.cc.in",
        header=project.include_spelling(header.path, path),
        includes=include_lines,
        sentinel=render("sentinel_test.cc.in").decode() if header.takes_sentinel else "\n",
        registry=registry,
        **in_namespace(b"::".join(header.namespace).decode()),
    )
    create_like_neighbours(draft, path, text)


def _registry_test(draft: Draft, test: str) -> tuple[list[str], str]:
    """What it includes, and its text."""
    project = draft.project
    function = draft.config.get(REGISTRY_TEST_FUNCTION)
    name = function.rpartition(":")[2]
    spellings = draft.config.get(REGISTRY_TEST_INCLUDES)
    includes = []
    is_declared = False
    for spelling in spellings:
        headers = project.locate(spelling, draft.path)
        if not headers:
            continue
        includes.append(project.include_spelling(headers[0], test))
        if name.encode() in (project.read(headers[0]) or b""):
            is_declared = True
    if is_declared and len(includes) == len(spellings):
        return includes, render("registry_test.cc.in", function=function).decode()
    cause = f"no run-time test of the CPU registry: `registry-test-includes` does not lead to {name}"
    draft.findings.append(TEST_LEFT_OUT.at(test, (1, 1), cause))
    return [], ""
