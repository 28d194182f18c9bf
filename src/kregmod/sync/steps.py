"""What the user asked `sync` for, and what is to be done to the tables before it is spelled and placed."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.kernels.definitions.model import Definition
from kregmod.kernels.index import Place, Registration
from kregmod.kernels.model import Entry, Kernel, Signature, Table, selector, short_provider
from kregmod.messages import KregmodError, Message

_DEFINITION = "ONNX_OPERATOR_KERNEL_EX(Abs, kOnnxDomain, 13, kCpuExecutionProvider, ...);"
_ENTRY = "BuildKernelCreateInfo<class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, Abs)>,"

AMBIGUOUS_TABLE = Message(
    "ambiguous-table",
    "refusal",
    "Several tables could take a new kernel, and nothing tells them apart.",
    "Name one with `--table`, or write the operator's first entry by hand; `sync` puts the others beside it.",
    "kregmod sync",
    "kregmod sync --table RegisterQuantizationKernels",
)
NO_TABLE = Message(
    "no-table-for-kernel",
    "refusal",
    "No table of a new kernel's provider names classes in the kernel's namespace.",
    "Define the kernel in the namespace of its table, or register it by hand.",
    _DEFINITION,
    f"namespace onnxruntime {{\n{_DEFINITION}",
)
MAY_BE_DEFINED = Message(
    "may-be-defined",
    "refusal",
    "No definition of an entry's kernel was found, but one may be out of sight. The entry stays.",
    "If the kernel is gone, delete its entry by hand.",
    f"MACRO_FROM_ANOTHER_REPOSITORY(Abs, 13)\n...\n{_ENTRY}",
    f"{_DEFINITION}\n...\n{_ENTRY}",
)
NOT_SYNCED = Message(
    "not-synced",
    "refusal",
    "An entry cannot be written or removed safely, as in a table of a fixed size.",
    "Remove the cause, or edit the entry by hand.",
    "static constexpr BuildKernelCreateInfoFn kernels[12] = {",
    "static constexpr BuildKernelCreateInfoFn kernels[] = {",
)
UNSEEN = Message(
    "definitions-not-read",
    "refusal",
    "A file that may define kernels was not understood, so the tables may not follow it.",
    "Remove the cause, or mark the file `// kregmod: skip-file` and edit its entries by hand.",
    "REGISTER_KERNEL(Abs, 13)",
    '#include "core/providers/cpu/register_kernel.h"\nREGISTER_KERNEL(Abs, 13)',
)
BASE_UNSEEN = Message(
    "base-not-read",
    "warning",
    "A changed file was not understood as it is in the base, so what it gained and lost is not certain.",
    "Review the patch, or name a `--base` in which the file can be read.",
    "kregmod sync",
    "kregmod sync --base HEAD~1",
)
STILL_NAMED = Message(
    "still-named",
    "refusal",
    "A kernel's definition is gone, but code outside the tables still names it, and will not link.",
    "Change that code by hand: `sync` edits only tables and declarations.",
    f"index.Register({_ENTRY[:-1].replace('class ', '')}());",
    f"index.Register({_ENTRY[:-1].replace('class ', '').replace('13', '14')}());",
)
LEFT_OUT = Message(
    "left-out",
    "note",
    "An omission looks deliberate, or the table is excluded or skipped, so it stays as it is.",
    "`kregmod sync --operator NAME`, with the operator's exact name, adds a kernel that only looks deliberate.",
    f"// {_ENTRY}",
    _ENTRY,
)
Patterns = Sequence[str]  # of names, as in a shell
ProvidedOperator = tuple[str, str]  # a provider and an operator


@dataclass(frozen=True)
class Request:
    base: str | None = None  # None: HEAD, if there is one
    operators: Patterns = ()
    providers: Patterns = ()
    everything: bool = False
    tables: Sequence[str] = ()  # the names of tables, or of their functions, that settle a doubt
    kernels: Sequence[str] = ()  # as `selector` writes them

    @property
    def covers_old_kernels(self) -> bool:
        """Whether kernels count that have not changed since the base."""
        return any((self.everything, self.operators, self.providers, self.kernels))

    def selects(self, signature: Signature) -> bool:
        is_listed = not self.kernels or selector(signature) in self.kernels
        return is_listed and self.has_operator(signature.operator) and self.has_provider(signature.provider)

    def has_operator(self, operator: str) -> bool:
        return not self.operators or is_named(operator, self.operators)

    def has_provider(self, provider: str) -> bool:
        return not self.providers or self.names_provider(provider)

    def names_provider(self, provider: str) -> bool:
        return is_named(provider, self.providers) or is_named(short_provider(provider), self.providers)

    def reject_unknown_names(self, signatures: Set[Signature], subject: str) -> None:
        """A misspelt name must not read as "nothing to do"."""
        providers = {signature.provider for signature in signatures}
        for kind, patterns in (
            ("provider", unmatched(self.providers, providers.union(map(short_provider, providers)))),
            ("operator", unmatched(self.operators, {signature.operator for signature in signatures})),
            ("name", unmatched(self.kernels, set(map(selector, signatures)))),
        ):
            if patterns:
                raise KregmodError(f"no {subject} has the {kind} '{patterns[0]}'")

    def names_exactly(self, signature: Signature) -> bool:
        """By its operator's name or its own, and not by a pattern."""
        return selector(signature) in self.kernels or signature.operator.lower() in map(str.lower, self.operators)


def is_named(name: str, patterns: Patterns) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def unmatched(patterns: Patterns, names: Collection[str]) -> list[str]:
    return [pattern for pattern in patterns if not any(is_named(name, [pattern]) for name in names)]


class Addition(NamedTuple):
    """An entry that is to come. It is asked like a `Registration`."""

    place: Place
    definition: Definition
    kernel: Kernel  # as the table's file is to name it
    own_guards: Guards  # besides the table's
    commented: Entry | None = None  # the commented-out entry that comes to life

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def table(self) -> Table:
        return self.place.table

    @property
    def signature(self) -> Signature:
        return self.kernel.signature

    @property
    def guards(self) -> Guards:
        return self.table.guards + self.own_guards

    @property
    def may_declare(self) -> bool:
        """`class X` in an entry declares X in the table's own scope."""
        return self.table.function is None and self.table.namespace == self.definition.namespace


class Step(NamedTuple):
    """With both parts, one entry takes the place of another: for a new range, or under new guards."""

    removal: Registration | None
    addition: Addition | None

    @property
    def action(self) -> str:
        removal, addition = self
        if not (removal and addition):
            return "added" if addition else "removed"
        if removal.kernel.key != addition.kernel.key:
            return "re-ranged"
        return "re-guarded" if addition.definition.namespace in removal.homes else "moved"

    @property
    def parts(self) -> list[Registration | Addition]:
        return list(filter(None, self))

    @property
    def target(self) -> Registration | Addition:
        """The entry that comes, else the one that goes."""
        return self.parts[-1]

    @property
    def operator(self) -> ProvidedOperator:
        return self.target.signature.provider, self.target.signature.operator

    def part_in(self, path: str) -> Step:
        """Without a part that edits another file."""
        return Step._make(part if part and part.path == path else None for part in self)


@dataclass
class Declined(Exception):
    """A kernel stays as it is."""

    cause: str
    message: Message = NOT_SYNCED
