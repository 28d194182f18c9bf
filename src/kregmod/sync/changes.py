"""The kernels that `sync` has to look at, and why one that seems to be gone may be defined all the same."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kregmod.cpp.conditions import can_hold
from kregmod.cpp.includes import Includes
from kregmod.cpp.outline import Namespace, Outline
from kregmod.cpp.preprocessor import Preprocessor
from kregmod.cpp.text import WORD, Unreadable, show, squeeze
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.comparison import differing_kernels, files_in_question, units_of
from kregmod.kernels.definitions.files import OTHER_PROJECTS, Definitions
from kregmod.kernels.definitions.model import ROCM, Definition, Unknown, generated_definitions, generated_from
from kregmod.kernels.index import Index, Registration
from kregmod.kernels.model import Signature, selector, short_provider, title
from kregmod.kernels.registry import Registry
from kregmod.messages import Finding, KregmodError, count
from kregmod.sync.steps import MAY_BE_DEFINED, Request, is_named
from kregmod.workspace.tree import CPP_FILES, matches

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


class KernelClass(NamedTuple):
    identifier: bytes
    namespace: Namespace


class KernelChange(NamedTuple):
    """One kernel's definitions, then and now. It has several if the branches of an #if each define it."""

    before: list[Definition]
    after: list[Definition]
    is_recent: bool = True  # and not an old omission, taken up on request
    is_generated: bool = False  # by the build, from another provider's sources

    @property
    def definition(self) -> Definition:
        return (self.after or self.before)[0]


def by_class(definitions: Iterable[Definition]) -> dict[KernelClass, list[Definition]]:
    """Without the kernels that register themselves, which need no entry."""
    found = defaultdict(list)
    for definition in definitions:
        if not definition.registers_itself:
            found[KernelClass(definition.identifier, definition.namespace)].append(definition)
    return dict(found)


def changes_between(before: Iterable[Definition], after: Iterable[Definition]) -> list[KernelChange]:
    return [KernelChange(old, new) for old, new in differing_kernels(by_class(before), by_class(after))]


class SinceBase:
    """The definitions of the files in question, as they were in the base and as they are."""

    def __init__(self, index: Index, base: Index) -> None:
        self.base = base
        self.changed = index.tree.differing(base.tree)
        self.paths = files_in_question([self.base.definitions, index.definitions], self.changed)
        old = units_of(self.base.definitions, self.paths).values()
        new = units_of(index.definitions, self.paths).values()
        self.before = [definition for unit in old for definition in unit.definitions]
        self.after = [definition for unit in new for definition in unit.definitions]
        self.unknown_before = [gap for unit in old for gap in unit.gaps]
        self.unknown_after = [gap for unit in new for gap in unit.gaps]

    @property
    def changed_cpp_files(self) -> int:
        return sum(path.endswith(CPP_FILES) for path in self.changed)


def recent_changes(comparison: SinceBase, unchanged: list[Definition], index: Index) -> list[KernelChange]:
    """`unchanged` are definitions in other files, which both sides have."""
    before = [*comparison.before, *unchanged]
    after = [*comparison.after, *unchanged]
    changes = changes_between(before, after)
    if not changes or not _has_generated_provider(index):
        return changes
    copies_before = generated_definitions(before, comparison.base.tree)
    copies_after = generated_definitions(after, index.tree)
    written = _identifiers([*before, *after])
    generated = _identifiers(copies_after)
    found = []
    for change in changes:
        # A kernel that the build now generates, in place of a hand-written one, is still there.
        if change.after or change.definition.identifier not in generated:
            found.append(change)
    for change in changes_between(_compiled(copies_before), _compiled(copies_after)):
        if change.definition.identifier not in written and not (change.before and change.after):
            found.append(change._replace(is_generated=True))
    return found


def _identifiers(definitions: Iterable[Definition]) -> set[bytes]:
    return {definition.identifier for definition in definitions}


