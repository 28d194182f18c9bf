"""A kernel's definition, a place where none could be read, and what ONNX Runtime's build does to them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.cpp.outline import Namespace
from kregmod.cpp.text import Unreadable, position_in
from kregmod.kernels.model import Kernel, Signature, provider_of
from kregmod.messages import Position
from kregmod.workspace.tree import Tree, in_folder

CPU = "kCpuExecutionProvider"
_CUDA = "kCudaExecutionProvider"
ROCM = "kRocmExecutionProvider"
RECIPES = ("cmake/onnxruntime_rocm_hipify.cmake", "tools/ci_build/amd_hipify.py")
_LISTED = re.compile(
    r"""\#.* | APPEND.*                            # a comment, or what only some builds leave out
      | (?P<list> \w+ ) _excluded_files            # set(provider_excluded_files
      | ["'] (?P<pattern> [\w/*.-]+ ) ["']         # "math/softmax.cc"
    """,
    re.VERBOSE,
)


class Definition(NamedTuple):
    """An explicit specialization of the entry template, nearly always made by a macro."""

    path: str
    position: Position  # line and column of the outermost macro call
    namespace: Namespace
    guards: Guards  # those of the call, then those of the #defines that were taken
    kernel: Kernel
    signature: Signature
    identifier: bytes  # what the class-name macro pastes
    registers_itself: bool = False  # its macro registers it too, so it needs no entry
    builders: tuple[tuple[bytes, Guards], ...] = ()  # the text of its KernelDefBuilder, in each configuration
    implementation: bytes = b""  # the class that does the work, such as `Pool<float, MaxPool<8>>`

    @property
    def provider(self) -> str:
        return provider_of(self.signature, self.identifier)


class Unknown(NamedTuple):
    """A place that was not understood. What it defines or registers is unknown, and not absent."""

    path: str
    position: Position
    code: str  # `unknown-macro`, `include-cycle`, `not-cpp`, or the code of an `Unreadable`
    cause: str  # for `unknown-macro`, its name
    is_skipped: bool = False  # a `kregmod: skip` comment asks for silence about it

    @property
    def explanation(self) -> str:
        """The cause, worded for a message."""
        return f"no included header defines {self.cause}" if self.code == "unknown-macro" else self.cause


def unknown_at(problem: Unreadable, path: str, data: bytes, *, is_skipped: bool = False) -> Unknown:
    return Unknown(path, position_in(data, problem.offset), problem.code, problem.cause, is_skipped)


class FileDefinitions(NamedTuple):
    definitions: list[Definition]
    gaps: list[Unknown]
    fragments: frozenset[str] = frozenset()  # included files without an include guard, read as part of this one


def granted_by_folder(path: str) -> Guards:
    """Contrib and training sources are compiled only where these hold, so no entry repeats them."""
    if in_folder(path, "training_ops"):
        return ("!defined(DISABLE_CONTRIB_OPS)", "defined(ENABLE_TRAINING_OPS)")
    return ("!defined(DISABLE_CONTRIB_OPS)",) if in_folder(path, "contrib_ops") else ()


def generated_from(provider: str) -> str | None:
    """The provider from whose sources a build makes this one's."""
    return _CUDA if provider == ROCM else None


def generated_definitions(definitions: Iterable[Definition], tree: Tree) -> list[Definition]:
    """ROCm's copy of each CUDA definition that the build does not leave out. Its place is that of the original."""
    excluded = _excluded_files(tree)
    originals = [item for item in definitions if item.signature.provider == _CUDA]
    copied = {path for path in {item.path for item in originals} if _is_copied(path, excluded)}
    return [_as_generated(item) for item in originals if item.path in copied]


def _excluded_files(tree: Tree) -> dict[str, list[str]]:
    excluded = defaultdict(list)
    for recipe in RECIPES:
        current = ""
        for match in _LISTED.finditer(tree.text(recipe)):
            if match["list"]:
                current = match["list"]
            elif match["pattern"]:
                excluded[current].append(match["pattern"])
    return excluded


def _is_copied(path: str, excluded: dict[str, list[str]]) -> bool:
    above, found, below = f"/{path}".partition("/cuda/")
    folder = above.rpartition("/")[2]
    patterns = excluded.get("provider" if folder == "providers" else folder, [])
    return bool(found) and not any(fnmatchcase(below, pattern) for pattern in patterns)


def _as_generated(definition: Definition) -> Definition:
    def renamed(text: bytes) -> bytes:
        return text.replace(_CUDA.encode(), ROCM.encode())

    key, macro, arguments = definition.kernel
    return definition._replace(
        namespace=tuple(b"rocm" if name == b"cuda" else name for name in definition.namespace),
        guards=tuple(guard.replace("CUDA", "ROCM") for guard in definition.guards),
        kernel=Kernel(renamed(key), macro, renamed(arguments)),
        signature=definition.signature._replace(provider=ROCM),
        identifier=renamed(definition.identifier),
    )
