"""Decides, kernel by kernel, which entries come and go, and which omissions are deliberate."""

import re
from collections.abc import Iterator, Set

from kregmod.audit.unlisted import excuse_for
from kregmod.cpp.conditions import can_hold, equivalent
from kregmod.cpp.outline import words_outside_bodies
from kregmod.cpp.text import WORD, Unreadable, show, squeeze
from kregmod.cpp.tokens import call_arguments
from kregmod.kernels.comparison import predecessors
from kregmod.kernels.definitions.files import OTHER_PROJECTS
from kregmod.kernels.definitions.model import ROCM, Definition
from kregmod.kernels.index import Index, Place, Registration
from kregmod.kernels.model import Signature, family_of, overlap, provider_of, short_provider, title
from kregmod.kernels.registry import Registry
from kregmod.messages import Finding, Message
from kregmod.sync.additions import Additions
from kregmod.sync.changes import KernelChange, SinceBase
from kregmod.sync.steps import LEFT_OUT, MAY_BE_DEFINED, NOT_SYNCED, Declined, ProvidedOperator, Request, Step
from kregmod.workspace.closure import closure
from kregmod.workspace.grouping import by_key
from kregmod.workspace.memo import remembered
from kregmod.workspace.tree import in_folder, matches

_LIBRARY_HEADER = re.compile(rb"<(?:[^>]*/)?(?:[^./>]*|[^>]*\.h|[^>]*\.hpp)>")  # <vector> or <gsl/span.h>
_MACRO_CALL = re.compile(rb"\b([A-Z][A-Z0-9_]{2,})\s*\(")


