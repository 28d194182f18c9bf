"""Why a kernel that seems to have no definition might have one all the same."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.includes import Includes
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.outline import Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, show, squeeze
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.comparison import units_of
from kregmod.kernels.definitions.build import ROCM, generated_from
from kregmod.kernels.definitions.files import OTHER_PROJECTS, Definitions
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.index import Index
from kregmod.kernels.signature import Signature, short_provider
from kregmod.sync.deciding.changes import SinceBase
from kregmod.workspace.patterns import matches

_MACRO_CALL = re.compile(rb"\b([A-Z][A-Z0-9_]{2,})\s*\(")
_ANY_CALL = re.compile(rb"\b([A-Za-z_]\w*)\s*\(")
_ARGUMENT = re.compile(rb"[(,][\s\\]*([A-Za-z_]\w*)(?=\s*[,)])")
_PROSE = (
    ".md",
    ".rst",
    ".py",
    ".ts",
    ".js",
    ".cs",
    ".java",
    ".patch",
    ".diff",
)  # these give operators to functions, and define none
_MOST_NEEDLES = 200  # a search for more is slower than reading each file
_PROVIDER_ARGUMENT = re.compile(rb"ExecutionProvider\s*,")


class OpaqueCall(NamedTuple):
    line: int
    text: bytes  # without white space
    words: set[bytes]  # that its expansion may hold


def opaque_calls(path: str, index: Definitions, includes: Includes) -> list[OpaqueCall]:
    """A file that cannot be read counts as one call."""
    data = index.text_of(path)
    try:
        calls = list(_statement_calls(includes.parse(path)))
    except Unreadable:
        return [OpaqueCall(1, squeeze(data), set(WORD.findall(data)))]
    defining = {definition.position for definition in index.of_file(path).definitions}
    macros = includes.macros(path)
    found = []
    for position, name, text in calls:
        if position in defining:
            continue
        expansion = {name, *macros.words([name])}
        called = {name}
        for word in expansion:
            for body in macros.bodies(word):
                called.update(_MACRO_CALL.findall(body.partition(b"{")[0]))
        if not all(word in macros for word in called):
            found.append(OpaqueCall(position[0], squeeze(text), expansion.union(WORD.findall(text))))
    return found


def _statement_calls(directives: Preprocessor) -> Iterator[tuple[tuple[int, int], bytes, bytes]]:
    """The place, name and text of what looks like a macro call that stands by itself at namespace scope."""
    text = directives.text
    outline = Outline(text, directives)
    for stretch in outline.between_bodies():
        done = stretch.start
        for match in _ANY_CALL.finditer(text.code, *stretch):
            call = call_arguments(text.code, match.end(1)) if match.start() >= done else None
            if call is None:
                continue
            _, done = call
            before = text.previous_code(match.start())
            stands_alone = before == 0 or text.code[before - 1] in b";{})"
            has_body = text.code.startswith(b"{", text.next_code(done))
            if stands_alone and not has_body and can_hold(directives.build_guards_at(match.start())):
                yield text.position(match.start()), match[1], text.code[match.start() : done]


class Evidence:
    """`operators` are those that it will probably be asked about, so that one search serves them all."""

    def __init__(self, index: Index, comparison: SinceBase | None, operators: set[str]) -> None:
        self._tree = index.tree
        self._index = index.definitions
        self._includes = index.includes
        self._comparison = comparison
        self._operators = operators
        self._in_question = set(comparison.paths if comparison else ())
        self._changed = comparison.changed if comparison else set()
        self._opaque: dict[str, list[OpaqueCall]] = {}

    @cached_property
    def _naming(self) -> dict[str, set[str]]:
        return self._files_naming(self._operators)

    def _files_naming(self, operators: set[str]) -> dict[str, set[str]]:
        """For each operator, the files that give it to a macro, and changed files of other kinds that name it."""
        found: dict[str, set[str]] = {operator: set() for operator in operators}
        names = {operator.encode() for operator in operators}
        changed = [path for path in self._changed if not path.endswith(_PROSE)]
        paths = [*self._index.paths, *changed]
        for path in self._tree.files_with(paths, names) if len(names) <= _MOST_NEEDLES else paths:
            mention = _ARGUMENT if self._index.is_cpp(path) else WORD
            for name in names.intersection(mention.findall(self._index.text_of(path))):
                found[name.decode()].add(path)
        return found

    @cached_property
    def _folders(self) -> list[str]:
        return [path for path in self._tree.files if (self._tree.root / path).is_dir()]

    @cached_property
    def _unread(self) -> list[str]:
        """The files in question that may define anything."""
        found = []
        for path in sorted(self._in_question):
            if self._index.of_file(path).gaps:
                found.append(path)
        return found

    def in_unchanged_files(self, providers: set[str]) -> list[Definition]:
        """Other definitions of the operators, such as those for another configuration."""
        if ROCM in providers or generated_from(ROCM) in providers:
            providers = providers | {ROCM, generated_from(ROCM) or ROCM}
        paths = set(self._in_question)
        for naming in self._naming.values():
            for path in naming:
                if self._index.is_cpp(path) and not self._is_foreign(path, providers):
                    paths.add(path)
        definitions = []
        for path, unit in units_of(self._index, sorted(paths)).items():
            if path not in self._in_question:
                definitions += unit.definitions
        return definitions

    def _is_foreign(self, path: str, providers: set[str]) -> bool:
        """Whether a file names another provider, and has none of these in its text or its path."""
        data = self._index.text_of(path)
        for provider in providers:
            if provider.encode() in data or short_provider(provider) in path.split("/"):
                return False
        return _PROVIDER_ARGUMENT.search(data) is not None

    def doubt(self, signature: Signature, former_paths: Collection[str]) -> str | None:
        """Why a kernel may be defined although no definition was found. `former_paths` had one in the base."""
        if signature.operator not in self._naming:  # a generated kernel can go while its source stays the same
            self._naming.update(self._files_naming({signature.operator}))
        for path in sorted({*former_paths, *self._naming[signature.operator], *self._unread}):
            if path in self._in_question or not self._is_foreign(path, {signature.provider}):
                doubt = self._doubt_in(path, signature, former_paths)
                if doubt:
                    return doubt
        if outside := self._index.outside(signature.provider, signature.operator):
            return f"{outside}, in a submodule or an ignored folder, may define it"
        return next((f"the submodule {path} is not checked out" for path in self._empty_submodules(former_paths)), None)

    def _empty_submodules(self, former_paths: Collection[str]) -> Iterator[str]:
        """One that has not changed has not taken over a definition, and other projects' code has none."""
        for path in sorted(self._changed) if former_paths else self._folders:
            folder = self._tree.root / path
            if not matches(path, OTHER_PROJECTS) and folder.is_dir() and not any(folder.iterdir()):
                yield path

    def _doubt_in(self, path: str, signature: Signature, former_paths: Collection[str]) -> str | None:
        operator = signature.operator
        was_here = path in former_paths
        is_named = was_here or operator.encode() in self._index.text_of(path)
        for gap in self._index.of_file(path).gaps:
            if is_named or gap.code in ("unreadable", "unknown-macro"):
                return f"{gap.path}:{gap.position[0]} was not understood"
        if is_named and not self._index.is_cpp(path):
            return f"{path} has changed and names it, and is not read as C++"
        if was_here and (include := self._new_missing_include(path)):
            return f"{path} now includes {include}, which is not in the tree"
        is_searched = path in self._in_question if former_paths else self._is_of_provider(path, signature)
        if not is_named or not is_searched:
            return None
        for call in self._opaque_calls(path):
            is_suspect = was_here or not former_paths or self._is_new(call, path, operator)
            if operator.encode() in call.words and is_suspect:
                return f"{path}:{call.line} calls a macro that no header of the tree defines"
        return None

    def _is_of_provider(self, path: str, signature: Signature) -> bool:
        """Schemas and tests give operators to macros from elsewhere too."""
        if short_provider(signature.provider) in path.split("/") or self._index.of_file(path).definitions:
            return True
        return signature.provider.encode() in self._index.text_of(path)

    def _is_new(self, call: OpaqueCall, path: str, operator: str) -> bool:
        """A call that the base has too, up to the operator's name, has not taken over a definition."""
        head, name, _ = call.text.partition(operator.encode())
        return self._comparison is None or head + name not in squeeze(self._comparison.base.includes.text_of(path))

    def _new_missing_include(self, path: str) -> str | None:
        """A generated file may hold the definition, or the macro that makes it."""
        before = self._comparison.base.includes if self._comparison else self._includes
        known = {include.spelling for include in before.skim(path).includes}
        for include in self._includes.skim(path).includes:
            is_library = include.directive.included.startswith(b"<") and posixpath.splitext(include.spelling)[1] in (
                "",
                ".h",
                ".hpp",
            )
            if include.spelling not in known and not include.headers and not is_library:
                return include.spelling or show(include.directive.body)
        return None

    def _opaque_calls(self, path: str) -> list[OpaqueCall]:
        if path not in self._opaque:
            self._opaque[path] = opaque_calls(path, self._index, self._includes)
        return self._opaque[path]


def in_other_kinds_of_file(index: Index, changed: Collection[str]) -> Iterator[Unknown]:
    """Changed files that seem to define kernels, and are not read as C++."""
    others = [path for path in changed if not path.endswith(_PROSE) and not index.definitions.is_cpp(path)]
    for path in index.tree.files_with(others, [b"KERNEL_EX("]):
        yield Unknown(path, (1, 1), "not-cpp", "it seems to define kernels, and is not read as C++")
