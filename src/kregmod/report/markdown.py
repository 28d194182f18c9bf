"""What the Markdown reports share."""

import re
from collections.abc import Iterable

from kregmod.report.text import printable

_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|&~@\#$!]
    | (?<![A-Za-z0-9])_ | _(?![A-Za-z0-9])    # as in _emphasis_, but not in snake_case
    """,
    re.VERBOSE,
)


def escaped(text: str) -> str:
    """Source text and file names stay text: no markup, links, mentions or table cells."""
    return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", printable(text))


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
