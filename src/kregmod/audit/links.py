"""Entries that would not link: their kernel is not defined, is defined elsewhere, or is switched off."""

from collections.abc import Iterator, Set
from difflib import get_close_matches
from itertools import chain
from operator import eq

from kregmod.audit.observation import (
    EXAMPLE_DEFINITION,
    Observation,
    about,
    about_provider,
    as_note,
    example_entry,
    spelled,
)
from kregmod.cpp.conditions import all_of, any_of, can_hold, may_hold
from kregmod.cpp.outline import show_namespace
from kregmod.kernels.definitions.model import RECIPES, ROCM, Definition, granted_by_folder
from kregmod.kernels.model import Signature, short_provider, title
from kregmod.kernels.registry import RegisteredKernel, Registry
from kregmod.messages import Message, count
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import in_folder

_LEAST_LIKENESS = 0.65
# What ONNX Runtime's CMake files see to in every build.
_BUILD_FACTS = (
    "!defined(ENABLE_TRAINING) || defined(ENABLE_TRAINING_OPS)",
    "!defined(ORT_EXTENDED_MINIMAL_BUILD) || defined(ORT_MINIMAL_BUILD)",
)


def link_mistakes(registry: Registry, once_in_sight: Set[str]) -> Iterator[Observation]:
    """`once_in_sight` are the providers whose definitions an earlier revision had."""
    in_sight = (registry.with_definitions - registry.out_of_sight) | once_in_sight
    yield from _undefined(registry, in_sight)
    for kernel in registry.listed:
        if kernel.definitions and can_hold(kernel.guards):
            yield from _wrong_namespace(kernel)
            yield from _definition_off(registry, kernel)
    yield from _unseen(registry, in_sight)


NOT_DEFINED = Message(
    "not-defined",
    "warning",
    "An entry names a kernel that nothing defines, so the provider does not link.",
    "Correct the entry or define the kernel; `kregmod sync --kernel KERNEL` removes the entry.",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('6')}",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)


def _undefined(registry: Registry, in_sight: Set[str]) -> Iterator[Observation]:
    definitions = registry.index.definitions
    texts_with_gaps = list(map(definitions.text_of, definitions.incomplete_files))
    unlisted = set(registry.unlisted)
    by_provider = by_key((item.provider, item) for item in chain(*registry.definitions.values()))
    for kernel in registry.kernels:
        if kernel.defined_in or kernel.provider not in in_sight or not can_hold(kernel.guards):
            continue
        signature, operator = kernel.signature, kernel.signature.operator
        message, cause = NOT_DEFINED, f"{operator} has an entry that nothing defines"
        may_be_in_a_gap = any(operator.encode() in text for text in texts_with_gaps)
        if may_be_in_a_gap or definitions.outside(signature.provider, operator):
            message, cause = as_note(message), "no definition was found, but a file that was not read may have it"
        by_name = by_key((item.signature.operator, item) for item in by_provider[kernel.provider])
        spare = [name for name, group in by_name.items() if not unlisted.isdisjoint(group)]
        names = [operator] if operator in by_name else get_close_matches(operator, spare, 1, _LEAST_LIKENESS)
        similar = by_name[names[0]] if names else []
        found = about(message, kernel, cause, *(item.path for item in similar))
        yield found._replace(detail=found.detail + _nearest(signature, similar, unlisted))


def _nearest(signature: Signature, similar: list[Definition], unlisted: set[Definition]) -> str:
    """A hint at the definition that was probably meant. One that no entry names comes first."""
    if not similar:
        return ""
    nearest = max(similar, key=lambda other: (other in unlisted, sum(map(eq, signature, other.signature))))
    domain = f" of {nearest.signature.domain}" if nearest.signature.domain != signature.domain else ""
    return f" (the nearest definition is {title(nearest.signature)}{domain}, at {nearest.path}:{nearest.position[0]})"


