"""Improves the plan of `undo` with what git knows: a file gets back its text from before the migration."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from kregmod.cpp.text import Unreadable
from kregmod.engine.codemod import Codemod, migration_codemods
from kregmod.engine.draft import Project
from kregmod.engine.edits import Change, Stage, line_edits
from kregmod.engine.file_plan import difference
from kregmod.engine.planner import Plan, tree_after
from kregmod.engine.readers import find_readers
from kregmod.engine.script import Script
from kregmod.engine.undo import inverses, undo_file
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import GENERATED_NAMES
from kregmod.merge.checks import new_style_in
from kregmod.merge.migrating import CannotCarry, Edition, align, editions, has_policy, refuse
from kregmod.merge.styles import codemods_anywhere
from kregmod.merge.take_back import taken_back
from kregmod.merge.text_merge import TextMerger
from kregmod.messages import Finding, Message
from kregmod.workspace.git import GitMissing, run_git, work_tree
from kregmod.workspace.grouping import by_key
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

MIGRATED_BY_HAND = Message(
    "migrated-by-hand",
    "note",
    "The file's history shows no migration by kregmod, so `undo` leaves it alone.",
    "To undo it all the same, name the file itself.",
    "kregmod undo",
    "kregmod undo onnxruntime/core/providers/plugin/kernels.cc",
)
_MOST_VERSIONS = 500
_SKIP = b"kregmod: skip"


def with_history(plan: Plan, codemods: Sequence[Codemod]) -> Plan:
    """`plan` undoes these codemods. A file keeps its part of that where history does not help."""
    tree = plan.tree
    if work_tree(tree.root) is None or {item.name for item in codemods} != {item.name for item in migration_codemods()}:
        return plan
    project = Project(tree, list(find_readers(tree, codemods)))
    changes: dict[str, Change | None] = {change.path: change for change in plan.changes}
    findings = by_key((finding.path, finding) for finding in plan.findings)
    with suppress(GitMissing):
        for path in sorted({*changes, *findings}):
            with suppress(CannotCarry, Unreadable):
                if path.endswith(CPP_FILES):
                    changes[path], findings[path] = _improved(project, path, changes.get(path), findings[path])
        plan = replace(
            plan, changes=tuple(filter(None, changes.values())), findings=tuple(sorted(chain(*findings.values())))
        )
        scripts = [_unpatched(project, tree_after(plan), script) for script in project.scripts]
        plan = replace(plan, changes=(*plan.changes, *filter(None, scripts)))
    return plan


def _improved(
    project: Project, path: str, change: Change | None, findings: list[Finding]
) -> tuple[Change | None, list[Finding]]:
    """A file's change and findings, with its old text where that passes the safety check of `undo`."""
    severities = {finding.severity for finding in findings}
    if (change and change.deletes) or "error" in severities:
        return change, findings
    data = project.read(path) or b""
    current, planned = editions(project, path, data, change.after if change else data)
    if change and path.endswith(HEADERS) and not current.tables and not has_policy(planned, project.tree.config):
        return replace(change, edits=line_edits(data, _without_policies(current) or planned)), findings
    old = _before_the_migration(current)
    if not old and _is_by_hand(current, planned):
        position = current.text.position(current.source.tables[0].start)
        return None, [MIGRATED_BY_HAND.at(path, position, "kregmod did not migrate it")]
    if not old or not change or data.count(_SKIP) != old.count(_SKIP):
        return change, findings
    result = taken_back(old, current)
    if result == old:
        findings = [finding for finding in findings if _quotes_lost_text(finding, old)]
    elif "refusal" in severities:
        raise CannotCarry("a table is refused")
    if len(result.chains) != len(planned.chains):
        raise CannotCarry("it would need a policy that the plan clears up")
    refuse(difference(current.draft(), result, ()) or new_style_in(result, old))
    left = undo_file(project, inverses(current.migrator.codemods), path, result).own_change
    counts = Counter(change.counts) - Counter(left.counts if left else {})
    return replace(change, edits=line_edits(data, result), counts=dict(counts)), findings


def _versions(tree: Tree, path: str) -> Iterator[tuple[str, bytes]]:
    """The newest first, each after its commit."""
    options = "--format=%H", "--no-show-signature", "--date-order", f"--max-count={_MOST_VERSIONS}"
    for commit in run_git(tree.root, "--literal-pathspecs", "log", *options, "--", path).stdout.decode().split():
        if data := _stored(tree, commit, path):
            yield commit, data


