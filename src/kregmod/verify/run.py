"""Has each file checked that differs from the base, and gives the verdict."""

from collections.abc import Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from kregmod.cpp.text import Unreadable
from kregmod.messages import KregmodError
from kregmod.verify.build import CompileCommand, compare_builds, copy_side, read_database
from kregmod.verify.compiler import find_compiler
from kregmod.verify.helpers import predicates_in
from kregmod.verify.parts import Side
from kregmod.verify.programs import compare_scripts, read_scripts
from kregmod.verify.proof import Checker, Checks, cause_of
from kregmod.verify.results import CheckOutcome, FileResult, Verdict
from kregmod.verify.trust import Trust
from kregmod.workspace.git import find_commit, renames_since, work_tree
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree
from kregmod.workspace.workers import counted

_LARGE_FILE = 400_000  # in bytes; some 3,000 entries


def verify_tree(
    tree: Tree,
    revision: str,
    compiler: str | None,
    database: Path | None,
    jobs: int,
    *,
    run_scripts: bool = False,
    run_changed_scripts: bool = False,
) -> Verdict:
    if work_tree(tree.root) is None:
        raise KregmodError(f"{tree.root} is not in a git work tree, so there is no revision to compare with")
    commit = find_commit(tree.root, revision)
    base = tree.at(commit)
    trust = Trust(tree, base, runs_changed=run_changed_scripts)
    tree.config = trust.judging_config()
    units = read_database(database) if database else {}
    changed = trust.changed
    renamed = renames_since(tree.root, commit)
    # The base has a renamed file under both names, since its includes use the old one.
    base.config = tree.config
    base = base.with_texts({path: base.read(former) for path, former in renamed.items()})
    paths = [path for path in candidates(tree, base) if path not in renamed.values()]
    sides = Side(base, "in the base, "), Side(tree, "")
    with TemporaryDirectory(prefix="kregmod-") as name:
        scratch = Path(name).resolve()
        found = find_compiler(compiler, scratch, large=any(tree.size(path) > _LARGE_FILE for path in paths))
        pool = ThreadPoolExecutor(jobs)
        try:
            checker = Checker(*sides, changed, found, pool)
            results, checks = _start_checks(checker, paths, changed)
            builds = _start_builds(pool, trust, base, checks, units, scratch)
            for path, check in counted("compiling", checks.items(), len(checks)):
                outcomes = [build.result() for build in builds.pop(path, ())]
                results.append(_judge(_counted(checker, path), check, outcomes, expected_build=database is not None))
            with_tables = sorted(result.path for result in results if result.tables or not result.policies)
            # A changed file with no table and no policy has a result only if it does not compile.
            for path, running in builds.items():
                result = _with_status(FileResult(path, "unchanged"), [build.result() for build in running])
                results += [result] if result.reasons else []
        finally:
            pool.shutdown(cancel_futures=True)
        runs = run_scripts or run_changed_scripts
        reader, commands = (
            compare_scripts(trust, with_tables, scratch)
            if runs and changed
            else read_scripts(trust, sides, with_tables)
        )

    results += trust.hidden_by_settings()
    results.sort(key=lambda result: result.path)
    others = {path for path in changed if path.endswith(CPP_FILES) and tree.is_selected(path)}
    others -= {*renamed.values(), *checker.covered, *(result.path for result in results)}
    compiled = sorted(others.intersection(builds))
    return Verdict(
        commit,
        " ".join(found.command),
        results,
        reader,
        sorted(others),
        commands,
        compiled,
        runs,
        trust.unused_settings(),
    )


def _start_checks(checker: Checker, paths: list[str], changed: set[str]) -> tuple[list[FileResult], dict[str, Checks]]:
    """The results that need no check, and the checks of the other files."""
    results = []
    checks = {}
    for path in paths:
        try:
            if not checker.has_subject(path):
                continue
            if path in changed or checker.changed_includes(path):
                checks[path] = checker.start(path)
            else:
                results.append(_counted(checker, path))
        except (OSError, Unreadable) as error:
            results.append(FileResult(path, "unknown" if path in changed else "unchanged", reasons=[cause_of(error)]))
    return results, checks


def _counted(checker: Checker, path: str) -> FileResult:
    before, after = checker.versions(path)
    entries = sum(entry.kind != "sentinel" for table in after.source.tables for entry in table.entries)
    removed = before.text.data.count(b"\n") - after.text.data.count(b"\n")
    return FileResult(path, "unchanged", len(after.source.tables), entries, removed)


def _start_builds(
    pool: Executor,
    trust: Trust,
    base: Tree,
    checks: Collection[str],
    units: dict[Path, list[CompileCommand]],
    scratch: Path,
) -> dict[str, list[Future[CheckOutcome]]]:
    tree, needed = trust.tree, trust.changed.union(checks)
    paths = [
        path for path in sorted(needed) if tree.root / path in units and tree.is_selected(path) and tree.exists(path)
    ]
    # Names of equal length, so that no path in an object makes one side larger.
    copies = [copy_side(base, needed, scratch / "old"), copy_side(tree, needed, scratch / "new")] if paths else []
    return {
        path: [
            pool.submit(compare_builds, tree, path, unit, copies, has_subject=path in checks)
            for unit in units[tree.root / path]
        ]
        for path in paths
    }


def _judge(result: FileResult, checks: Checks, builds: list[CheckOutcome], *, expected_build: bool) -> FileResult:
    check = checks.pop(result.path)
    skeleton = check.outcome()
    outcomes = [skeleton]
    for path, header in checks.items():  # what is wrong with a header is wrong with the file that includes it
        outcome = header.outcome()
        doubts = [f"it includes {path}: {text}" for text in outcome.doubts]
        outcomes.append(CheckOutcome(differences=[f"{path}, {text}" for text in outcome.differences], doubts=doubts))
    result.configurations, result.policies = skeleton.configurations, check.policies
    result.object_bytes = next((build.sizes for build in builds if build.sizes), None)
    if skeleton.configurations:
        result.methods.append("skeleton")
    elif not skeleton.doubts:
        skeleton.doubts.append("nothing in it was compiled")
    if result.object_bytes:
        result.methods.append("build")
    elif expected_build and result.tables:
        result.reasons = ["by its skeleton only: the build does not compile it"]
    return _with_status(result, outcomes + builds)


def _with_status(result: FileResult, outcomes: list[CheckOutcome]) -> FileResult:
    differences = [text for outcome in outcomes for text in outcome.differences]
    doubts = [text for outcome in outcomes for text in outcome.doubts]
    result.status = "differs" if differences else "unknown" if doubts else "proved"
    result.reasons = list(dict.fromkeys(differences or doubts or result.reasons))
    return result


def candidates(tree: Tree, base: Tree) -> list[str]:
    """The selected files that may hold a table, a chain of type comparisons or a call of a changed policy."""
    table_type = tree.config.table_type.encode()
    needles = {table_type}
    paths = set()
    for path in tree.differing(base):
        if not path.endswith(CPP_FILES):
            continue
        old, new = base.read(path) or b"", tree.read(path) or b""
        if path.endswith(HEADERS):
            needles |= predicates_in(old) | predicates_in(new)
        # Any other changed file may call a policy, or hold a chain.
        if tree.is_selected(path) and (table_type in old or tree.config.type_lookup_name in old or (old and new)):
            paths.add(path)
    paths.update(tree.selected_with(needles))
    return sorted({tree.real(path) or path for path in paths})
