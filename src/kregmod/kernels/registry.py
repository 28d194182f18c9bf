"""Brings the entries of a tree together with the definitions that they name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from kregmod.cpp.conditions import Guards, can_hold, joined
from kregmod.kernels import opsets
from kregmod.kernels.definitions.model import CPU, ROCM, Definition, generated_definitions
from kregmod.kernels.index import CodeUse, Index, Registration
from kregmod.kernels.model import Signature, provider_of
from kregmod.kernels.opsets import Revision
from kregmod.kernels.types.calls import RegisteringCall, UnreadCalls
from kregmod.kernels.types.kernel_def import KernelDef
from kregmod.messages import KregmodError, Position
from kregmod.workspace.grouping import by_key, runs_of
from kregmod.workspace.tree import Tree, in_folder

TOO_MANY_FOR_A_MISTAKE = 10


class RegisteredKernel(NamedTuple):
    """A kernel that a provider registers: by an entry, by other code, or by a definition that needs neither."""

    signature: Signature
    guards: Guards
    path: str
    position: Position
    provider: str = ""
    definitions: tuple[Definition, ...] = ()  # of its class's name, in any namespace and under any guards
    entry: Registration | None = None
    call: RegisteringCall | None = None

    @property
    def line(self) -> int:
        return self.position[0]

    @property
    def defined_in(self) -> tuple[str, ...]:
        return (self.call.function.path,) if self.call else tuple(item.path for item in self.definitions)

    @property
    def as_defined(self) -> Signature:
        """A plugin's macro may make `since` the end too, although the entry shows none."""
        return (
            self.signature._replace(until=self.definitions[0].signature.until) if self.definitions else self.signature
        )

    @property
    def is_in_test(self) -> bool:
        return in_folder(self.path, "test")


def registered_by(item: Registration | Definition | CodeUse | RegisteringCall) -> RegisteredKernel:
    return RegisteredKernel(item.signature, item.guards, item.path, item.position, item.signature.provider)


