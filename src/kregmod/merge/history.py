"""Improves the plan of `undo` with what git knows: a file gets back its text from before the migration."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kregmod.cpp.text import Unreadable
from kregmod.engine.codemod import Codemod, migration_codemods
from kregmod.engine.draft import Draft, Project
from kregmod.engine.edits import Change, Stage, line_edits
from kregmod.engine.file_plan import difference
from kregmod.engine.planner import Plan, tree_after
from kregmod.engine.readers import find_readers
from kregmod.engine.script import Script
from kregmod.engine.undo import inverses, undo_file
from kregmod.kernels.chains import find_chains
from kregmod.kernels.source import Source
from kregmod.kernels.tables.checks import GENERATED_NAMES
from kregmod.merge.checks import new_style_in
from kregmod.merge.migrating import CannotCarry, Migrator, has_policy
from kregmod.merge.styles import codemods_anywhere, has_generated_checks, has_own_checks, lacks
from kregmod.merge.take_back import taken_back
from kregmod.merge.text_merge import TextMerger, Versions
from kregmod.messages import Finding, Message
from kregmod.workspace.git import GitMissing, run_git, work_tree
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
    with suppress(GitMissing):
        for path in sorted({item.path for items in (plan.changes, plan.findings) for item in items}):
            with suppress(CannotCarry, Unreadable):
                plan = _with_old_text(project, plan, path) if path.endswith(CPP_FILES) else plan
        scripts = [_unpatched(project, tree_after(plan), script) for script in project.scripts]
        plan = replace(plan, changes=(*plan.changes, *filter(None, scripts)))
    return plan


def _versions(tree: Tree, path: str) -> Iterator[tuple[str, bytes]]:
    """The newest first, each after its commit."""
    options = "--format=%H", "--no-show-signature", "--date-order", f"--max-count={_MOST_VERSIONS}"
    for commit in run_git(tree.root, "--literal-pathspecs", "log", *options, "--", path).stdout.decode().split():
        if data := _stored(tree, commit, path):
            yield commit, data


def _stored(tree: Tree, commit: str, path: str) -> bytes:
    """As git would check it out; empty if the commit lacks it."""
    return run_git(tree.root, "cat-file", "--filters", f"{commit}:./{path}").stdout


def _with_old_text(project: Project, plan: Plan, path: str) -> Plan:
    data = project.read(path) or b""
    change = next((change for change in plan.changes if change.path == path), None)
    findings = [finding for finding in plan.findings if finding.path == path]
    if (change and change.deletes) or any(finding.severity == "error" for finding in findings):
        return plan
    migrator = Migrator(project, path, [data, change.after if change else data])
    current = migrator.read(data)
    if change and path.endswith(HEADERS) and not current.tables and not has_policy(change.after, current.config):
        return _with_text(plan, change, _without_policies(migrator, current) or change.after)
    old = _before_the_migration(migrator, current)
    if old is None:
        return _left_alone(plan, path, current) if _is_by_hand(project.tree, migrator, current, change) else plan
    if change is None or data.count(_SKIP) != old.text.data.count(_SKIP):
        return plan
    result = taken_back(migrator, old, current)
    is_exact = result.text.data == old.text.data
    is_refused = any(finding.severity == "refusal" for finding in findings)
    if (is_refused and not is_exact) or not _may_replace(migrator, current, old, result, change):
        return plan
    left = undo_file(project, inverses(migrator.codemods), path, result.text.data).own_change
    change = replace(change, counts=dict(Counter(change.counts) - Counter(left.counts if left else {})))
    moot = [finding for finding in findings if is_exact and not _quotes_lost_text(finding, old)]
    kept = [finding for finding in plan.findings if finding not in moot]
    return _with_text(replace(plan, findings=tuple(kept)), change, result.text.data)


def _quotes_lost_text(finding: Finding, old: Source) -> bool:
    """A table's name or a check's message that was given after the migration is lost all the same."""
    quoted = re.search(r'[`"](.*)[`"]', finding.cause) if finding.code == "text-dropped" else None
    return quoted is not None and quoted[1].encode() not in old.text.data


def _left_alone(plan: Plan, path: str, current: Source) -> Plan:
    note = MIGRATED_BY_HAND.at(path, current.text.position(current.tables[0].start), "kregmod did not migrate it")
    findings = sorted([note, *(finding for finding in plan.findings if finding.path != path)])
    return replace(plan, changes=tuple(item for item in plan.changes if item.path != path), findings=tuple(findings))


def _with_text(plan: Plan, change: Change, text: bytes) -> Plan:
    new = replace(change, edits=line_edits(change.before or b"", text))
    return replace(plan, changes=tuple(new if item.path == change.path else item for item in plan.changes))


def _before_the_migration(migrator: Migrator, current: Source) -> Source | None:
    """Goes back over each step that kregmod has made, since a migration may land in stages."""
    found = current
    for _, data in _versions(migrator.project.tree, migrator.path):
        if _outline(data, current) == _outline(found.text.data, current):
            continue
        with suppress(Unreadable):
            older = migrator.read(data)
            is_step = _is_kregmods_step(migrator, older, found)
            is_start = is_step or lacks(migrator.style(older), migrator.style(found))
            found = older if is_step else found
            if is_start and not codemods_anywhere(migrator.style(older)):
                break
    return None if found is current or _has_generated_code(found) else found


def _outline(data: bytes, like: Source) -> tuple[object, ...]:
    """Differs between two versions that are not migrated alike. It spares parsing most of a long history."""
    heads = [line for line in data.splitlines() if like.table_type in line or b"static_assert" in line]
    return heads, like.template + b"<class" in data, data.count(like.config.type_lookup_name)


def _is_kregmods_step(migrator: Migrator, older: Source, newer: Source) -> bool:
    old, new = migrator.style(older), migrator.style(newer)
    if not lacks(old, new):
        return not lacks(new, old) and len(find_chains(older)) > len(find_chains(newer))
    if has_generated_checks(newer) or (has_own_checks(newer) and not has_own_checks(older)):
        return has_generated_checks(newer)
    used = [codemod for codemod in migrator.codemods if codemod.name in codemods_anywhere(new)]
    again = migrator.style(migrator.read(migrator.migrate_fully(older.text.data, used).get(migrator.path, b"")))
    return any(again.get(key) == form != old.get(key, form) for key, form in new.items())


def _has_generated_code(source: Source) -> bool:
    names_the_header = any(name.encode() in source.text.data for name in GENERATED_NAMES)
    return has_generated_checks(source) or (names_the_header and not has_own_checks(source))


def _is_by_hand(tree: Tree, migrator: Migrator, current: Source, change: Change | None) -> bool:
    """Whether git has the file, and the plan would only undo tables that show no sign of kregmod."""
    if not current.tables or migrator.path in tree.targets or _has_generated_code(current):
        return False
    restores_chains = change and len(find_chains(migrator.read(change.after))) != len(find_chains(current))
    return not restores_chains and any(_versions(tree, migrator.path))


def _may_replace(migrator: Migrator, current: Source, old: Source, result: Source, change: Change) -> bool:
    """The result passes the safety check of `undo`, and needs nothing that the plan clears up."""
    has_all_chains = len(find_chains(result)) == len(find_chains(migrator.read(change.after)))
    fault = difference(Draft(migrator.project, migrator.path, current), result.text.data, ())
    return has_all_chains and not fault and not new_style_in(migrator, result, old)


def _without_policies(migrator: Migrator, header: Source) -> bytes | None:
    """The last version without a policy, if the header has gained nothing else since."""
    for _, data in _versions(migrator.project.tree, migrator.path):
        if not has_policy(data, header.config):
            old = migrator.read(data)
            return data if migrator.align_other_code((old, header, old)).versions.base == header.text.data else None
    return None


def _unpatched(project: Project, after: Tree, script: Script) -> Change | None:
    """A script loses its patch if no file that it reads is migrated further than it was without the patch."""
    tree = project.tree
    if not script.report.patched or not script.patchable or not tree.is_selected(script.path):
        return None
    for commit, old in _versions(tree, script.path):
        report = script.codemod.inspect(script.path, old, tree.config)
        if report.patches and report.patched < script.report.patched:
            paths = filter(script.reads, after.sources_with([tree.config.table_type.encode()]))
            versions = Versions(script.codemod.patch(old, tree.config), old, script.data)
            merged = TextMerger(tree.root).merge(versions)
            if merged.conflicts or any(_is_further(project, path, after.read(path) or b"", commit) for path in paths):
                return None
            return Change(script.path, script.data, line_edits(script.data, merged.data), {}, Stage.OLD_HEADER)
    return None


def _is_further(project: Project, path: str, data: bytes, commit: str) -> bool:
    """Whether this text of a file is migrated further than the commit's."""
    old = _stored(project.tree, commit, path)
    migrator = Migrator(project, path, [data])
    try:
        return data != old and new_style_in(migrator, migrator.read(data), migrator.read(old)) is not None
    except Unreadable:
        return True
