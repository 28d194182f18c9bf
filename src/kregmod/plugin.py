"""The public names for a fork's own codemods. docs/codemod-api.md describes these names and their public members."""

from kregmod.cpp.conditions import covers
from kregmod.cpp.text import Directive, Span, show
from kregmod.engine.codemod import Codemod, ScriptCodemod, ScriptFiles
from kregmod.engine.draft import Draft, Project, headers_naming, is_taken
from kregmod.engine.including import add_includes, build_guards, is_included_at
from kregmod.engine.script import ScriptReport
from kregmod.kernels.chains import Chain, canonical_type, find_chains, stray_chains
from kregmod.kernels.model import Declaration, Entry, Obstacle, Table
from kregmod.kernels.source import Source, heads_and_bodies
from kregmod.kernels.tables.checks import Validator, check_of
from kregmod.kernels.tables.commented import commented_declarations, commented_entries
from kregmod.kernels.tables.placement import first_run_time_entry
from kregmod.messages import Message, Tally
from kregmod.messages.engine import message_for
from kregmod.workspace.settings import Config, Setting
from kregmod.workspace.tree import config_for, matches
from kregmod_codemods.generated import dependents, remove_includes, serves_only
from kregmod_codemods.hoist_tables.moving import FreeNames, classes_of, move_above_function
from kregmod_codemods.hoist_tables.obstacles import destination, obstacle_to_moving
from kregmod_codemods.hoist_tables.undo import move_into_functions
from kregmod_codemods.inline_class.columns import insert_at_sites
from kregmod_codemods.inline_class.keywords import declaration_needs, names_kernels, safe_keywords
from kregmod_codemods.inline_class.undo import obstacle_to_declaring, replace_keywords
from kregmod_codemods.table_users import constant_use
from kregmod_codemods.type_policy.planning import obstacle_to_calling, own_header, place_in_header, replace_with_calls
from kregmod_codemods.type_policy.undo import replace_with_comparisons
from kregmod_codemods.validate_tables.choice import access_to, is_declared_at
from kregmod_codemods.validate_tables.header import find_validators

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