class Registry:
    """Always of the whole tree, since a kernel and its entry are in different files."""

    def __init__(self, index: Index) -> None:
        self.tree = index.tree
        self.index = index

    @cached_property
    def registrations(self) -> list[Registration]:
        return [item for item in self.index.registrations if self.index.is_in_focus(item.signature)]

    @cached_property
    def written(self) -> list[Definition]:
        """The definitions in files. One that several links lead to is there once."""
        files = set(self.tree.files)
        in_focus = (item for item in self.index.definitions.all if self.index.is_in_focus(item.signature))
        return [item for item in in_focus if (real := self.tree.real(item.path)) == item.path or real not in files]

    @cached_property
    def generated(self) -> frozenset[Definition]:
        """The definitions that are in no file, because a build makes them."""
        written = {definition.identifier for definition in self.written}
        copies = generated_definitions(self.written, self.tree) if ROCM in self.with_tables else []
        return frozenset(copy for copy in copies if copy.identifier not in written and can_hold(copy.guards))

    @cached_property
    def definitions(self) -> dict[bytes, list[Definition]]:
        """By class name."""
        copies = sorted(self.generated, key=attrgetter("path", "position", "identifier"))
        return dict(by_key((item.identifier, item) for item in (*self.written, *copies)))

    @cached_property
    def listed(self) -> list[RegisteredKernel]:
        """One for each entry, even if it is always off."""
        pairs = zip(self.registrations, self._identifiers, strict=True)
        return [self._of_class(item, identifier)._replace(entry=item) for item, identifier in pairs]

    def _of_class(self, item: Registration | Definition | CodeUse, identifier: bytes) -> RegisteredKernel:
        definitions = (item,) if isinstance(item, Definition) else tuple(self.definitions.get(identifier, ()))
        return registered_by(item)._replace(provider=provider_of(item.signature, identifier), definitions=definitions)

    @cached_property
    def _identifiers(self) -> list[bytes]:
        return list(map(self.class_of, self.registrations))

    def class_of(self, item: Registration | CodeUse) -> bytes:
        """The name of the class that it means."""
        return self.index.definitions.identifier(item.kernel, item.path)

    @cached_property
    def with_tables(self) -> set[str]:
        return set(self.table_files)

    @cached_property
    def table_files(self) -> dict[str, list[Registration]]:
        """For each provider, its first entry in each file."""
        firsts = {(item.signature.provider, item.path): item for item in reversed(self.index.registrations)}
        return dict(
            by_key(
                (name or provider_of(item.signature, self.class_of(item)), item)
                for (name, _), item in reversed(firsts.items())
            )
        )

    @cached_property
    def with_definitions(self) -> set[str]:
        return {group[0].provider for group in self.definitions.values()}

    @cached_property
    def mostly_undefined(self) -> set[str]:
        """The providers with so few definitions in the tree that the rest must be elsewhere."""
        entries = Counter(kernel.provider for kernel in self.listed)
        undefined = Counter(kernel.provider for kernel in self.listed if not kernel.definitions)
        return {
            name
            for name, number in undefined.items()
            if number >= TOO_MANY_FOR_A_MISTAKE and 2 * number > entries[name]
        }

    @property
    def out_of_sight(self) -> set[str]:
        return self.mostly_undefined | (self.with_tables - self.with_definitions)

    @cached_property
    def unlisted(self) -> list[Definition]:
        """The definitions that no entry names."""
        listed = set(self._identifiers)
        return [item for identifier, group in self.definitions.items() if identifier not in listed for item in group]

    def is_registered_by_code(self, definition: Definition) -> bool:
        return definition.registers_itself or definition.identifier in self.used_by_code

    def needs_entry(self, definition: Definition) -> bool:
        return not self.is_registered_by_code(definition) and definition.provider in self.with_tables

    @cached_property
    def used_by_code(self) -> dict[bytes, CodeUse]:
        """The classes that code outside any table names, as in `Register(BuildKernelCreateInfo<...>())`."""
        used: dict[bytes, CodeUse] = {}
        for file in self.index.files:
            for use in file.uses:
                used.setdefault(self.class_of(use), use)
        return used

    @cached_property
    def without_entries(self) -> list[RegisteredKernel]:
        found = [self._of_class(item, item.identifier) for item in self.unlisted if not self.needs_entry(item)]
        for identifier, use in self.used_by_code.items():
            if use.registers and identifier not in self.definitions:
                found.append(self._of_class(use, identifier))
        # A plugin learns its name at run time, so a call counts for the tree's one plugin, whose macros may name it.
        plugins = {item.provider for item in self.written if not item.signature.provider}
        plugin = min(plugins) if len(plugins) == 1 else "plugin"
        for call in self.index.calls.read:
            found.append(registered_by(call)._replace(provider=call.signature.provider or plugin, call=call))
        return found

    @cached_property
    def kernels(self) -> list[RegisteredKernel]:
        """All that some build registers. One that code registers is under that code's guards too."""
        found = [kernel for kernel in self.listed if can_hold(kernel.guards)]
        for kernel in self.without_entries:
            use = self.used_by_code.get(kernel.definitions[0].identifier) if kernel.definitions else None
            found.append(kernel._replace(guards=joined(kernel.guards, use.guards)) if use else kernel)
        return found

    def kernel_def(self, kernel: RegisteredKernel) -> KernelDef:
        meant = [item for item in kernel.definitions if kernel.entry and kernel.entry.may_find(item.namespace)]
        return kernel.call.kernel_def if kernel.call else self.index.kernel_defs.of(meant or kernel.definitions)

    @cached_property
    def unread(self) -> list[UnreadCalls]:
        """All that makes a provider only partly known: such calls, and tables or entries that were not understood."""
        found = list(self.index.calls.unread)
        for item in self.index.unknown:
            text, providers = self.index.includes.text_of(item.path), sorted(self.with_tables | self.with_definitions)
            found += [UnreadCalls(name, None, item.path, item.position) for name in providers if name.encode() in text]
        for place in self.index.places.values():
            if place.unknown:
                found += [UnreadCalls(provider, None, place.path, place.position) for provider, _ in place.domains]
        return found


def read_registry(tree: Tree, jobs: int) -> Registry:
    index = Index(tree)
    with index.reading_ahead(jobs):
        return Registry(index)


class Operator(NamedTuple):
    domain: str  # as kernels write it
    name: str

    @property
    def history(self) -> list[Revision]:
        return opsets.revisions(self.domain, self.name)

    @property
    def in_onnx_layout(self) -> Operator:
        """The operator of which this may be the channels-last form."""
        return Operator("kOnnxDomain", self.name) if opsets.onnx_domain(self.domain) == opsets.ONNX else self


def check_opset(opset: int | None) -> None:
    newest = opsets.newest_known(opsets.ONNX)
    if opset and opset > newest:
        raise KregmodError(f"--opset {opset}: this version of kregmod knows ONNX up to opset {newest}")