WRONG_NAMESPACE = Message(
    "wrong-namespace",
    "warning",
    "An entry names a class in another namespace than its definition's, so the provider does not link.",
    "Move the entry to a table in the definition's namespace, or move the definition.",
    f"namespace contrib {{\n{EXAMPLE_DEFINITION}\n}}\n...\n{example_entry('13')}",
    f"{EXAMPLE_DEFINITION}\n...\n{example_entry('13')}",
)


def _wrong_namespace(kernel: RegisteredKernel) -> Iterator[Observation]:
    if kernel.entry and not _reachable(kernel):
        first, homes = kernel.definitions[0], " or ".join(sorted(map(show_namespace, kernel.entry.homes)))
        cause = f"the entry names a class in {homes}, but {first.path} defines it in {show_namespace(first.namespace)}"
        yield about(WRONG_NAMESPACE, kernel, cause, first.path)


def _reachable(kernel: RegisteredKernel) -> list[Definition]:
    return [item for item in kernel.definitions if kernel.entry and kernel.entry.may_find(item.namespace)]


DEFINITION_OFF = Message(
    "definition-off",
    "warning",
    "An entry can be on where its definition is off, and that configuration does not link.",
    "Put the entry under the definition's guards; `kregmod sync --kernel KERNEL` does that.",
    f"#ifdef HALF\n{EXAMPLE_DEFINITION}\n#endif\n...\n{example_entry('13')}",
    f"#ifdef HALF\n{example_entry('13')}\n#endif",
)


def _definition_off(registry: Registry, kernel: RegisteredKernel) -> Iterator[Observation]:
    first, stacks = kernel.definitions[0], [definition.guards for definition in _reachable(kernel)]
    if not stacks or () in stacks or kernel.guards in stacks or first in registry.generated:
        return
    name = short_provider(kernel.provider)
    of_provider = (f"USE_{name.upper()}",) if in_folder(kernel.path, name) else ()
    given = kernel.guards + _BUILD_FACTS + granted_by_folder(kernel.path) + of_provider
    if may_hold(f"{all_of(given)} && !({any_of(stacks)})"):
        cause = f"defined under {spelled(stacks)} in {first.path}, but registered under {spelled([kernel.guards])}"
        yield about(DEFINITION_OFF, kernel, cause, first.path)


DEFINITIONS_UNSEEN = Message(
    "definitions-unseen",
    "note",
    "Some definitions are generated, outside the tree or behind an unknown macro, so they are not fully checked.",
    "If they are in the tree, run from its root, and see that their files include the macros that they call.",
    "MY_KERNEL(Abs, 13)",
    '#include "my_kernel.h"\nMY_KERNEL(Abs, 13)',
)


def _unseen(registry: Registry, in_sight: Set[str]) -> Iterator[Observation]:
    if kernels := [item for item in registry.listed if not item.definitions and item.provider not in in_sight]:
        names = ", ".join(sorted({short_provider(item.provider) or "the provider" for item in kernels}))
        cause = f"the definitions of {names} are not in the tree, so {count(len(kernels), 'entry', 'entries')} "
        yield about_provider(DEFINITIONS_UNSEEN, names, f"{cause}cannot be checked against them", kernels)
    if kernels := [item for item in registry.listed if item.definitions and item.definitions[0] in registry.generated]:
        name = short_provider(ROCM)
        cause = f"a build generates the definitions of {count(len(kernels), 'entry', 'entries')} of {name}; "
        cause += "they are checked against CUDA's, without their guards"
        yield about_provider(DEFINITIONS_UNSEEN, name, cause, kernels)._replace(related=RECIPES)
    gaps = [gap for gap in registry.index.definitions.gaps if gap.code == "unknown-macro"]
    for macro in sorted({gap.cause for gap in gaps}):  # they share one place, and so make one finding
        files = count(len({gap.path for gap in gaps}), "file calls", "files call")
        cause = f"{files} kernel macros that no included header defines"
        yield about_provider(DEFINITIONS_UNSEEN, macro, cause, gaps)._replace(detail=macro)
