"""Makes one finding of the observations that have the same cause in one file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from kregmod.audit import messages
from kregmod.audit.observation import Observation
from kregmod.messages import Finding

_DETAILS_SHOWN = 4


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
