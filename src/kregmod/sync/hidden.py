"""Why a kernel whose definition was not found may be defined all the same."""

import posixpath
import re
from collections.abc import Iterator, Set

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.macros import KnownMacros
from kregmod.cpp.outline import Outline, words_outside_bodies
from kregmod.cpp.text import WORD, Unreadable, show, squeeze
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.definitions.files import OTHER_PROJECTS
from kregmod.kernels.index import Index
from kregmod.kernels.model import Signature, short_provider
from kregmod.sync.changes import SinceBase
from kregmod.workspace.closure import closure
from kregmod.workspace.tree import matches

_MACRO_CALL = re.compile(rb"\b([A-Z][A-Z0-9_]{2,})\s*\(")


def hiding_places(index: Index, since: SinceBase, signature: Signature, former: Set[str]) -> Iterator[str]:
    """A kernel that the base defined, in the `former` files, can only have gone into something that has changed."""
    tree, definitions = index.tree, index.definitions
    for path in definitions.incomplete_files:
        if path in since.paths or index.may_name(path, signature):
            yield f"{path} was not understood"
    for path in tree.files_with(since.of_other_kinds, [signature.operator.encode()]):
        yield f"{path} has changed and names it, and is not read as C++"
    for path in sorted(former):
        yield from _new_missing_includes(index, since.base, path)
    yield from _unknown_macros(index, since, signature, former)
    if outside := definitions.outside(signature.provider, signature.operator):
        yield f"{outside}, in a submodule or an ignored folder, may define it"
    for path in sorted(since.changed) if former else tree.files:
        folder = tree.root / path
        if folder.is_dir() and not matches(path, OTHER_PROJECTS) and not any(folder.iterdir()):
            yield f"the submodule {path} is not checked out"


def _unknown_macros(index: Index, since: SinceBase, signature: Signature, former: Set[str]) -> Iterator[str]:
    """In the files in question, or for an old entry in its provider's: schemas and tests name operators too."""
    operator, provider = signature.operator.encode(), signature.provider
    naming = index.tree.files_with(since.paths if former else index.definitions.paths, [operator])
    for path in sorted({*naming, *(former & set(since.paths))}):
        is_of_provider = short_provider(provider) in path.split("/") or index.definitions.of_file(path).definitions
        if former or is_of_provider or provider.encode() in index.includes.text_of(path):
            known = squeeze(since.base.includes.text_of(path)) if former and path not in former else b""
            for line, head in _opaque_calls(index, path, operator):
                if head not in known:  # a call that the base has too has not taken over a definition
                    yield f"{path}:{line} calls a macro that no header of the tree defines"


def _new_missing_includes(index: Index, base: Index, path: str) -> Iterator[str]:
    """A generated file may hold the definition, or the macro that makes it."""
    known = {include.spelling for include in base.includes.skim(path).includes}
    for directive, spelling, headers in index.includes.skim(path).includes:
        is_library = directive.included.startswith(b"<") and posixpath.splitext(spelling)[1] in ("", ".h", ".hpp")
        if spelling not in known and not headers and not is_library:
            yield f"{path} now includes {spelling or show(directive.body)}, which is not in the tree"


def _opaque_calls(index: Index, path: str, operator: bytes) -> Iterator[tuple[int, bytes]]:
    """The macro calls at namespace scope that may give the operator to an unknown macro.

    Each has its line, and its text up to the operator's name. A file that cannot be read counts as one call.
    """
    try:
        file = index.includes.parse(path)
        text, outline = file.text, Outline(file.text, file)
        words = words_outside_bodies(text.code, outline)
        calls = [(word, call.end) for word in words if (call := call_arguments(text.code, word.end()))]
    except Unreadable:
        yield 1, squeeze(index.includes.text_of(path))
        return
    defining = {definition.position for definition in index.definitions.of_file(path).definitions}
    macros = index.includes.macros(path)
    for name, end in calls:
        before, position = text.previous_code(name.start()), text.position(name.start())
        stands_alone = before == 0 or text.code[before - 1] in b";{})"
        has_body = text.code.startswith(b"{", text.next_code(end))
        if not stands_alone or has_body or position in defining or not can_hold(file.build_guards_at(name.start())):
            continue
        written, expansion = text.code[name.start() : end], {name[0], *macros.words([name[0]])}
        outer = closure([name[0]], lambda word: WORD.findall(_outside_bodies(macros, word)))
        called = [call for word in outer for call in _MACRO_CALL.findall(_outside_bodies(macros, word))]
        is_known = all(word in macros for word in (name[0], *called))
        if not is_known and operator in expansion.union(WORD.findall(written)):
            yield position[0], b"".join(squeeze(written).partition(operator)[:2])


def _outside_bodies(macros: KnownMacros, name: bytes) -> bytes:
    """A macro's text, without the bodies of its classes and functions, where no kernel can be defined."""
    text, removed = b" ".join(macros.bodies(name)), 1
    while removed and b"namespace" not in text:
        text, removed = re.subn(rb"\{[^{}]*\}", b" ", text)
    return text
