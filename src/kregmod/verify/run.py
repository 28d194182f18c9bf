"""Has each file checked that differs from the base, and gives the verdict."""

from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from kregmod.cpp.text import Unreadable
from kregmod.messages import KregmodError
from kregmod.verify.build import CompileCommand, Copy, compare_builds, read_database
from kregmod.verify.compiler import find_compiler
from kregmod.verify.programs import compare_scripts, read_scripts
from kregmod.verify.proof import Checker, Checks, cause_of
from kregmod.verify.results import CheckOutcome, FileResult, Verdict
from kregmod.verify.text.helpers import predicates_in
from kregmod.verify.text.versions import Side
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
    changed = tree.differing(base)
    renamed = renames_since(tree.root, commit)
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
            for path, check in counted("compiling", checks.items(), len(checks)):
                outcomes = builds.pop(path).result() if path in builds else []
                results.append(_judge(_counted(checker, path), check, outcomes, expected_build=database is not None))
            with_tables = sorted(result.path for result in results if result.tables or not result.policies)
            # A changed file with no table and no policy has a result only if it does not compile.
            for path, build in builds.items():
                if (result := _with_status(FileResult(path, "unchanged"), build.result())).status != "proved":
                    results.append(result)
        finally:
            pool.shutdown(cancel_futures=True)
        runs = run_scripts or run_changed_scripts
        reader, commands = (
            compare_scripts(trust, with_tables, scratch) if runs else read_scripts(trust, (old, new), with_tables)
        )

    _doubt_unpaired_files(results, tree, base)
    results += trust.hidden_by_settings(results)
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
    sides: tuple[Side, Side],
    changed: set[str],
    checks: dict[str, Checks],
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
        comparison = checks[path][path].comparison if path in checks else None
        builds[path] = pool.submit(compare_builds, path, comparison, units[tree.root / path], old, new)
    return builds


def _judge(result: FileResult, checks: Checks, builds: list[CheckOutcome], *, expected_build: bool) -> FileResult:
    check = checks.pop(result.path)
    skeleton = check.outcome()
    outcomes = [CheckOutcome(differences=skeleton.differences, doubts=list(check.doubts))]
    for path, header in checks.items():  # what is wrong with a header is wrong with the file that includes it
        outcome = header.outcome()
        doubts = [f"it includes {path}: {text}" for text in (*header.doubts, *outcome.doubts)]
        outcomes.append(CheckOutcome(differences=[f"{path}, {text}" for text in outcome.differences], doubts=doubts))
    built = sum(build.configurations for build in builds)
    result.configurations = built + skeleton.configurations
    result.object_bytes = next((build.sizes for build in builds if build.sizes), None)
    comparison = check.comparison
    result.policies = len(comparison.tests) if comparison else 0
    if skeleton.configurations and not skeleton.doubts:
        result.methods.append("skeleton")
        if expected_build and not built and result.tables:
            result.reasons = ["by its skeleton only: the build does not compile its tables"]
    elif built and comparison and comparison.build_suffices:
        result.reasons = [f"in the build's configuration only; for a skeleton, {text}" for text in skeleton.doubts[:1]]
    else:
        outcomes.append(CheckOutcome(doubts=skeleton.doubts or ["nothing in it was compiled"]))
    if result.object_bytes:
        result.methods.append("build")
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


def _doubt_unpaired_files(results: list[FileResult], tree: Tree, base: Tree) -> None:
    """git may take a file that was renamed and migrated for one that is gone and another that is new."""
    gone = [result for result in results if result.status == "differs" and not tree.exists(result.path)]
    added = [result for result in results if result.status == "differs" and not base.exists(result.path)]
    for result in gone + added if gone and added else ():
        result.status = "unknown"
        result.reasons = ["git knows of no rename, so the file has no counterpart; commit a rename by itself"]
