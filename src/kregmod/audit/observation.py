"""One mistake in one place, and the one finding for those that have the same cause in one file."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.kernels.definitions.model import Definition, Unknown
from kregmod.kernels.index import Registration
from kregmod.kernels.model import Signature, selector, title
from kregmod.kernels.registry import RegisteredKernel
from kregmod.messages import Finding, Message, Position
from kregmod.workspace.grouping import by_key

EXAMPLE_DECLARATION = "class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs);"
EXAMPLE_DEFINITION = "ONNX_OPERATOR_KERNEL_EX(Abs, kOnnxDomain, 13, kEp, KernelDefBuilder(), Abs);"
_DETAILS_SHOWN = 4
_IF_MEANT = "Nothing to do, if that is meant. `kregmod list` shows what is registered."


Located = RegisteredKernel | Registration | Definition


def example_entry(versions: str, keyword: str = "class ") -> str:
    macro = "ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME" if "," in versions else "ONNX_OPERATOR_KERNEL_CLASS_NAME"
    return f"BuildKernelCreateInfo<{keyword}{macro}(kEp, kOnnxDomain, {versions}, Abs)>,"


class Observation(NamedTuple):
    message: Message
    path: str
    position: Position
    cause: str  # equal within a group
    subject: str  # the operator or the table, by which it can be suppressed
    detail: str = ""  # tells it from the rest of its group
    identity: object = None  # tells it from others of its code in any revision, wherever it has moved
    related: tuple[str, ...] = ()  # other files that bear on it
    spans_files: bool = False  # its group has those of other files too
    is_alone: bool = False  # it gets a finding of its own


def about(message: Message, item: Located, cause: str, *related: str) -> Observation:
    """An observation about one kernel."""
    signature = item.signature
    return Observation(
        message, item.path, item.position, cause, signature.operator, title(signature), signature, related
    )


def about_provider(
    message: Message, name: str, cause: str, items: Sequence[RegisteredKernel | Definition | Unknown]
) -> Observation:
    """One observation for many places, at the first of them."""
    return Observation(
        message, items[0].path, items[0].position, cause, name, "", name, tuple({item.path for item in items})
    )


def spelled(stacks: Iterable[Guards]) -> str:
    return " or ".join(sorted({f"`{' && '.join(guards)}`" if guards else "no guard" for guards in stacks}))


def as_note(message: Message) -> Message:
    return message._replace(severity="note")


def operator_name(domain: str, operator: str) -> str:
    """`ms:Gelu` in kMSDomain."""
    if domain == "kOnnxDomain":
        return operator
    short = domain.removeprefix("k").removesuffix("Domain").replace("MSInternal", "").lower()
    return f"{short if short and domain.endswith('Domain') else domain}:{operator}"


def grouped(observations: Iterable[Observation]) -> dict[Finding, list[Observation]]:
    groups = by_key(
        ((item.message, item.spans_files or item.path, item.cause, item.is_alone and item.position), item)
        for item in observations
    )
    members = {}
    for group in groups.values():
        group.sort(key=attrgetter("path", "position"))
        first = group[0]
        finding = first.message.at(first.path, first.position, first.cause + _details(group))
        kernels = dict.fromkeys(selector(item.identity) for item in group if isinstance(item.identity, Signature))
        if kernels and finding.severity == "warning":
            finding = finding._replace(remedy=finding.remedy.replace("KERNEL", " --kernel ".join(kernels)))
        elif "KERNEL" in finding.remedy:
            finding = finding._replace(remedy=_IF_MEANT)
        members[finding] = group
    return members


def _details(group: list[Observation]) -> str:
    details = [item.detail for item in group if item.detail]
    if len(details) <= 1:
        return f": {details[0]}" if details else ""
    more = f" and {len(details) - _DETAILS_SHOWN:,} more" if len(details) > _DETAILS_SHOWN else ""
    others = sorted({item.subject for item in group} - {item.subject for item in group[:_DETAILS_SHOWN]})
    if 0 < len(others) <= 2 * _DETAILS_SHOWN and not group[0].spans_files:
        more += f", also of {', '.join(others)}"
    return f" ({len(details):,}): {', '.join(details[:_DETAILS_SHOWN])}{more}"
