"""What build-scripts asks of the tree around a script."""

from __future__ import annotations

import re
from typing import Protocol

SKIP = re.compile(rb"(?://|/\*|#|::|\b[Rr][Ee][Mm])\s*kregmod:\s*skip\b(-file\b)?")


class Neighbours(Protocol):
    def read(self, path: str) -> bytes: ...

    def importers(self, path: str) -> list[str]: ...

    def modules_named(self, name: str) -> list[str]: ...

    def is_provider(self, name: str, whole: bool) -> bool:
        """Whether a file with a table has this name or, unless `whole`, a name that ends so."""

    def providers_named_in(self, data: bytes) -> list[str]: ...
