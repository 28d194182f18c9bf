"""Has each file checked that differs from the base, and gives the verdict."""

from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from kregmod.verify.build import Build, read_database
from kregmod.verify.compiler import find_compiler
from kregmod.verify.helpers import predicates_in
from kregmod.verify.parts import Side
from kregmod.verify.programs import compare_scripts, read_scripts
from kregmod.verify.proof import Checker
from kregmod.verify.results import Verdict
from kregmod.verify.trust import Trust
from kregmod.workspace.git import find_commit, renames_since
from kregmod.workspace.tree import CPP_FILES, HEADERS, Tree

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
    commit = find_commit(tree.root, revision)
    base = tree.at(commit)
    trust = Trust(tree, base, runs_changed=run_changed_scripts)
    tree.config = base.config = trust.judging_config()
    units = read_database(database) if database else {}
    renamed = renames_since(tree.root, commit)
    # The base has a renamed file under both names, since its includes use the old one.
    base = base.with_texts({path: base.read(former) for path, former in renamed.items()})
    paths = sorted(_candidates(tree, base).difference(renamed.values()))
    side = Side(tree, Side(base))
    runs = run_scripts or run_changed_scripts
    with TemporaryDirectory(prefix="kregmod-") as name:
        scratch = Path(name).resolve()
        found = find_compiler(compiler, scratch, large=any(tree.size(path) > _LARGE_FILE for path in paths))
        pool = ThreadPoolExecutor(jobs)
        try:
            checker = Checker(side, trust.changed, found, pool)
            results = checker.results(paths)
            with_tables = [path for path, result in results.items() if result.tables or not result.policies]
            compiled = Build(side, units, scratch).judge(results, trust.changed, pool) if database else []
        finally:
            pool.shutdown(cancel_futures=True)
        if runs and trust.changed:
            scripts = compare_scripts(trust, with_tables, scratch)
        else:
            scripts = read_scripts(trust, side, with_tables)
    others = {path for path in trust.changed if path.endswith(CPP_FILES) and tree.is_selected(path)}
    others = others.difference(renamed.values(), checker.covered, results)
    return Verdict(
        commit,
        " ".join(found.command),
        sorted([*results.values(), *trust.hidden_by_settings()], key=attrgetter("path")),
        scripts.pop(trust.reader, None) if with_tables else None,
        sorted(others),
        list(scripts.values()),
        sorted(others.intersection(compiled)),
        runs,
        trust.unused_settings(),
    )


def _candidates(tree: Tree, base: Tree) -> set[str]:
    """The selected files that may hold a table, a chain of type comparisons or a call of a changed policy."""
    table_type = tree.config.table_type.encode()
    needles = {table_type}
    paths = []
    for path in tree.differing(base):
        if not path.endswith(CPP_FILES):
            continue
        old, new = base.read(path) or b"", tree.read(path) or b""
        if path.endswith(HEADERS):
            needles |= predicates_in(old + new)
        # Any other changed file may call a policy, or hold a chain.
        if tree.is_selected(path) and (table_type in old or tree.config.type_lookup_name in old or (old and new)):
            paths.append(tree.real(path) or path)
    return {*paths, *tree.selected_with(needles)}
