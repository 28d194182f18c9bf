"""One mistake in one place, and the one finding for those that have the same cause in one file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kregmod.audit import messages
from kregmod.cpp.conditions import Guards
from kregmod.kernels.signature import Signature, title
from kregmod.messages import Finding, Message

_DETAILS_SHOWN = 4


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
        groups[item.message, item.path, item.cause].append(item)
    members = {}
    for group in groups.values():
        group.sort(key=lambda item: item.position)
        first = group[0]
        finding = first.message.at(first.path, first.position, first.cause + _details(group))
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
    if code == messages.MISSED_REVISION.code:  # each is short, and each is a job of its own
        return f" ({len(details):,}): {_revisions_by_operator(details)}"
    text = f" ({len(details):,}): {', '.join(details[:_DETAILS_SHOWN])}"
    if len(details) > _DETAILS_SHOWN:
        text += f" and {len(details) - _DETAILS_SHOWN:,} more"
        others = set(subjects) - set(subjects[:_DETAILS_SHOWN])
        if others and not code.startswith("reader-"):
            text += f", also of {', '.join(sorted(others))}"
    return text


def _revisions_by_operator(details: list[str]) -> str:
    """`Pad 19/21, Tile 13`."""
    versions = defaultdict(list)
    for detail in details:
        operator, _, version = detail.rpartition(" ")
        versions[operator].append(version)
    parts = []
    for operator in sorted(versions):
        parts.append(f"{operator} {'/'.join(versions[operator])}")
    return ", ".join(parts)
