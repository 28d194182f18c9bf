"""Suppressions: `CODE`, or `CODE:NAME` with an operator, a function or a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from kregmod.audit import messages
from kregmod.audit.observation import Observation
from kregmod.messages import Finding, KregmodError
from kregmod.workspace.patterns import matches
from kregmod.workspace.settings import config_file
from kregmod.workspace.tree import Tree


def check_codes(suppressions: Sequence[str]) -> None:
    codes = [message.code for message in messages.AUDIT_MESSAGES]
    for suppression in suppressions:
        if suppression.partition(":")[0] not in codes:
            raise KregmodError(f"cannot ignore '{suppression}': the codes of audit are {', '.join(codes)}")


def is_suppressed(item: Observation, suppressions: Sequence[str]) -> bool:
    return any(_suppresses(suppression, item) for suppression in suppressions)


def _suppresses(suppression: str, item: Observation) -> bool:
    code, _, name = suppression.partition(":")
    if code != item.message.code:
        return False
    if not name or fnmatchcase(item.subject, name):
        return True
    paths = item.path, *item.related
    return any(matches(path, [name]) for path in paths)


def unused_suppressions(
    tree: Tree, suppressions: Sequence[str], observations: Sequence[Observation], config: Path | None
) -> list[Finding]:
    """The findings point at `config`, or else at the root's own settings."""
    if "" not in tree.targets or messages.UNUSED_IGNORE.code in suppressions:
        return []
    path = _settings_path(tree, config)
    findings = []
    for suppression in set(suppressions) - {messages.NOTHING_AUDITED.code}:
        is_used = any(_suppresses(suppression, item) for item in observations)
        if not is_used:
            cause = f"'{suppression}' suppresses nothing"
            findings.append(messages.UNUSED_IGNORE.at(path, (1, 1), cause))
    return findings


def _settings_path(tree: Tree, config: Path | None) -> str:
    """From the root, like the path of any finding."""
    if config is None:
        own = config_file(tree.root)
        return own.name if own else "."
    file = config.parent.resolve() / config.name
    if file.anchor != tree.root.anchor:  # on another drive
        return file.as_posix()
    return Path(os.path.relpath(file, tree.root)).as_posix()
