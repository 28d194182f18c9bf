"""What `sync` can see of a kernel that seems to have no definition, and why it might have one all the same."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from functools import cached_property

from kregmod.cpp.headers import Directives
from kregmod.cpp.limits import Unreadable
from kregmod.cpp.text import squeeze
from kregmod.kernels.definition import Definition
from kregmod.kernels.edited import units_of
from kregmod.kernels.family import short_provider
from kregmod.kernels.generated import ROCM, generated_from
from kregmod.kernels.includes import Includes
from kregmod.kernels.signature import Signature
from kregmod.sync.drift import Comparison
from kregmod.sync.opaque import OpaqueCall, opaque_calls
from kregmod.sync.words import WordSearch
from kregmod.workspace.tree import CPP_FILES

_LOOK_BACK = 400  # bytes of white space before an argument
_PROVIDER_ARGUMENT = re.compile(rb"ExecutionProvider\s*,")


class Sight:
    """`operators` are those that it will probably be asked about, so that one search serves them all."""

    def __init__(
        self, search: WordSearch, includes: Includes, comparison: Comparison | None, operators: set[str]
    ) -> None:
        self._search = search
        self._tree = search.tree
        self._index = search.index
        self._includes = includes
        self._comparison = comparison
        self._operators = operators
        self._in_question = set(comparison.paths if comparison else ())
        self._opaque: dict[str, list[OpaqueCall]] = {}

    @cached_property
    def _naming(self) -> dict[str, set[str]]:
        return self._files_naming(self._operators)

    def _files_naming(self, operators: set[str]) -> dict[str, set[str]]:
        """For each operator, the files that give it to a macro."""
        found: dict[str, set[str]] = {}
        names = []
        for operator in operators:
            found[operator] = set()
            names.append(operator.encode())
        if not names:
            return found
        for path in self._search.files_with(names):
            data = self._index.text_of(path).replace(b"\0", b"")
            for name in names:
                if _is_argument(name, data):
                    found[name.decode()].add(path)
        return found

    def in_unchanged_files(self, providers: set[str]) -> list[Definition]:
        """Other definitions of the operators, such as those for another configuration."""
        if ROCM in providers or generated_from(ROCM) in providers:
            providers = providers | {ROCM, generated_from(ROCM) or ROCM}
        paths = set(self._in_question)
        for naming in self._naming.values():
            for path in naming:
                if not self._is_foreign(path, providers):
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
        for path in sorted({*former_paths, *self._naming[signature.operator], *self._in_question}):
            if path in self._in_question or not self._is_foreign(path, {signature.provider}):
                doubt = self._doubt_in(path, signature, former_paths)
                if doubt:
                    return doubt
        return None

    def _doubt_in(self, path: str, signature: Signature, former_paths: Collection[str]) -> str | None:
        operator = signature.operator
        was_here = path in former_paths
        is_named = was_here or operator.encode() in self._index.text_of(path).replace(b"\0", b"")
        for gap in self._index.of_file(path).gaps:
            if is_named or gap.code in ("unreadable", "unknown-macro"):
                return f"{gap.path}:{gap.position[0]} was not understood"
        include = self._new_missing_include(path) if was_here else None
        if include:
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
        return self._comparison is None or head + name not in squeeze(self._comparison.base_index.text_of(path))

    def absent_file(self) -> str | None:
        """A source that git tracks, but that a sparse checkout left out."""
        return self._absent[0] if self._absent else None

    @cached_property
    def _absent(self) -> list[str]:
        absent = []
        for path in self._tree.files:
            is_expected = path.endswith(CPP_FILES) and path not in self._in_question
            if is_expected and not os.path.lexists(self._tree.root / path):
                absent.append(path)
        return absent

    def _new_missing_include(self, path: str) -> str | None:
        """A generated file may hold the definition, or the macro that makes it."""
        data = self._index.text_of(path)
        earlier = self._comparison.base_index.text_of(path) if self._comparison else data
        try:
            includes = Directives(data).includes
        except Unreadable:
            return None
        for _, written in includes:
            spelling = os.fsdecode(written[1:-1])
            is_new = written.startswith(b'"') and written not in earlier
            if is_new and not self._includes.locate(spelling, path) and self._includes.is_missing(spelling, path):
                return spelling
        return None

    def _opaque_calls(self, path: str) -> list[OpaqueCall]:
        if path not in self._opaque:
            self._opaque[path] = opaque_calls(path, self._index, self._includes)
        return self._opaque[path]


def _is_argument(name: bytes, data: bytes) -> bool:
    for match in re.finditer(rb"%b\s*[,)]" % name, data):
        before = data[max(match.start() - _LOOK_BACK, 0) : match.start()]
        if before.rstrip(b" \t\r\n\\").endswith((b"(", b",")):
            return True
    return False
