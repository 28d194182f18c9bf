"""One mistake in one place, before those with the same cause become one finding."""

from __future__ import annotations

from typing import NamedTuple

from kregmod.kernels.signature import Signature
from kregmod.messages import Message


class Observation(NamedTuple):
    message: Message
    path: str
    position: tuple[int, int]
    cause: str  # equal within a group
    subject: str  # the operator or the table, by which it can be suppressed
    detail: str = ""  # tells it from the rest of its group


def described(signature: Signature) -> str:
    types = f"<{', '.join(signature.types)}>" if signature.types else ""
    return f"{signature.operator}{types} {signature.opsets}"


def as_note(message: Message) -> Message:
    return message._replace(severity="note")
