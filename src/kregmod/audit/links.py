"""Entries that would not link: their kernel is not defined, is defined elsewhere, or is switched off."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set
from difflib import get_close_matches

from kregmod.audit.observation import EXAMPLE_DEFINITION, Observation, about, as_note, example_entry, spelled
from kregmod.cpp.conditions import Guards, all_of, any_of, can_hold, may_hold
from kregmod.cpp.outline import show_namespace
from kregmod.kernels.definitions.model import RECIPES, ROCM, Definition, granted_by_folder
from kregmod.kernels.index import Registration
from kregmod.kernels.model import Signature, short_provider, title
from kregmod.kernels.registry import RegisteredKernel, Registry, provider_of
from kregmod.messages import Message, count

NOT_DEFINED = Message(
    "not-defined",
    "warning",
    "An entry names a kernel that nothing defines, so the provider does not link.",
    "Correct the entry or define the kernel; `kregmod sync --kernel KERNEL` removes the entry.",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('6')}",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)
WRONG_NAMESPACE = Message(
    "wrong-namespace",
    "warning",
    "An entry names a class in another namespace than its definition's, so the provider does not link.",
    "Move the entry to a table in the definition's namespace, or move the definition.",
    f"namespace contrib {{\n{EXAMPLE_DEFINITION}\n}}\n...\n{example_entry('13')}",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)
DEFINITION_OFF = Message(
    "definition-off",
    "warning",
    "An entry can be on where its definition is off, and that configuration does not link.",
    "Put the entry under the definition's guards; `kregmod sync --kernel KERNEL` does that.",
    f"#ifdef HALF\n{EXAMPLE_DEFINITION}\n#endif\n...\n{example_entry('13')}",
    f"#ifdef HALF\n{example_entry('13')}\n#endif",
)
DEFINITIONS_UNSEEN = Message(
    "definitions-unseen",
    "note",
    "Some definitions are generated, outside the tree or behind an unknown macro, so they are not fully checked.",
    "If they are in the tree, run from its root, and see that their files include the macros that they call.",
    "MY_KERNEL(Abs, 13)",
    '#include "my_kernel.h"\nMY_KERNEL(Abs, 13)',
)
_LEAST_LIKENESS = 0.65
_MOST_SPELLING_SEARCHES = 25  # each goes through all definitions without an entry
_MOST_NAMED = 5


class Nearest:
    def __init__(self, registry: Registry) -> None:
        self._by_operator: dict[tuple[str, str], list[Definition]] = defaultdict(list)
        for identifier, group in registry.definitions.items():
            self._by_operator[provider_of(group[0].signature, identifier), group[0].signature.operator] += group
        self._unlisted = dict.fromkeys(registry.unlisted)
        self._searches_left = _MOST_SPELLING_SEARCHES

    def of_operator(self, provider: str, operator: str) -> list[Definition]:
        return self._by_operator.get((provider, operator), [])

    def to(self, provider: str, signature: Signature) -> Definition | None:
        """One that no entry names comes first."""
        candidates = self.of_operator(provider, signature.operator) or self._misspelt(signature)
        return max(candidates, key=lambda other: (other in self._unlisted, _likeness(signature, other)), default=None)

    def _misspelt(self, signature: Signature) -> list[Definition]:
        """The same kernel of another provider, or those of an operator with a similar name."""
        if not self._searches_left:
            return []
        self._searches_left -= 1
        by_name = defaultdict(list)
        for other in self._unlisted:
            if other.signature._replace(provider=signature.provider) == signature:
                return [other]
            if other.signature.provider == signature.provider:
                by_name[other.signature.operator].append(other)
        names = get_close_matches(signature.operator, by_name, n=1, cutoff=_LEAST_LIKENESS)
        return by_name[names[0]] if names else []


def _likeness(signature: Signature, definition: Definition) -> tuple[int, int]:
    other = definition.signature
    equal_fields = 0
    for mine, theirs in zip(signature, other, strict=True):
        if mine == theirs:
            equal_fields += 1
    return equal_fields, -abs((signature.since or 0) - (other.since or 0))


class Links:
    """`once_in_sight` are the providers whose definitions an earlier revision had."""

    def __init__(self, registry: Registry, once_in_sight: Set[str]) -> None:
        self._registry = registry
        self._once_in_sight = once_in_sight
        self._nearest = Nearest(registry)
        index = registry.index.definitions
        self._texts_with_gaps = []
        for path in index.incomplete_files:
            self._texts_with_gaps.append(index.text_of(path))

    def observations(self) -> Iterator[Observation]:
        unseen = []
        in_sight = (self._registry.with_definitions - self._registry.out_of_sight) | self._once_in_sight
        for kernel in (*self._registry.listed, *self._registry.without_entries):
            is_in_sight = kernel.provider in in_sight
            if kernel.entry and not kernel.definitions and not is_in_sight:
                unseen.append(kernel)
            elif not can_hold(kernel.guards) or kernel.call:
                continue
            elif not kernel.definitions and is_in_sight:
                yield self._undefined(kernel)
            elif kernel.entry:
                yield from self._mismatches(kernel, kernel.entry)
        yield from _unseen(unseen)
        yield from self._generated()

    def _undefined(self, kernel: RegisteredKernel) -> Observation:
        signature, _, path, position, provider = kernel[:5]
        operator = signature.operator
        message, cause = NOT_DEFINED, f"{operator} has an entry that nothing defines"
        if self._may_be_in_a_gap(operator) or self._registry.index.definitions.outside(signature.provider, operator):
            message, cause = as_note(message), "no definition was found, but a file that was not read may have it"
        siblings = [definition.path for definition in self._nearest.of_operator(provider, operator)]
        observation = about(message, path, position, cause, signature, *siblings)
        nearest = self._nearest.to(provider, signature)
        if nearest is None:
            return observation
        name = title(nearest.signature)
        if nearest.signature.domain != signature.domain:
            name += f" of {nearest.signature.domain}"
        if nearest.signature.provider != signature.provider:
            name += f" of {nearest.signature.provider}"
        hint = f"{observation.detail} (the nearest definition is {name}, at {nearest.path}:{nearest.position[0]})"
        return observation._replace(detail=hint, related=(*observation.related, nearest.path))

    def _may_be_in_a_gap(self, operator: str) -> bool:
        return any(operator.encode() in text for text in self._texts_with_gaps)

    def _mismatches(self, kernel: RegisteredKernel, item: Registration) -> Iterator[Observation]:
        first = kernel.definitions[0]
        place = item.path, item.position
        reachable = [definition for definition in kernel.definitions if item.may_find(definition.namespace)]
        if not reachable:
            homes = " or ".join(sorted(map(show_namespace, item.homes)))
            cause = f"the entry names a class in {homes}, but {first.path} defines it in "
            cause += show_namespace(first.namespace)
            yield about(WRONG_NAMESPACE, *place, cause, item.signature, first.path)
            return
        stacks = [definition.guards for definition in reachable]
        if () in stacks or item.entry.guards in stacks or first in self._registry.generated:
            return
        if may_hold(f"{all_of(item.entry.guards + _build_facts(kernel))} && !({any_of(stacks)})"):
            cause = f"defined under {spelled(stacks)} in {first.path}, but registered under "
            cause += spelled([item.entry.guards])
            yield about(DEFINITION_OFF, *place, cause, item.signature, first.path)

    def _generated(self) -> Iterator[Observation]:
        kernels = []
        for kernel in self._registry.listed:
            if kernel.definitions and kernel.definitions[0] in self._registry.generated:
                kernels.append(kernel)
        if kernels:
            name, first = short_provider(ROCM), kernels[0]
            cause = f"a build generates the definitions of {count(len(kernels), 'entry', 'entries')} of {name}; "
            cause += "they are checked against CUDA's, without their guards"
            yield Observation(DEFINITIONS_UNSEEN, first.path, first.position, cause, name, "", name, RECIPES)


def _build_facts(kernel: RegisteredKernel) -> Guards:
    """What ONNX Runtime's CMake files see to wherever they compile the entry's file."""
    folders = kernel.path.split("/")[:-1]
    facts = [
        "!defined(ENABLE_TRAINING) || defined(ENABLE_TRAINING_OPS)",
        "!defined(ORT_EXTENDED_MINIMAL_BUILD) || defined(ORT_MINIMAL_BUILD)",
    ]
    facts += granted_by_folder(kernel.path)
    name = short_provider(kernel.provider)
    if name in folders:
        facts.append(f"USE_{name.upper()}")
    return tuple(facts)


def _unseen(kernels: list[RegisteredKernel]) -> Iterator[Observation]:
    if not kernels:
        return
    providers, operators, paths = set(), set(), set()
    for item in kernels:
        providers.add(short_provider(item.provider) or "the provider")
        operators.add(item.signature.operator)
        paths.add(item.path)
    names = ", ".join(sorted(providers))
    cause = f"the definitions of {names} are not in the tree, so {count(len(kernels), 'entry', 'entries')} "
    cause += "cannot be checked against them"
    if len(operators) <= _MOST_NAMED:
        cause += f" ({', '.join(sorted(operators))})"
    first = kernels[0]
    yield Observation(DEFINITIONS_UNSEEN, first.path, first.position, cause, names, "", names, tuple(paths))