class Support:
    """`opset` stands in for the newest `ai.onnx` opset that a kernel names."""

    def __init__(self, registry: Registry, opset: int | None = None) -> None:
        self._unread = registry.unread
        self._release_opset = opsets.onnx_of(registry.tree)[1]
        self._opset = opset or 0
        self._nhwc = opsets.tree_nhwc_schemas(registry.tree)
        self.kernels: dict[Operator, dict[str, list[RegisteredKernel]]] = defaultdict(dict)  # then by provider
        self._newest: dict[str, int] = defaultdict(int)
        versioned = [kernel for kernel in registry.kernels if kernel.signature.since is not None]
        for kernel in sorted(versioned, key=lambda kernel: (kernel.signature.since, kernel.signature.until or 0)):
            self.kernels[Operator(*kernel.signature[1:3])].setdefault(kernel.provider, []).append(kernel)
        # The entries count even where the index reads only some operators.
        entries = [item.signature for item in registry.index.registrations if can_hold(item.guards)]
        signatures = {item[:5] for item in (*entries, *(kernel.signature for kernel in registry.kernels))}
        self.has_cpu = any(provider == CPU for provider, *_ in signatures)
        for _, domain, name, since, until in signatures:
            if (followed := opsets.onnx_domain(domain)) and opsets.revisions(domain, name):
                known = [number for number in (since, until) if number and number <= opsets.newest_known(followed)]
                self._newest[followed] = max([self._newest[followed], *known])
        if opset:
            self._newest[opsets.ONNX] = opset

    def newest(self, domain: str) -> int:
        """The last opset that the tree supports, of a domain as kernels write it."""
        return self._newest[opsets.onnx_domain(domain) or ""]

    def history(self, operator: Operator) -> list[Revision]:
        """Without the revisions that ONNX added to an old opset after the tree's release, unless a kernel has them."""
        shipped = max(self._release_opset or self.newest(operator.domain), self._opset)
        starts = {kernel.signature.since for group in self.kernels.get(operator, {}).values() for kernel in group}
        return [item for item in operator.history if item.shipped_at <= shipped or item.version in starts]

    def needed(self, operator: Operator) -> list[Revision]:
        """The revisions of ONNX that a node can have, in a model that the tree supports."""
        history = self.history(operator)
        oldest = opsets.revision_at(history, opsets.oldest_opset(opsets.onnx_domain(operator.domain) or ""))
        first = oldest.version if oldest else 1
        last = self.newest(operator.domain)
        return [item for item in history if first <= item.version <= last and item.is_onnx and not item.is_deprecated]

    def serving(self, provider: str, operator: Operator, version: int) -> list[RegisteredKernel]:
        """The kernels that match a node of this version, for some type."""
        kernels = self.kernels.get(operator, {}).get(provider, ())
        return [kernel for kernel in kernels if opsets.matches_version(kernel.signature, version)]

    def has(self, provider: str, operator: Operator, version: int) -> bool:
        return bool(self.serving(provider, operator, version))

    def is_unknown(self, provider: str, operator: Operator) -> bool:
        """Whether code that was not read may register more kernels for the operator."""
        return any(item.may_register(provider, operator.name) for item in self._unread)

    def schemas(self, operator: Operator) -> list[int] | None:
        """The revisions of a channels-last operator to which the tree itself gives a schema; None for any other."""
        return self._nhwc.get(operator.name, []) if operator.domain == opsets.NHWC_DOMAIN and self._nhwc else None

    def cpu_has(self, operator: Operator, version: int) -> bool:
        return self.has(CPU, operator.in_onnx_layout, version)

    def missing(self, provider: str, operator: Operator) -> list[int]:
        schemas = self.schemas(operator)
        needed = [item.version for item in self.needed(operator) if schemas is None or item.version in schemas]
        if self.is_unknown(provider, operator):
            return []
        return [version for version in needed if not self.has(provider, operator, version)]

    def minds_newer_opsets(self, operator: Operator) -> bool:
        """Whether it would bear on the operator if a kernel that was not read had a newer opset than any here."""
        newest = self.newest(operator.domain)
        ends = [kernel.signature.until for kernel in chain(*self.kernels[operator].values())]
        return newest != self._release_opset and (
            newest in ends or any(item.version > newest for item in operator.history)
        )


def serves(kernels: Iterable[RegisteredKernel], version: int) -> bool:
    """Whether one of the kernels matches a node of this version."""
    return any(opsets.matches_version(kernel.signature, version) for kernel in kernels)


def last_before(kernels: Iterable[RegisteredKernel], version: int) -> RegisteredKernel | None:
    """The last of the kernels whose range starts before this version."""
    return next((kernel for kernel in reversed(list(kernels)) if (kernel.signature.since or 0) < version), None)


def ranges_text(numbers: Iterable[int]) -> str:
    """`6-8, 13` for 6, 7, 8 and 13."""
    runs = runs_of(sorted(set(numbers)), lambda last, number: number == last + 1)
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
