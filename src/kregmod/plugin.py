"""All that a codemod may use. docs/codemod-api.md describes these names and their public members."""

from __future__ import annotations

from pathlib import Path

from kregmod.cpp.preprocessor import covers
from kregmod.cpp.text import Directive, Span, show
from kregmod.engine.calls import obstacle_to_calling, replace_with_calls
from kregmod.engine.codemod import Codemod, ScriptCodemod, ScriptFiles, ScriptReport, Tally
from kregmod.engine.columns import insert_at_sites
from kregmod.engine.draft import Draft
from kregmod.engine.free_names import FreeNames, classes_of, headers_naming, is_taken
from kregmod.engine.headers import build_guards, is_included_at, own_header, place_in_header
from kregmod.engine.including import add_includes
from kregmod.engine.keywords import names_kernels, safe_keywords
from kregmod.engine.mobility import destination, obstacle_to_moving
from kregmod.engine.moving import move_above_function
from kregmod.engine.needs import declaration_needs
from kregmod.engine.project import Project
from kregmod.engine.reach import access_to, find_validators, is_declared_at
from kregmod.engine.undo.comparisons import replace_with_comparisons
from kregmod.engine.undo.dependents import dependents, remove_includes, serves_only
from kregmod.engine.undo.keywords import obstacle_to_declaring, replace_keywords
from kregmod.engine.undo.returning import move_into_functions
from kregmod.engine.undo.users import constant_use
from kregmod.kernels.chains import Chain, find_chains, stray_chains
from kregmod.kernels.checks import check_of
from kregmod.kernels.comments import commented_declarations, commented_entries
from kregmod.kernels.constants import first_run_time_entry
from kregmod.kernels.model import Declaration, Entry, Table
from kregmod.kernels.obstacle import Obstacle
from kregmod.kernels.onnx_types import canonical as canonical_type
from kregmod.kernels.source import Source
from kregmod.kernels.validators import Validator
from kregmod.messages import Message
from kregmod.messages.engine import ENGINE_MESSAGES
from kregmod.workspace.patterns import matches
from kregmod.workspace.setting import Setting
from kregmod.workspace.settings import Config, config_file, load_config
from kregmod.workspace.tree import find_root

__all__ = [
    "Chain",
    "Codemod",
    "Config",
    "Declaration",
    "Directive",
    "Draft",
    "Entry",
    "FreeNames",
    "Message",
    "Obstacle",
    "Project",
    "ScriptCodemod",
    "ScriptFiles",
    "ScriptReport",
    "Setting",
    "Source",
    "Span",
    "Table",
    "Tally",
    "Validator",
    "access_to",
    "add_includes",
    "build_guards",
    "canonical_type",
    "check_of",
    "classes_of",
    "commented_declarations",
    "commented_entries",
    "config_for",
    "constant_use",
    "covers",
    "declaration_needs",
    "dependents",
    "destination",
    "find_chains",
    "find_validators",
    "first_run_time_entry",
    "headers_naming",
    "heads_and_bodies",
    "insert_at_sites",
    "is_declared_at",
    "is_included_at",
    "is_taken",
    "matches",
    "message_for",
    "move_above_function",
    "move_into_functions",
    "names_kernels",
    "obstacle_to_calling",
    "obstacle_to_declaring",
    "obstacle_to_moving",
    "own_header",
    "place_in_header",
    "remove_includes",
    "replace_keywords",
    "replace_with_calls",
    "replace_with_comparisons",
    "safe_keywords",
    "serves_only",
    "show",
    "stray_chains",
]


def message_for(code: str, own: tuple[Message, ...] = ()) -> Message:
    """The message with this code, among a codemod's own and kregmod's."""
    for message in (*own, *ENGINE_MESSAGES):
        if message.code == code:
            return message
    raise KeyError(code)


def config_for(path: str) -> Config:
    """The settings of the tree around a file, for a tool that runs a codemod without kregmod's engine."""
    root = find_root(Path(path).resolve().parent)
    return load_config(config_file(root))


def heads_and_bodies(source: Source) -> list[tuple[Span, Span]]:
    """Of each function, class and initializer at namespace scope."""
    found = []
    for body in source.outline.bodies:
        head = Span(source.outline.item(body).start, body.start)
        found.append((head, body))
    return found
