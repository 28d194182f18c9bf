"""What the user asked `sync` for."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from kregmod.kernels.family import short_provider
from kregmod.kernels.signature import Signature


@dataclass(frozen=True)
class Request:
    base: str | None = None  # None: HEAD, if there is one
    operators: tuple[str, ...] = ()  # patterns, as are the providers
    providers: tuple[str, ...] = ()
    everything: bool = False
    tables: tuple[str, ...] = ()  # the names of tables, or of their functions, that settle a doubt

    @property
    def covers_old_kernels(self) -> bool:
        """Whether kernels count that have not changed since the base."""
        return self.everything or bool(self.operators or self.providers)

    def selects(self, signature: Signature) -> bool:
        if self.operators and not matches(signature.operator, self.operators):
            return False
        return not self.providers or self.names_provider(signature.provider)

    def names_provider(self, provider: str) -> bool:
        return matches(provider, self.providers) or matches(short_provider(provider), self.providers)

    def names_exactly(self, signature: Signature) -> bool:
        """By its operator's name, and not by a pattern."""
        return signature.operator.lower() in map(str.lower, self.operators)


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
