"""Migrates ONNX Runtime's kernel registration tables. docs/integrations.md describes the public names below."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from kregmod.version import __version__

if TYPE_CHECKING:
    from kregmod.api import Change, Codemod, Draft, Finding, KregmodError, Message, Plan, apply, plan

__all__ = ["Change", "Codemod", "Draft", "Finding", "KregmodError", "Message", "Plan", "__version__", "apply", "plan"]


def __getattr__(name: str) -> object:
    """Loads the engine on first use, so that `--help`, completion and the merge driver start quickly."""
    if name in __all__:
        return getattr(import_module("kregmod.api"), name)
    raise AttributeError(f"module 'kregmod' has no attribute '{name}'")
