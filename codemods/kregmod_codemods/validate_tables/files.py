"""The validation header and its test: where they go, and what they hold."""

from __future__ import annotations

import posixpath

from kregmod.plugin import Draft
from kregmod_codemods.generated import in_namespace, render, test_path
from kregmod_codemods.shared import TEST_LEFT_OUT
from kregmod_codemods.validate_tables import settings

CHECK = b"IsKernelRegistrationTableValid"
_NAME = "kernel_registration_validation"


def header_path(draft: Draft) -> str:
    """The configured place, else one shared place in an ONNX Runtime tree, else beside the file."""
    if draft.config.get(settings.VALIDATION_HEADER):
        return posixpath.normpath(draft.config.get(settings.VALIDATION_HEADER))
    shared = (draft.project.nearest(draft.path, f"{root}/core/framework") for root in draft.config.include_roots)
    return posixpath.normpath(posixpath.join(next(filter(None, shared), posixpath.dirname(draft.path)), _NAME + ".h"))


def header_obstacle(draft: Draft, header: str) -> str | None:
    if not draft.project.exists(header):
        return f"{header} is needed, but excluded" if draft.project.is_excluded(header) else None
    try:
        overloads = (draft.project.read(header) or b"").count(CHECK + b"(")
    except OSError as error:
        return f"{header} cannot be read: {error.strerror}"
    return None if overloads >= 2 else f"{header} exists, but does not define both forms of {CHECK.decode()}"


def create_header(draft: Draft, header: str) -> None:
    text = render("validation.h.in", **in_namespace(draft.config.get(settings.VALIDATION_NAMESPACE)))
    draft.create(header, text.replace(b"\n\n\n", b"\n\n"))


def create_test(draft: Draft, header: str) -> None:
    config, project = draft.config, draft.project
    path = test_path(draft, _NAME + "_test.cc")
    if project.exists(path):
        return
    located = [draft.project.locate(item, draft.path) for item in config.get(settings.REGISTRY_TEST_INCLUDES)]
    function = config.get(settings.REGISTRY_TEST_FUNCTION).rpartition(":")[2].encode()
    includes = registry = ""
    if all(located) and any(function in (project.read(found[0]) or b"") for found in located):
        includes = "".join(f'#include "{project.include_spelling(found[0], path)}"\n' for found in located)
        registry = render("registry_test.cc.in", function=config.get(settings.REGISTRY_TEST_FUNCTION)).decode()
    else:
        cause = f"no run-time test of the CPU registry: `registry-test-includes` does not lead to {function.decode()}"
        draft.findings.append(TEST_LEFT_OUT.at(path, (1, 1), cause))
    values = {"header": project.include_spelling(header, path), "includes": includes, "registry": registry}
    draft.create(
        path, render("validation_test.cc.in", **values, **in_namespace(config.get(settings.VALIDATION_NAMESPACE)))
    )