class Decisions:
    def __init__(self, registry: Registry, since: SinceBase, request: Request, changes: list[KernelChange]) -> None:
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self.gone: list[Signature] = []  # the kernels that no longer have a definition
        self._registry = registry
        self._index = registry.index
        self._since = since
        self._request = request
        self._additions = Additions(registry.index, request, changes)
        self._refused: set[ProvidedOperator] = set()
        self._doubts: dict[object, Finding] = {}

        gone = [change for change in changes if not change.after]
        come = [change for change in changes if not change.before]
        self._leaving = by_key((family_of(change.signature), change.definition) for change in gone)
        former = predecessors([change.signature for change in gone], [change.signature for change in come])
        predecessor_of = {come[new].definition: gone[old] for new, old in former.items()}
        defined = [change for change in changes if change.after]
        for change in defined:
            try:
                self._follow(change, predecessor_of.get(change.definition))
            except Declined as declined:
                self._decline(change.definition, declined.cause, declined.message)

        replaced = {step.removal.entry for step in self.steps if step.removal}
        classes = {change.definition.identifier for change in defined}
        for change in gone:
            entries = [item for item in self._index.entries(change.definition) if item.entry not in replaced]
            self._remove(change, entries, is_moved=change.definition.identifier in classes)
        self.findings += self._doubts.values()
        # Where a new entry is refused, the old one stays to mark the place, and the link error shows it.
        self._refused &= {step.operator for step in self.steps if step.removal}
        self.steps = [step for step in self.steps if step.operator not in self._refused]

    def _follow(self, change: KernelChange, predecessor: KernelChange | None) -> None:
        """For a kernel that is defined now."""
        index, definition = self._index, change.definition
        entries = index.entries(definition)
        if change.before or (entries and self._is_due_for_guards(change)):
            for entry in entries:
                addition = self._additions.successor(entry, change.before, change.after)
                if addition.table is not entry.table or not equivalent(entry.guards, addition.guards):
                    self._take(Step(entry, addition), definition)
            return

        has_moved = predecessor and predecessor.definition.identifier == definition.identifier
        if index.entries(definition, anywhere=not has_moved) or index.uses(definition):
            return
        if predecessor and (former := index.entries(predecessor.definition)) and not self._doubt(predecessor):
            for entry in former:
                self._take(Step(entry, self._additions.successor(entry, predecessor.before, change.after)), definition)
        elif predecessor and index.uses(predecessor.definition):
            return  # the code that names the old one is reported, and is the place for the new one
        elif excuse := self._excuse(change, predecessor):
            raise Declined(excuse, LEFT_OUT)
        else:
            self._take(Step(None, self._additions.fresh(change)), definition)

    def _is_due_for_guards(self, change: KernelChange) -> bool:
        """An old entry may rely on the build for its definition's guard, so it gets it only when it is named."""
        if change.is_recent or change.is_generated or change.definition.identifier in self._additions.reguarded:
            return False
        return self._request.names_exactly(change.signature)

    def _excuse(self, change: KernelChange, predecessor: KernelChange | None) -> str | None:
        """Why a kernel is to have no entry."""
        index, request, definition, signature = self._index, self._request, change.definition, change.signature
        provider, leaving = signature.provider, self._leaving[family_of(signature)]
        continues = any(index.entries(old) and (old.signature.since or 0) <= (signature.since or 0) for old in leaving)
        if change.is_generated and not continues and not request.names_provider(provider):
            return f"the build generates it for {provider}, which registers only some; `--provider` adds it"
        if request.names_exactly(signature):
            return None

        if change.is_recent:
            excuse = self._recent_excuse(definition, predecessor)
            if not excuse or not request.covers_old_kernels:
                return excuse
        elif not any(
            place.registrations or definition.namespace in place.namespaces for place in index.tables_for(provider)
        ):
            return "its provider has no table"
        keys = {old.kernel.key for old in leaving}
        staying = [item.signature for item in index.siblings(definition) if item.kernel.key not in keys]
        return excuse_for(index, definition, staying)

    def _recent_excuse(self, definition: Definition, former: KernelChange | None) -> str | None:
        index, base = self._index, self._since.base
        if index.commented(definition) and not base.commented(definition):
            return "its entry has just been commented out"
        had_no_entry = former and not (index.entries(former.definition) or base.entries(former.definition))
        if former and had_no_entry and overlap(former.signature, definition.signature):
            return f"it had no entry as {title(former.signature)} either"
        return None

    def _is_out_of_sight(self, change: KernelChange) -> bool:
        provider = provider_of(change.signature, change.definition.identifier)
        return not change.is_recent and (provider == ROCM or provider in self._registry.mostly_undefined)

    def _doubt(self, change: KernelChange) -> str | None:
        """Why a kernel may be defined although no definition was found."""
        provider, domain, operator = change.signature[:3]
        if self._is_out_of_sight(change):
            return f"it and other kernels of {short_provider(provider)} may be defined outside the tree"
        if not change.is_recent and not self._request.names_exactly(change.signature):
            defined = (item.signature for item in self._registry.written)
            if not any(item.provider == provider and item.operator == operator for item in defined):
                return f"nor has any kernel of its operator in this tree; `--operator {operator}` removes it"
        former = frozenset(item.path for item in change.before if change.is_recent)
        return self._hiding_place(Signature(provider, domain, operator, None, None, ()), former)

    @remembered
    def _hiding_place(self, signature: Signature, former: Set[str]) -> str | None:
        return next(hiding_places(self._index, self._since, signature, former), None)

    def _remove(self, change: KernelChange, entries: list[Registration], *, is_moved: bool) -> None:
        definition = change.definition
        doubt = entries and self._doubt(change)
        if not doubt and not is_moved and (entries or self._is_wanted(definition, [])):
            self.gone.append(change.signature)
        for entry in entries:
            place = self._index.places[entry.table]
            if not doubt:
                self._take(Step(entry, None), definition)
            elif self._is_wanted(definition, [place]) and not place.source.is_skipped(place.table.start):
                cause = f"{title(change.signature)} seems to have no definition, but {doubt}"
                key = doubt if self._is_out_of_sight(change) else entry  # one finding for such a provider
                self._doubts.setdefault(key, MAY_BE_DEFINED.at(entry.path, entry.position, cause))

    def _take(self, step: Step, definition: Definition) -> None:
        tree, places = self._index.tree, [self._index.places[part.table] for part in step.parts]
        if not self._is_wanted(definition, places):
            return
        for place in places:
            if not tree.is_checked_out(place.path):
                self._decline(definition, f"{place} is not checked out", NOT_SYNCED)
                return
            if tree.is_excluded(place.path) or not tree.real(place.path) or place.source.is_skipped(place.table.start):
                self._decline(definition, f"{place} is excluded, marked `kregmod: skip` or outside the tree", LEFT_OUT)
                return
        self.steps.append(step)

    def _is_wanted(self, definition: Definition, places: list[Place]) -> bool:
        """A path selects the kernels that are defined there, and those whose table is there."""
        return any(map(self._index.tree.is_targeted, [definition.path] + [place.path for place in places]))

    def _decline(self, definition: Definition, cause: str, message: Message) -> None:
        signature = definition.signature
        if self._is_wanted(definition, self._index.tables_for(signature.provider)):
            self.findings.append(message.at(definition.path, definition.position, f"{title(signature)}: {cause}"))
        if message is not LEFT_OUT:
            self._refused.add((signature.provider, signature.operator))


