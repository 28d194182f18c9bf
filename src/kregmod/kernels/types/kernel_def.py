"""A kernel as ONNX Runtime's registry knows it, read from the chain of calls on its KernelDefBuilder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kregmod.cpp.includes import Includes
from kregmod.cpp.text import show, squeeze
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.model import Signature, family_of, overlap
from kregmod.kernels.opsets import Revision
from kregmod.kernels.types.declarations import Configuration, NameFinder, NotKnown
from kregmod.kernels.types.evaluation import Builder, Call, Scope

_SETTINGS = {b"MayInplace": "in place", b"Alias": "alias", b"InputMemoryType": "input", b"OutputMemoryType": "output"}
# The builder's other methods, which bear neither on types nor on conflicts.
_NEUTRAL = {
    *(b"SetName", b"SetDomain", b"SinceVersion", b"Provider", b"Build", b"ExecQueueId", b"VariadicAlias"),
    *(b"SetDefaultInputsMemoryType", b"SetDefaultOutputMemoryType", b"MayStridedInput", b"MayStridedOutput"),
    *(b"AllocateInputsContiguously", b"ExternalOutputs", b"FixedTypeConstraintForHash"),
}
_PLUGIN_METHODS = {
    b"AddTypeConstraint": b"TypeConstraint",
    b"SetOperatorType": b"SetName",
    b"SetSinceVersion": b"SinceVersion",
    b"SetInputMemType": b"InputMemoryType",
    b"SetOutputMemType": b"OutputMemoryType",
    **dict.fromkeys((b"AddInputOutputAlias", b"AddInputOutputAliases"), b"Alias"),
    **dict.fromkeys((b"AddInputOutputMutableAlias", b"AddInputOutputMutableAliases"), b"MayInplace"),
    b"SetExecutionProvider": b"Provider",
}


class KernelDef(NamedTuple):
    constraints: Mapping[str, frozenset[str] | None]  # by type variable; None for types that are unknown
    settings: Mapping[str, frozenset[bytes]]  # those that can tell two kernels apart
    unknown: str = ""  # the first thing that could not be read
    trace: tuple[bytes, ...] = ()  # the text that it was read from
    flagged: frozenset[tuple[str, str]] = frozenset()  # each variable with a type that only a run-time flag adds

    def describe(self) -> str:
        """`T: float, double; I: int64`."""
        parts = [
            f"{name}: {short_types(types) if types is not None else '?'}"
            for name, types in sorted(self.constraints.items())
        ]
        return "; ".join(parts) or ("?" if self.unknown else "any")


def short_types(types: Iterable[str]) -> str:
    return ", ".join(
        sorted(re.sub(r"tensor\((\w+)\)", r"\1", name) if "sparse" not in name else name for name in types)
    )


def method_of(call: Call) -> bytes:
    """Its name in ONNX Runtime's own builder."""
    return _PLUGIN_METHODS.get(call.name, call.name)


def read_kernel_def(builder: Builder, trace: list[bytes]) -> KernelDef:
    constraints: dict[str, frozenset[str] | None] = {}
    settings: dict[str, frozenset[bytes]] = defaultdict(frozenset)
    unknown = ""
    for call, scope in builder.calls:
        method, arguments = method_of(call), call.arguments or []
        if method in _SETTINGS:
            settings[_SETTINGS[method]] |= {squeeze(b",".join(arguments))}
        elif method == b"TypeConstraint":
            variable = scope.value(arguments[0]) if arguments else None
            if len(arguments) != 2 or not isinstance(variable, bytes):
                raise NotKnown("a TypeConstraint without a name and types")
            try:
                constraints[show(variable)] = frozenset(scope.types(arguments[1]))
            except NotKnown as problem:
                constraints[show(variable)] = None
                unknown = unknown or str(problem)
        elif method not in _NEUTRAL:
            raise NotKnown(f"the builder's method `{show(call.name)}`")
    return KernelDef(constraints, dict(settings), unknown, tuple(trace))


def untaken_types(revision: Revision, kernel_defs: Sequence[KernelDef]) -> dict[str, set[str]] | None:
    """For each type variable, what the revision allows and none of these kernels takes. None if that is not known."""
    if any(item.unknown for item in kernel_defs):
        return None
    found = {}
    for name, allowed in revision.variables:
        taken = {short_types([given]) for item in kernel_defs for given in item.constraints.get(name, allowed) or ()}
        if untaken := {given for given in allowed if short_types([given]) not in taken}:
            found[name] = untaken
    return found


def conflicts(first: KernelDef, second: KernelDef) -> bool | None:
    """As KernelDef::IsConflict for overlapping ranges, whichever is registered first. None if that is not known."""
    for name, types in first.constraints.items():
        other = second.constraints.get(name)
        if types is not None and other is not None and types.isdisjoint(other):
            return False
    if first.unknown or second.unknown:
        return None
    return _collide(first, second) or _collide(second, first)


def clash(signature: Signature, kernel_def: KernelDef, other: Signature, other_def: KernelDef) -> bool:
    """For kernels of one operator. Where the builders are unknown or bare, the types in their names have to do."""
    if not overlap(signature, other):
        return False
    is_bare = not any((*kernel_def[:2], *other_def[:2]))
    verdict = None if is_bare else conflicts(kernel_def, other_def)
    return family_of(signature).types == family_of(other).types if verdict is None else verdict


def _collide(one: KernelDef, other: KernelDef) -> bool:
    for setting in _SETTINGS.values():
        own, theirs = (item.settings.get(setting, frozenset()) for item in (one, other))
        # ONNX Runtime takes a memory type that both have for a difference.
        differs = not own.isdisjoint(theirs) if setting in ("input", "output") else not own <= theirs
        if differs or (theirs and not own):
            return False
    return True


class KernelDefs:
    """Reads each builder once, when it is asked for."""

    def __init__(self, includes: Includes) -> None:
        self.configuration = Configuration(includes)
        self.declarations = NameFinder(includes, self.configuration)
        self.known: dict[tuple[str, bytes], KernelDef] = {}  # by the file and the text of the builder
        self._plain: dict[tuple[bytes, bytes], KernelDef] = {}  # those that look no name up, and so suit any file

    def of(self, definitions: Sequence[Definition]) -> KernelDef:
        """Of one class, which may be defined once in each branch of an #if."""
        options = [
            (item.path, builder, self.configuration.holds(item.guards + guards))
            for item in definitions
            for builder, guards in item.builders or ((b"", ()),)
        ]
        compiled = [option for option in options if option[2] is not False] or options
        found = [self.read(path, builder) for path, builder, _ in compiled]
        if not found or any(other[:2] != found[0][:2] for other in found):
            cause = "a builder that depends on an #if" if found else "a definition"
            return KernelDef({}, {}, cause, tuple(builder for _, builder, _ in compiled))
        return found[0]

    def read(self, path: str, builder: bytes) -> KernelDef:
        if (path, builder) not in self.known:
            self.known[path, builder] = self._read_builder(path, builder)
        return self.known[path, builder]

    def _read_builder(self, path: str, builder: bytes) -> KernelDef:
        scope = Scope(self.declarations, path, [squeeze(builder)])
        try:
            text = self.declarations.expanded(path, builder)
            found = self._plain.get((builder, text)) or read_kernel_def(scope.builder(text), scope.trace)
        except NotKnown as problem:
            return KernelDef({}, {}, str(problem), tuple(scope.trace))
        if len(found.trace) == 1 and not found.unknown:
            self._plain[builder, text] = found
        return found
