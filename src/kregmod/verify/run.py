"""Finds the files that differ from the base, and has each checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from kregmod.cpp.limits import Unreadable
from kregmod.engine.planner import Progress
from kregmod.kernels.includes import Includes
from kregmod.kernels.source import Source
from kregmod.verify.build import Unit, build, compare_builds, mirror, read_database, with_tables_kept
from kregmod.verify.compiler import find_compiler
from kregmod.verify.proof import compare_skeletons
from kregmod.verify.reader import compare_readers
from kregmod.verify.results import CannotTell, FileResult, Outcome, Verdict
from kregmod.verify.skeleton import owner_name
from kregmod.verify.surroundings import changed_code, changed_includes
from kregmod.workspace.revision import Revision
from kregmod.workspace.search import sources_with
from kregmod.workspace.tree import CPP_FILES, Tree


class _Pair(NamedTuple):
    path: str
    before: Source
    after: Source
    doubts: tuple[str, ...] = ()  # that no compiler can lift


def verify_tree(
    tree: Tree, revision: str, compiler: str | None, database: Path | None, jobs: int, progress: Progress
) -> Verdict:
    base = Revision(tree, revision)
    command = find_compiler(compiler)
    units = read_database(database) if database else {}
    found = list(_read_pairs(tree, base))
    results = [item for item in found if isinstance(item, FileResult)]
    pairs = sorted((item for item in found if isinstance(item, _Pair)), key=lambda pair: -len(pair.before.text.data))
    with TemporaryDirectory(prefix="kregmod-") as name:
        scratch = Path(name).resolve()
        pool = ThreadPoolExecutor(jobs)
        try:
            builds = _start_builds(pool, tree, base, pairs, units, scratch)
            proofs = [pool.submit(_prove, pair, command, scratch) for pair in pairs]
            for done, (pair, proof) in enumerate(zip(pairs, proofs, strict=True)):
                progress(done, len(pairs), pair.path)
                outcomes = [outcome() for outcome in builds.get(pair.path, ())]
                results.append(_judge(pair, proof.result(), outcomes, expected_build=database is not None))
        finally:
            pool.shutdown(cancel_futures=True)
        results.sort(key=lambda result: result.path)
        checked = [result.path for result in results]
        reader = compare_readers(tree, base, checked, scratch / "reader") if checked else None
    others = [path for path in base.changed if path.endswith(CPP_FILES) and tree.is_selected(path)]
    return Verdict(base.commit, " ".join(command), results, reader, sorted(set(others) - set(checked)))


def _read_pairs(tree: Tree, base: Revision) -> Iterator[_Pair | FileResult]:
    needle = tree.config.table_type.encode()
    changed = [path for path in base.changed if path.endswith(CPP_FILES)]
    paths = set(sources_with(tree, [needle]))
    paths |= {path for path in changed if tree.is_selected(path) and needle in (base.read(path) or b"")}
    paths -= _find_renames(tree, base, paths)
    sides = (Includes(tree, base.read), base.read, "in the base, "), (Includes(tree), tree.read, "")
    for path in sorted({tree.real(path) or path for path in paths}):
        sources = []
        for includes, read, where in sides:
            try:
                data = read(path) or b""
                sources.append(includes.source(path, data))
                for table in sources[-1].tables:
                    sources[-1].uses(table)
            except (OSError, Unreadable) as error:
                cause = error.cause if isinstance(error, Unreadable) else error.strerror
                yield FileResult(path, "unknown" if path in changed else "unchanged", reasons=[f"{where}{cause}"])
                break
        else:
            before, after = sources
            if not (before.tables or before.unread or after.tables or after.unread):
                continue
            readers = sides[0][0], sides[1][0]
            headers = {name for side in readers for name in side.reachable(path, after.text.data)}
            if before.text.data == after.text.data and headers.isdisjoint(base.changed):
                yield _counted(_Pair(path, before, after))
            else:
                outside = changed_includes(path, before, after, readers, set(base.changed).__contains__)
                yield _Pair(path, before, after, (*changed_code(before, after), *outside))


def _find_renames(tree: Tree, base: Revision, paths: set[str]) -> set[str]:
    """git takes a file that was renamed and migrated for a new one. Returns the old names."""

    def functions(data: bytes) -> frozenset[str]:
        with suppress(Unreadable):
            source = Source(data, tree.config)
            return frozenset(owner_name(source, source.owner(table), table) for table in source.tables)
        return frozenset()

    contents = {path: (base.read(path), tree.read(path)) for path in sorted(paths & set(base.changed))}
    deleted = {functions(old): path for path, (old, new) in contents.items() if old and new is None}
    renamed = set()
    for path, (old, new) in contents.items():
        if new and old is None and (names := functions(new)) and names in deleted:
            renamed.add(origin := deleted.pop(names))
            base.take_as_renamed(origin, path)
    return renamed


def _counted(pair: _Pair) -> FileResult:
    entries = sum(entry.kind != "sentinel" for table in pair.after.tables for entry in table.entries)
    removed = pair.before.text.data.count(b"\n") - pair.after.text.data.count(b"\n")
    return FileResult(pair.path, "unchanged", len(pair.after.tables), entries, removed)


def _prove(pair: _Pair, command: Sequence[str], scratch: Path) -> Outcome:
    return compare_skeletons(pair.path, pair.before, pair.after, command, Path(mkdtemp(dir=scratch)))


def _start_builds(
    pool: ThreadPoolExecutor,
    tree: Tree,
    base: Revision,
    pairs: list[_Pair],
    units: dict[Path, list[Unit]],
    scratch: Path,
) -> dict[str, list[Callable[[], Outcome]]]:
    pairs = [pair for pair in pairs if tree.root / pair.path in units]
    if not pairs:
        return {}
    prefix = tree.root.relative_to(base.top).parts
    changed = [path for path in base.changed if path.endswith(CPP_FILES)]
    # Names of equal length, so that no path in an object makes one side larger.
    copies = scratch / "old", scratch / "new"
    for side, (copy, read) in enumerate(zip(copies, (base.read, tree.read), strict=True)):
        files = {path: read(path) for path in changed}
        files |= {pair.path: with_tables_kept((pair.before, pair.after)[side]) for pair in pairs}
        mirror(base.top, copy, {(*prefix, *path.split("/")): data for path, data in files.items()})

    def start(pair: _Pair, unit: Unit) -> Callable[[], Outcome]:
        file = tree.root / pair.path
        futures = [
            pool.submit(build, unit, source, file, base.top, copy, Path(mkdtemp(dir=scratch)))
            for source, copy in zip((pair.before, pair.after), copies, strict=True)
        ]

        def outcome() -> Outcome:
            try:
                return compare_builds(futures[0].result(), futures[1].result())
            except CannotTell as doubt:
                return Outcome(doubt=str(doubt))

        return outcome

    return {pair.path: [start(pair, unit) for unit in units[tree.root / pair.path]] for pair in pairs}


def _judge(pair: _Pair, skeleton: Outcome, builds: list[Outcome], *, expected_build: bool) -> FileResult:
    result = _counted(pair)
    built = sum(outcome.configurations for outcome in builds)
    result.configurations = skeleton.configurations + built
    result.methods = ["skeleton"] * (not skeleton.doubt) + ["build"] * bool(built)
    result.object_bytes = next((outcome.sizes for outcome in builds if outcome.sizes), None)
    doubts = [*pair.doubts, *(outcome.doubt for outcome in builds if outcome.doubt)]
    unread = pair.before.unread or pair.after.unread
    if found := [text for outcome in (skeleton, *builds) for text in outcome.differences]:
        result.status, result.reasons = "differs", found
    elif doubts or (skeleton.doubt and (unread or not built)):
        result.status, result.reasons = "unknown", doubts or [skeleton.doubt]
    else:
        result.status = "proved"
        if skeleton.doubt:
            result.reasons = [f"in the build's configuration only; for a skeleton, {skeleton.doubt}"]
        elif expected_build and not built:
            result.reasons = ["by its skeleton only: the build does not compile its tables"]
    return result
