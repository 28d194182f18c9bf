"""One mistake in one place, and the one finding for those that have the same cause in one file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kregmod.cpp.conditions import Guards
from kregmod.kernels.model import Signature, selector, title
from kregmod.messages import Finding, Message

EXAMPLE_DECLARATION = "class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp, kOnnxDomain, 13, Abs);"
EXAMPLE_DEFINITION = "ONNX_OPERATOR_KERNEL_EX(Abs, kOnnxDomain, 13, kEp, KernelDefBuilder(), Abs);"
_DETAILS_SHOWN = 4


def example_entry(versions: str, keyword: str = "class ") -> str:
    macro = "ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME" if "," in versions else "ONNX_OPERATOR_KERNEL_CLASS_NAME"
    return f"BuildKernelCreateInfo<{keyword}{macro}(kEp, kOnnxDomain, {versions}, Abs)>,"


class Observation(NamedTuple):
    message: Message
    path: str
    position: tuple[int, int]
    cause: str  # equal within a group
    subject: str  # the operator or the table, by which it can be suppressed
    detail: str = ""  # tells it from the rest of its group
    identity: object = None  # tells it from others of its code in any revision, wherever it has moved
    related: tuple[str, ...] = ()  # other files that bear on it


def about(
    message: Message, path: str, position: tuple[int, int], cause: str, signature: Signature, *related: str
) -> Observation:
    """An observation about one kernel."""
    return Observation(message, path, position, cause, signature.operator, title(signature), signature, related)


def spelled(stacks: Iterable[Guards]) -> str:
    words = set()
    for guards in stacks:
        words.add(f"`{' && '.join(guards)}`" if guards else "no guard")
    return " or ".join(sorted(words))


def as_note(message: Message) -> Message:
    return message._replace(severity="note")


def short_domain(domain: str) -> str:
    """`onnx` for kOnnxDomain."""
    if not domain.endswith("Domain"):
        return domain
    return domain.removeprefix("k").removesuffix("Domain").replace("MSInternal", "").lower() or domain


def operator_name(domain: str, operator: str) -> str:
    return operator if domain == "kOnnxDomain" else f"{short_domain(domain)}:{operator}"


def grouped(observations: Iterable[Observation]) -> dict[Finding, list[Observation]]:
    groups: dict[object, list[Observation]] = defaultdict(list)
    for item in observations:
        is_of_provider = item.message.code == "missed-revision"
        groups[item.message, "" if is_of_provider else item.path, item.cause].append(item)
    members = {}
    for group in groups.values():
        group.sort(key=lambda item: (item.path, item.position))
        first = group[0]
        finding = first.message.at(first.path, first.position, first.cause + _details(group))
        kernels = dict.fromkeys(selector(item.identity) for item in group if isinstance(item.identity, Signature))
        if kernels and finding.severity == "warning":
            finding = finding._replace(remedy=finding.remedy.replace("KERNEL", " --kernel ".join(kernels)))
        elif first.message.code == "never-registered":
            finding = finding._replace(
                remedy="Nothing to do, if that is meant. `kregmod list` shows what is registered."
            )
        members[finding] = group
    return members


def _details(group: list[Observation]) -> str:
    details = []
    subjects = []
    for item in group:
        subjects.append(item.subject)
        if item.detail:
            details.append(item.detail)
    if not details:
        return ""
    if len(details) == 1:
        return f": {details[0]}"
    code = group[0].message.code
    text = f" ({len(details):,}): {', '.join(details[:_DETAILS_SHOWN])}"
    if len(details) > _DETAILS_SHOWN:
        text += f" and {len(details) - _DETAILS_SHOWN:,} more"
        others = sorted(set(subjects) - set(subjects[:_DETAILS_SHOWN]))
        if 0 < len(others) <= 2 * _DETAILS_SHOWN and not code.startswith(("reader-", "missed-")):
            text += f", also of {', '.join(others)}"
    return text