def _stored(tree: Tree, commit: str, path: str) -> bytes:
    """As git would check it out; empty if the commit lacks it."""
    return run_git(tree.root, "cat-file", "--filters", f"{commit}:./{path}").stdout


def _quotes_lost_text(finding: Finding, old: bytes) -> bool:
    """A table's name or a check's message that was given after the migration is lost all the same."""
    quoted = re.search(r'[`"](.*)[`"]', finding.cause)
    return finding.code == "text-dropped" and quoted is not None and quoted[1].encode() not in old


def _older(current: Edition) -> Iterator[Edition]:
    """The file in git's history, the newest first."""
    return (current.with_text(data) for _, data in _versions(current.project.tree, current.path))


def _before_the_migration(current: Edition) -> Edition | None:
    """Goes back over each step that kregmod has made, since a migration may land in stages."""
    found = current
    for older in _older(current):
        if _outline(older, current.source) == _outline(found, current.source):
            continue
        with suppress(Unreadable):
            is_step = _is_kregmods_step(older, found)
            is_start = is_step or older.lags(found)
            found = older if is_step else found
            if is_start and not codemods_anywhere(older.style):
                break
    return None if found == current or _has_generated_code(found) else found


def _outline(data: bytes, like: Source) -> tuple[object, ...]:
    """Differs between two versions that are not migrated alike. It spares parsing most of a long history."""
    heads = [line for line in data.splitlines() if like.table_type in line or b"static_assert" in line]
    return heads, like.template + b"<class" in data, data.count(like.config.type_lookup_name)


def _is_kregmods_step(older: Edition, newer: Edition) -> bool:
    if not older.lags(newer):
        return not newer.lags(older) and len(older.chains) > len(newer.chains)
    if newer.has_generated_checks or (newer.has_own_checks and not older.has_own_checks):
        return newer.has_generated_checks
    used = [codemod for codemod in older.migrator.codemods if codemod.name in codemods_anywhere(newer.style)]
    again = older.with_text(older.applied(used).get(older.path, b""))
    return any(again.style.get(key) == form != older.style.get(key, form) for key, form in newer.style.items())


def _has_generated_code(version: Edition) -> bool:
    names_the_header = any(name.encode() in version.text.data for name in GENERATED_NAMES)
    return version.has_generated_checks or (names_the_header and not version.has_own_checks)


def _is_by_hand(current: Edition, planned: Edition) -> bool:
    """Whether git has the file, and the plan would only undo tables that show no sign of kregmod."""
    if not current.tables or current.path in current.project.tree.targets or _has_generated_code(current):
        return False
    return len(planned.chains) == len(current.chains) and any(_older(current))


def _without_policies(header: Edition) -> bytes | None:
    """The last version without a policy, if the header has gained nothing else since."""
    for old in _older(header):
        if not has_policy(old, header.source.config):
            return old if align([old, header, old]).versions[0] == header else None
    return None


def _unpatched(project: Project, after: Tree, script: Script) -> Change | None:
    """A script loses its patch if no file that it reads is migrated further than it was without the patch."""
    tree = project.tree
    if not (script.report.patched and script.patchable and tree.is_selected(script.path)):
        return None
    for commit, old in _versions(tree, script.path):
        report = script.codemod.inspect(script.path, old, tree.config)
        if report.patches and report.patched < script.report.patched:
            paths = filter(script.reads, after.sources_with([tree.config.table_type.encode()]))
            merged = TextMerger(tree.root).merge([script.codemod.patch(old, tree.config), old, script.data])
            if merged.conflicts or any(_is_further(project, path, after.read(path) or b"", commit) for path in paths):
                return None
            return Change(script.path, script.data, line_edits(script.data, merged.data), {}, Stage.OLD_HEADER)
    return None


def _is_further(project: Project, path: str, data: bytes, commit: str) -> bool:
    """Whether this text of a file is migrated further than the commit's."""
    new, old = editions(project, path, data, _stored(project.tree, commit, path))
    try:
        return new != old and bool(new_style_in(new, old))
    except Unreadable:
        return True
