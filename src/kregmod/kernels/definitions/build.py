"""What ONNX Runtime's build does to definitions: the guards that it sees to, and the ROCm kernels that it generates."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

from kregmod.cpp.conditions import Guards
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import Kernel
from kregmod.workspace.tree import Tree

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


def granted_by_folder(path: str) -> Guards:
    """Contrib and training sources are compiled only where these hold, so no entry repeats them."""
    folders = path.split("/")[:-1]
    if "training_ops" in folders:
        return ("!defined(DISABLE_CONTRIB_OPS)", "defined(ENABLE_TRAINING_OPS)")
    if "contrib_ops" in folders:
        return ("!defined(DISABLE_CONTRIB_OPS)",)
    return ()


def generated_from(provider: str) -> str | None:
    """The provider from whose sources a build makes this one's."""
    return _CUDA if provider == ROCM else None


def generated_definitions(definitions: Iterable[Definition], tree: Tree) -> list[Definition]:
    """ROCm's twin of each CUDA definition that the build does not leave out. Its place is that of the original."""
    excluded = _excluded_files(tree)
    is_copied: dict[str, bool] = {}
    twins = []
    for definition in definitions:
        if definition.signature.provider != _CUDA:
            continue
        if definition.path not in is_copied:
            is_copied[definition.path] = _is_copied(definition.path, excluded)
        if is_copied[definition.path]:
            twins.append(_twin(definition))
    return twins


def _excluded_files(tree: Tree) -> dict[str, list[str]]:
    excluded = defaultdict(list)
    for recipe in RECIPES:
        current = ""
        for match in _LISTED.finditer((tree.read(recipe) or b"").decode(errors="replace")):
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


def _twin(definition: Definition) -> Definition:
    def renamed(text: bytes) -> bytes:
        return text.replace(_CUDA.encode(), ROCM.encode())

    key, macro, arguments = definition.kernel
    namespace = []
    for name in definition.namespace:
        namespace.append(b"rocm" if name == b"cuda" else name)
    guards = [guard.replace("CUDA", "ROCM") for guard in definition.guards]
    return definition._replace(
        namespace=tuple(namespace),
        guards=tuple(guards),
        kernel=Kernel(renamed(key), macro, renamed(arguments)),
        signature=definition.signature._replace(provider=ROCM),
        identifier=renamed(definition.identifier),
    )
