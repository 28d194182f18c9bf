"""Has each file checked that differs from the base, and gives the verdict."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from kregmod.cpp.text import Unreadable
from kregmod.engine.planner import Progress
from kregmod.kernels.source import Source
from kregmod.messages import KregmodError
from kregmod.verify.build import CompileCommand, Copy, compare_builds, read_database
from kregmod.verify.compiler import find_compiler
from kregmod.verify.programs import compare_scripts, read_scripts
from kregmod.verify.proof import Check, Checker, cause_of
from kregmod.verify.results import CheckOutcome, FileResult, Verdict
from kregmod.verify.text.parts import owner_name
from kregmod.verify.text.versions import Side, predicates_in
from kregmod.verify.trust import Trust
from kregmod.workspace.git import find_commit, renames_since, work_tree
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

_LARGE_FILE = 400_000  # in bytes; some 3,000 entries


def verify_tree(
    tree: Tree,
    revision: str,
    compiler: str | None,
    database: Path | None,
    jobs: int,
    progress: Progress,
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
    changed = tree.differing(base)
    renamed = renamed_files(tree, base, commit)
    # The base has a renamed file under both names, since its includes use the old one.
    base.config = tree.config
    base = base.with_texts({path: base.read(former) for path, former in renamed.items()})
    paths = [path for path in candidates(tree, base) if path not in renamed.values()]
    old, new = Side(base, "in the base, "), Side(tree, "")
    with TemporaryDirectory(prefix="kregmod-") as name:
        scratch = Path(name).resolve()
        found = find_compiler(compiler, scratch, large=any(tree.size(path) > _LARGE_FILE for path in paths))
        pool = ThreadPoolExecutor(jobs)
        try:
            checker = Checker(old, new, changed, found, pool)
            results, checks = _start_checks(checker, paths, changed)
            builds = _start_builds(pool, (old, new), changed, checks, units, scratch)
            for done, (path, check) in enumerate(checks.items()):
                progress(done, len(checks), path)
                outcomes = builds.pop(path).result() if path in builds else []
                results.append(_judge(_counted(checker, path), check, outcomes, expected_build=database is not None))
            with_tables = _read_by_scripts(results)
            results += _compiled_only(builds)
        finally:
            pool.shutdown(cancel_futures=True)
        runs = run_scripts or run_changed_scripts
        reader, commands = (
            compare_scripts(trust, with_tables, scratch) if runs else read_scripts(trust, (old, new), with_tables)
        )

    results += trust.hidden_by_settings(results)
    results.sort(key=lambda result: result.path)
    others = _not_checked(tree, changed.difference(renamed.values()), results) - checker.covered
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


def _read_by_scripts(results: list[FileResult]) -> list[str]:
    """All but the files that were checked for their type tests alone."""
    paths = []
    for result in results:
        if result.tables or not result.policies:
            paths.append(result.path)
    return sorted(paths)


def _not_checked(tree: Tree, changed: set[str], results: list[FileResult]) -> set[str]:
    """The changed sources without a result."""
    paths = set()
    for path in changed:
        if path.endswith(CPP_FILES) and tree.is_selected(path):
            paths.add(path)
    for result in results:
        paths.discard(result.path)
    return paths


def _start_checks(checker: Checker, paths: list[str], changed: set[str]) -> tuple[list[FileResult], dict[str, Check]]:
    """The results that need no check, and the checks of the other files."""
    results = []
    checks = {}
    for path in paths:
        try:
            if not checker.has_subject(path):
                continue
            if checker.is_affected(path):
                checks[path] = checker.start(path)
            else:
                results.append(_counted(checker, path))
        except (OSError, Unreadable) as error:
            results.append(FileResult(path, "unknown" if path in changed else "unchanged", reasons=[cause_of(error)]))
    return results, checks


def _counted(checker: Checker, path: str) -> FileResult:
    before, after = checker.versions(path)
    entries = 0
    for table in after.source.tables:
        for entry in table.entries:
            if entry.kind != "sentinel":
                entries += 1
    removed = before.text.data.count(b"\n") - after.text.data.count(b"\n")
    return FileResult(path, "unchanged", len(after.source.tables), entries, removed)


def _start_builds(
    pool: Executor,
    sides: tuple[Side, Side],
    changed: set[str],
    checks: dict[str, Check],
    units: dict[Path, list[CompileCommand]],
    scratch: Path,
) -> dict[str, Future[list[CheckOutcome]]]:
    tree = sides[1].tree
    paths = []
    for path in sorted({*changed, *checks}):
        if tree.root / path in units and tree.is_selected(path) and (tree.root / path).is_file():
            paths.append(path)
    if not paths:
        return {}
    # Names of equal length, so that no path in an object makes one side larger.
    old, new = Copy(sides[0], changed, scratch / "old"), Copy(sides[1], changed, scratch / "new")
    builds = {}
    for path in paths:
        comparison = checks[path].comparison if path in checks else None
        builds[path] = pool.submit(compare_builds, path, comparison, units[tree.root / path], old, new)
    return builds


def _compiled_only(builds: dict[str, Future[list[CheckOutcome]]]) -> Iterator[FileResult]:
    """A changed file with no table and no policy has a result only if it does not compile."""
    for path, build in builds.items():
        for outcome in build.result():
            if outcome.differences:
                yield FileResult(path, "differs", methods=["build"], reasons=outcome.differences)
                break
            if outcome.doubt:
                yield FileResult(path, "unknown", reasons=[outcome.doubt])
                break


def _judge(result: FileResult, check: Check, builds: list[CheckOutcome], *, expected_build: bool) -> FileResult:
    skeleton = check.outcome()
    differences = list(skeleton.differences)
    doubts = list(check.doubts)
    _add_headers(check, differences, doubts)
    for outcome in builds:
        differences += outcome.differences
        doubts += [outcome.doubt] if outcome.doubt else []
        result.configurations += outcome.configurations
        result.object_bytes = result.object_bytes or outcome.sizes
    built = result.configurations > 0
    result.configurations += skeleton.configurations
    result.policies = len(check.comparison.tests) if check.comparison else 0
    if skeleton.configurations and not skeleton.doubt:
        result.methods.append("skeleton")
    if built or result.object_bytes:
        result.methods.append("build")
    if "skeleton" not in result.methods and not (built and _build_suffices(check)):
        doubts.append(skeleton.doubt or "nothing in it was compiled")
    if differences or doubts:
        result.status = "differs" if differences else "unknown"
        result.reasons = differences or list(dict.fromkeys(doubts))
        return result
    result.status = "proved"
    if skeleton.doubt:
        result.reasons = [f"in the build's configuration only; for a skeleton, {skeleton.doubt}"]
    elif expected_build and not built and result.tables:
        result.reasons = ["by its skeleton only: the build does not compile its tables"]
    return result


def _add_headers(check: Check, differences: list[str], doubts: list[str]) -> None:
    """What is wrong with a changed header is wrong with the file that includes it."""
    for path, header in check.headers.items():
        outcome = header.outcome()
        for text in outcome.differences:
            differences.append(f"{path}, {text}")
        for text in filter(None, [*header.doubts, outcome.doubt]):
            doubts.append(f"it includes {path}: {text}")


def _build_suffices(check: Check) -> bool:
    """A build asserts what is in the tables that kregmod can read, and nothing about a policy."""
    comparison = check.comparison
    if comparison is None or comparison.tests:
        return False
    return not comparison.before.source.unread and not comparison.after.source.unread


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


def renamed_files(tree: Tree, base: Tree, commit: str) -> dict[str, str]:
    """The former path of each. git takes a file that was renamed and migrated for a new one."""
    renamed = renames_since(tree.root, commit)
    deleted = {}
    added = []
    for path in sorted(tree.differing(base).difference(renamed, renamed.values())):
        if path.endswith(CPP_FILES):
            old, new = base.read(path), tree.read(path)
            if old and new is None:
                deleted[_functions_with_tables(tree, old)] = path
            elif new and old is None:
                added.append(path)
    for path in added if deleted else ():
        functions = _functions_with_tables(tree, tree.read(path) or b"")
        if functions and functions in deleted:
            renamed[path] = deleted.pop(functions)
    return renamed


def _functions_with_tables(tree: Tree, data: bytes) -> frozenset[str]:
    if tree.config.table_type.encode() not in data:
        return frozenset()
    try:
        source = Source(data, tree.config)
        names = set()
        for table in source.tables:
            names.add(owner_name(source, source.owner(table)))
        return frozenset(names)
    except Unreadable:
        return frozenset()
