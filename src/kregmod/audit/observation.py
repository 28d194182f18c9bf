"""One mistake in one place, before those with the same cause become one finding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kregmod.cpp.preprocessor import Guards
from kregmod.kernels.family import title
from kregmod.kernels.signature import Signature
from kregmod.messages import Message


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