def _compiled(copies: list[Definition]) -> list[Definition]:
    return [copy for copy in copies if can_hold(copy.guards)]


def _has_generated_provider(index: Index) -> bool:
    return any(place.registrations for place in index.tables_for(ROCM))


class OldKernels:
    """The whole tree's definitions without an entry, and entries without a definition."""

    def __init__(self, request: Request, index: Index) -> None:
        self.findings: list[Finding] = []
        self._request = request
        self._index = index
        self._registry = Registry(index)
        self.selected: list[Definition] = []
        for definition in index.definitions.all:
            if request.selects(definition.signature):
                self.selected.append(definition)

    def changes(self) -> Iterator[KernelChange]:
        for definitions in by_class(self.selected).values():
            yield KernelChange([], definitions, is_recent=False)
        if self._request.names_provider(ROCM):
            generated = [
                item
                for group in self._registry.definitions.values()
                for item in group
                if item in self._registry.generated
            ]
            for definitions in by_class(generated).values():
                if self._request.selects(definitions[0].signature):
                    yield KernelChange([], definitions, is_recent=False, is_generated=True)
        yield from self._undefined()

    def _undefined(self) -> Iterator[KernelChange]:
        definitions = [*self._registry.written, *self._registry.generated]
        operators = {(item.signature.provider, item.signature.operator) for item in definitions}
        out_of_sight = defaultdict(list)
        for kernel in self._registry.listed:
            item, signature = kernel.entry, kernel.signature
            if not item or kernel.definitions or not can_hold(kernel.guards) or not self._request.selects(signature):
                continue
            if kernel.provider == ROCM or kernel.provider in self._registry.mostly_undefined:
                out_of_sight[signature.provider].append(item)
            elif (signature.provider, signature.operator) in operators or self._request.names_exactly(signature):
                yield KernelChange([self._as_if_defined(item)], [], is_recent=False)
            else:
                cause = f"{title(signature)} has no definition, but nor has any kernel of its operator in this tree"
                self._report(item, f"{cause}; `--operator {signature.operator}` removes it")
        for provider, items in sorted(out_of_sight.items()):
            entries = count(len(items), "entry", "entries")
            self._report(items[0], f"{entries} of {short_provider(provider)} may be defined outside the tree")

    def _report(self, item: Registration, cause: str) -> None:
        is_skipped = self._index.places[item.table].source.is_skipped(item.table.start)
        if self._index.tree.is_selected(item.path) and not is_skipped:
            self.findings.append(MAY_BE_DEFINED.at(item.path, item.position, cause))

    def _as_if_defined(self, item: Registration) -> Definition:
        """The definition that an entry asks for."""
        namespace = min(item.homes, default=item.table.namespace)
        identifier = self._index.definitions.identifier(item.kernel, item.path)
        return Definition(item.path, item.position, namespace, (), item.kernel, item.signature, identifier)

    def reject_unknown_names(self, former: list[Definition]) -> None:
        """A misspelt name must not read as "nothing to do". `former` are definitions of the base."""
        items: list[Definition | Registration] = [*self._index.definitions.all, *former, *self._index.registrations]
        operators = set()
        providers = set()
        for item in items:
            operators.add(item.signature.operator)
            providers.add(item.signature.provider)
            providers.add(short_provider(item.signature.provider))
        self._require_matches("operator", self._request.operators, operators)
        self._require_matches("name", self._request.kernels, {selector(item.signature) for item in items})
        self._require_matches("provider", self._request.providers, providers)

    def _require_matches(self, kind: str, patterns: tuple[str, ...], names: set[str]) -> None:
        unread = " that could be read" if self._index.definitions.gaps or self._index.unknown else ""
        for pattern in patterns:
            is_known = any(is_named(name, (pattern,)) for name in names)
            if not is_known:
                raise KregmodError(f"no definition or entry{unread} has the {kind} '{pattern}'")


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


class HiddenDefinitions:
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