def hiding_places(index: Index, since: SinceBase, signature: Signature, former: Set[str]) -> Iterator[str]:
    """Why a kernel whose definition was not found may be defined all the same.

    One that the base defined, in the `former` files, can only have gone into something that has changed.
    """
    tree, definitions = index.tree, index.definitions
    for path in definitions.incomplete_files:
        if path in since.paths or index.may_name(path, signature):
            yield f"{path} was not understood"
    for path in tree.files_with(since.of_other_kinds, [signature.operator.encode()]):
        yield f"{path} has changed and names it, and is not read as C++"
    for path in sorted(former):  # a generated file may hold the definition, or the macro that makes it
        known = {include.spelling for include in since.base.includes.skim(path).includes}
        for directive, spelling, headers in index.includes.skim(path).includes:
            if spelling not in known and not headers and not _LIBRARY_HEADER.match(directive.included):
                yield f"{path} now includes {show(directive.included)}, which is not in the tree"
    yield from _unknown_macros(index, since, signature, former)
    if outside := definitions.outside(signature.provider, signature.operator):
        yield f"{outside}, in a submodule or an ignored folder, may define it"
    for path in since.of_other_kinds if former else tree.files:
        folder = tree.root / path
        if folder.is_dir() and not matches(path, OTHER_PROJECTS) and not any(folder.iterdir()):
            yield f"the submodule {path} is not checked out"


def _unknown_macros(index: Index, since: SinceBase, signature: Signature, former: Set[str]) -> Iterator[str]:
    """In the files in question, or for an old entry in its provider's: schemas and tests name operators too."""
    operator, provider = signature.operator.encode(), signature.provider
    if former:
        paths = [path for path, text in since.texts.items() if operator in text or path in former]
    else:
        paths = [
            path
            for path in index.tree.files_with(index.definitions.paths, [operator])
            if in_folder(path, short_provider(provider))
            or index.definitions.of_file(path).definitions
            or provider.encode() in index.includes.text_of(path)
        ]
    for path in paths:
        known = squeeze(since.base.includes.text_of(path)) if former and path not in former else b""
        for line, head in _opaque_calls(index, path, operator):
            if head not in known:  # a call that the base has too has not taken over a definition
                yield f"{path}:{line} calls a macro that no header of the tree defines"


def _opaque_calls(index: Index, path: str, operator: bytes) -> Iterator[tuple[int, bytes]]:
    """The macro calls at namespace scope that may give the operator to an unknown macro.

    Each has its line, and its text up to the operator's name. A file that cannot be read counts as one call.
    """
    try:
        file = index.includes.parse(path)
        text = file.text
        words = words_outside_bodies(text.code, index.includes.outline(path))
        calls = [(word[0], word.start(), call.end) for word in words if (call := call_arguments(text.code, word.end()))]
    except Unreadable:
        yield 1, squeeze(index.includes.text_of(path))
        return
    defining = {definition.position for definition in index.definitions.of_file(path).definitions}
    macros = index.includes.macros(path)

    def outside_bodies(name: bytes) -> bytes:
        """A macro's text, without the bodies of its classes and functions, where no kernel can be defined."""
        body, removed = b" ".join(macros.bodies(name)), 1
        while removed and b"namespace" not in body:
            body, removed = re.subn(rb"\{[^{}]*\}", b" ", body)
        return body

    for name, start, end in calls:
        stands_alone = text.comes_after(start, (b";", b"{", b"}", b")")) or not text.previous_code(start)
        has_body = text.code.startswith(b"{", text.next_code(end))
        if (
            not stands_alone
            or has_body
            or text.position(start) in defining
            or not can_hold(file.build_guards_at(start))
        ):
            continue
        written = text.code[start:end]
        outer = closure([name], lambda word: WORD.findall(outside_bodies(word)))
        called = _MACRO_CALL.findall(b";".join(map(outside_bodies, outer)))
        if {name, *called}.difference(macros.by_name) and operator in macros.words([name]).union(WORD.findall(written)):
            yield text.line(start), b"".join(squeeze(written).partition(operator)[:2])
