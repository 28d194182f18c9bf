"""Real git, across the migration."""

import random
import re
import sys

import pytest

import kregmod as api
from kregmod.merge.text_merge import Labels, Versions, merge_file
from kregmod.merge.three_way import merge_across_migration
from support import (
    CPU,
    EP,
    FALLBACK,
    PROJECT,
    READER,
    SENTINEL,
    WEBGPU,
    commit,
    declaration,
    edit,
    entry,
    function,
    git,
    inlined,
    kregmod,
    provider,
    report,
    run,
    small_tree,
    snapshot,
    write,
)

JS = "onnxruntime/core/providers/js/js_execution_provider.cc"


def add_kernel(tree, operator="Tanh", after="Abs", path=CPU, ep=EP):
    for spelled in (declaration, entry):
        edit(tree / path, spelled(after, "13", ep), spelled(after, "13", ep) + spelled(operator, "13", ep))


def branch(tree, name, change):
    """Commits a change on a new branch, and goes back to main."""
    git(tree, "checkout", "-q", "-b", name)
    change(tree)
    commit(tree, f"work on {name}")
    git(tree, "checkout", "-q", "main")


def migrate(tree):
    api.apply(api.plan(tree))


def fresh_migration_of(tree, name):
    copy = tree.parent / "expected"
    git(tree, "clone", "-q", "-b", name, ".", copy)
    migrate(copy)
    return snapshot(copy)


def diverge(tree, change=add_kernel, *, driver=True):
    """`topic` has an old-style change, and main the migration."""
    branch(tree, "topic", change)
    migrate(tree)
    commit(tree, "migrate")
    if driver:
        kregmod(tree, "git-setup")
    return fresh_migration_of(tree, "topic")


@pytest.mark.parametrize(
    "commands",
    [
        ["rebase main topic"],
        ["rebase --apply main topic"],
        ["rebase topic main"],
        ["merge topic"],
        ["checkout topic", "merge main"],
        ["cherry-pick topic"],
        ["checkout topic", "cherry-pick main"],
    ],
    ids=str,
)
def test_git_just_works(repository, commands):
    expected = diverge(repository)
    for command in commands:
        git(repository, *command.split())
    assert snapshot(repository) == expected


def test_plain_git_conflicts(repository):
    diverge(repository, driver=False)
    git(repository, "merge", "topic", status=1)


def test_revert_of_an_old_style_commit(repository):
    expected = fresh_migration_of(repository, "main")
    add_kernel(repository)
    commit(repository)
    migrate(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "revert", "HEAD~")
    assert snapshot(repository) == expected


@pytest.mark.parametrize("with_kernel", [False, True])
def test_revert_of_the_migration_is_not_cancelled(repository, with_kernel):
    def change(tree):
        edit(tree / CPU, "The plain shape", "Still plain")
        if with_kernel:
            add_kernel(tree)

    diverge(repository, change)
    git(repository, "cherry-pick", "topic")
    git(repository, "revert", "HEAD~")
    assert git(repository, "diff", "topic") == ""


def test_merge_keeps_our_revert_of_the_migration(repository):
    old = snapshot(repository)
    migrate(repository)
    branch(commit(repository), "topic", lambda tree: edit(tree / CPU, "The plain shape", "Still plain"))
    kregmod(repository, "git-setup")
    git(repository, "revert", "HEAD")
    git(repository, "merge", "topic")
    assert snapshot(repository) == old | {CPU: old[CPU].replace(b"The plain shape", b"Still plain")}


def test_stash_pop(repository):
    add_kernel(repository)
    git(repository, "stash")
    expected = diverge(repository)
    git(repository, "stash", "pop")
    assert snapshot(repository) == expected


def change_kernels(tree):
    add_kernel(tree)
    for spelled in (declaration, entry):
        edit(tree / CPU, spelled("Abs", "6, 12", EP), "")


def register_is_nan(tree):
    line = entry("Floor", "13", EP)
    typed = "ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 13, double, IsNaN)"
    edit(tree / CPU, line, f"{line}      BuildKernelCreateInfo<{typed}>,\n")


@pytest.mark.parametrize(
    "change",
    [
        change_kernels,
        register_is_nan,
        lambda tree: add_kernel(tree, "Tanh", "Sqrt", JS, "kJsExecutionProvider"),
        lambda tree: add_kernel(tree, "Tanh", "Floor"),
    ],
    ids=["add and remove", "declared already", "scraped", "beside a moved comment"],
)
def test_backport_to_an_old_branch_stays_in_the_old_style(repository, change):
    git(repository, "branch", "old")
    diverge(repository, change)
    git(repository, "cherry-pick", "topic")
    git(repository, "checkout", "-q", "old")
    git(repository, "cherry-pick", "main")
    assert git(repository, "diff", "topic") == ""


def backport(tree, old, new, *, status=0, on_the_branch=None):
    branch(tree, "old", on_the_branch or (lambda _: None))
    migrate(tree)
    edit(commit(tree) / CPU, old, new)
    kregmod(commit(tree), "git-setup")
    git(tree, "checkout", "-q", "old")
    git(tree, "cherry-pick", "main", status=status)


def test_backport_declares_an_entry_that_left_its_guard(repository):
    half = "ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 14, half, Add)"
    backport(repository, inlined("Abs", "13", EP), f"    BuildKernelCreateInfo<class {half}>,\n")
    run("c++", "-std=c++17", "-Iinclude/onnxruntime", "-Ionnxruntime", "-fsyntax-only", CPU, cwd=repository)


def test_conflict_in_a_backport_is_small_and_in_the_old_style(repository):
    backport(
        repository,
        "13, Abs)>",
        "15, Abs)>",
        status=1,
        on_the_branch=lambda tree: edit(tree / CPU, "13, Abs)>", "14, Abs)>"),
    )
    text = (repository / CPU).read_text()
    assert f"<<<<<<< HEAD\n{entry('Abs', '14', EP)}=======\n{entry('Abs', '15', EP)}>>>>>>> " in text
    assert declaration("Abs", "15", EP) in text


def test_deletions_among_the_declarations_that_stay(repository):
    first, second = declaration("First", "1", EP), declaration("Second", "1", EP)
    edit(repository / CPU, declaration("Abs", "13", EP), first + declaration("Abs", "13", EP) + second)
    branch(commit(repository), "topic", lambda tree: edit(tree / CPU, first, ""))
    migrate(repository)
    edit(repository / CPU, second, "")
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic")
    assert not {b"First", b"Second"} & set(re.findall(rb"\w+", (repository / CPU).read_bytes()))


def test_renamed_function_keeps_the_tables_name(repository):
    diverge(repository, lambda tree: edit(tree / CPU, "Status RegisterHalfKernels", "Status RegisterFp16Kernels"))
    git(repository, "merge", "topic")
    assert b"entry : half_kernels_table" in (repository / CPU).read_bytes().partition(b"RegisterFp16Kernels")[2]


def test_second_copy_of_a_chain_is_not_taken_for_the_first(repository):
    text = (repository / FALLBACK).read_text()
    test = text[text.index("    if (input") : text.index("      continue;")]
    diverge(
        repository, lambda tree: edit(tree / FALLBACK, "    // The CPU", f"{test}      Log();\n    }}\n    // The CPU")
    )
    git(repository, "merge", "topic", status=None)
    assert f"{test}      Log();" in (repository / FALLBACK).read_text()


def new_function(tree):
    text = f"namespace extra {{\n{declaration('Own')}\n{function(entry('Own'), 'RegisterExtra')}}}\n\n"
    edit(tree / CPU, "Status RegisterCPUKernels", text + "Status RegisterCPUKernels")


@pytest.mark.parametrize(
    "change",
    [
        new_function,
        lambda tree: write(tree, {"onnxruntime/core/providers/new/new.cc": provider("Abs")}),
        lambda tree: edit(tree / READER, "if not line.strip().", "if not line.lstrip()."),
        lambda tree: edit(
            tree / FALLBACK, '"float16") ||', '"float16") ||\n        input.Type() == DataTypeUtils::ToType("int4") ||'
        ),
        lambda tree: edit(tree / CPU, "entry : function_table", "kernel : function_table"),
    ],
    ids=["function", "provider", "script", "type", "loop"],
)
def test_apply_converges_after_a_rebase(repository, change):
    expected = diverge(repository, change)
    git(repository, "rebase", "main", "topic")
    migrate(repository)
    assert snapshot(repository) == expected


def test_removed_type_is_a_conflict_and_not_lost(repository):
    expected = diverge(
        repository,
        lambda tree: edit(tree / FALLBACK, '        input.Type() == DataTypeUtils::ToType("bfloat16") ||\n', ""),
    )
    git(repository, "merge", "topic", status=1)
    assert b"<<<<<<<" in (repository / FALLBACK).read_bytes()
    git(repository, "checkout", "--theirs", FALLBACK)
    migrate(repository)
    assert snapshot(repository) == expected


def test_apply_converges_after_a_resolution_by_hand(repository):
    old_reader = (repository / READER).read_bytes()
    expected = diverge(repository)
    line = inlined("Abs", "13", EP)
    edit(repository / CPU, line, line + entry("Tanh", "13", EP)[2:])
    returned = declaration("Abs", "13", EP) + declaration("Tanh", "13", EP)
    edit(repository / CPU, "template <>", returned + "\ntemplate <>")
    migrate(write(repository, {READER: old_reader}))
    assert snapshot(repository) == expected


def test_over_a_hand_made_migration(repository):
    def by_hand(tree):
        write(tree, {"kregmod.toml": 'table-name = "build_kernel_create_info_function_table"'})
        kregmod(tree, "apply", "--only", "hoist-tables,inline-class", WEBGPU)
        (tree / "kregmod.toml").unlink()

    branch(repository, "topic", lambda tree: add_kernel(tree, "Tanh", "Sqrt", WEBGPU, "kWebGpuExecutionProvider"))
    by_hand(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic")
    merged = snapshot(repository)
    git(repository, "checkout", "-q", "topic")
    by_hand(repository)
    assert snapshot(repository) == merged
    assert b"static const BuildKernelCreateInfoFn build_kernel_create_info_function_table[]" in merged[WEBGPU]


def conflict(tree):
    branch(tree, "topic", lambda tree: edit(tree / CPU, "13, Floor)>", "15, Floor)>"))
    edit(tree / CPU, "13, Floor)>", "14, Floor)>")
    commit(tree)


def markers(tree):
    return [line for line in (tree / CPU).read_text().splitlines() if line[:7] in ("<" * 7, "|" * 7, "=" * 7, ">" * 7)]


def test_real_conflict(repository):
    conflict(repository)
    migrate(repository)
    kregmod(commit(repository), "git-setup")
    git(repository, "merge", "topic", status=1)
    assert markers(repository) == ["<<<<<<< HEAD", "=======", ">>>>>>> topic"]
    assert git(repository, "status", "--short") == f"UU {CPU}\n"
    git(repository, "merge", "--abort")
    subject = git(repository, "log", "-1", "--format=%h (%s)", "topic").strip()
    write(
        repository,
        {".git/info/attributes": (repository / ".git/info/attributes").read_text() + "*.cc conflict-marker-size=9\n"},
    )
    git(repository, "-c", "merge.conflictStyle=diff3", "rebase", "main", "topic", status=1)
    assert markers(repository) == [
        "<<<<<<<<< HEAD",
        f"||||||||| parent of {subject}",
        "=========",
        f">>>>>>>>> {subject}",
    ]


def test_neither_side_migrated_is_gits_own(repository):
    conflict(repository)
    git(repository, "merge", "topic", status=1)
    own = snapshot(repository)
    git(repository, "merge", "--abort")
    kregmod(repository, "git-setup")
    git(repository, "merge", "topic", status=1)
    assert snapshot(repository) == own


@pytest.mark.parametrize("fault", ["no python", "no module", "unreadable version", "bad settings"])
@pytest.mark.parametrize("clean", [True, False])
def test_falls_back_to_the_plain_merge(repository, fault, clean):
    def change(tree):
        edit(tree / CPU, "The plain shape", "Changed" + "\n{" * (fault == "unreadable version"))
        if not clean:
            add_kernel(tree)

    diverge(repository, change, driver=False)
    git(repository, "merge", "--no-commit", "topic", status=int(not clean))
    own = (repository / CPU).read_bytes()
    git(repository, "merge", "--abort")
    kregmod(repository, "git-setup")
    if fault == "bad settings":
        write(repository, {"kregmod.toml": "nonsense"})
    elif fault != "unreadable version":
        old, new = (sys.executable, "/gone/python") if fault == "no python" else ("-m kregmod", "-m gone")
        edit(repository / ".git/config", old, new)
    git(repository, "merge", "--no-commit", "topic", status=int(not clean))
    merged = (repository / CPU).read_bytes()
    assert (
        merged == own if clean else all(part in merged for part in (b"<<<<<<< HEAD", b"Changed", b"Tanh", b"constexpr"))
    )


def test_file_name_never_reaches_the_shell(tmp_path):
    name = "-a b'c\"$(touch hit)`touch hit`;[x]*.cc"
    commit(write(tmp_path / "tree", {name: provider("Abs")}))
    expected = diverge(tmp_path / "tree", lambda tree: write(tree, {name: provider("Abs", "Neg")}))
    git(tmp_path / "tree", "merge", "topic")
    assert snapshot(tmp_path / "tree") == expected


def test_setup_twice_in_a_worktree_and_removal(repository, tmp_path):
    expected = diverge(repository, driver=False)
    write(repository, {".git/info/attributes": "*.png binary\n"})
    own = [(repository / ".git" / name).read_bytes() for name in ("config", "info/attributes")]
    other = tmp_path / "other tree"
    git(repository, "worktree", "add", other, "topic")
    kregmod(other / "tools", "git-setup")
    once = (repository / ".git/info/attributes").read_bytes()
    kregmod(other, "git-setup")
    assert (repository / ".git/info/attributes").read_bytes() == once
    assert git(other, "status", "--short") == ""
    git(other, "rebase", "main")
    assert snapshot(other) == expected
    kregmod(other, "git-setup", "--remove")
    assert [(repository / ".git" / name).read_bytes() for name in ("config", "info/attributes")] == own


def test_setup_outside_git(tmp_path):
    assert "not a git repository" in kregmod(tmp_path, "git-setup", status=2).stderr


@pytest.mark.parametrize("options", [(), ("-c", "merge.conflictStyle=zdiff3"), ("-c", "core.autocrlf=true")])
def test_resolve(repository, options):
    expected = diverge(repository, driver=False)
    if options:
        git(repository, "config", *options[1].split("="))
    git(repository, "rebase", "main", "topic", status=1)
    assert [(item["path"], item["status"]) for item in report(repository / "tools", "resolve")["files"]] == [
        (CPU, "resolved")
    ]
    git(repository, "rebase", "--continue")
    assert {path: data.replace(b"\r", b"") for path, data in snapshot(repository).items()} == expected


def test_resolve_keeps_work_in_progress(repository):
    expected = diverge(repository, driver=False)
    git(repository, "merge", "topic", status=1)
    edit(repository / CPU, "=======", "// mine\n=======")
    before = snapshot(repository)
    assert "edited since the merge" in kregmod(repository, "resolve", status=1).stdout
    assert snapshot(repository) == before
    git(repository, "checkout", "-m", CPU)
    kregmod(repository, "resolve")
    assert snapshot(repository) == expected


def test_resolve_leaves_the_real_conflict(repository):
    conflict(repository)
    migrate(repository)
    git(commit(repository), "merge", "topic", status=1)
    for _ in range(2):
        assert "real conflicts remain: 1" in kregmod(repository, "resolve", status=1).stdout
        assert markers(repository) == ["<<<<<<< HEAD", "=======", ">>>>>>> topic"]
    assert "<ONNX" not in (repository / CPU).read_text()


def rendered(kernels, loop):
    def rows(spelled):
        for operator, versions, state in kernels:
            text = spelled(operator, versions)
            indent = text.removesuffix(text.lstrip())
            yield {
                "on": text,
                "guarded": f"#ifdef {operator.upper()}\n{text}#endif\n",
                "off": f"{indent}// {text.lstrip()}",
            }[state]

    text = provider(declarations="".join(rows(declaration)), entries=SENTINEL + "".join(rows(entry)))
    return text.replace("Add(entry());", loop).encode()


def edited(chance, kernels, loop, side):
    kernels = list(kernels)
    for number in range(chance.randint(1, 3)):
        index = chance.randrange(len(kernels))
        operator, versions, state = kernels[index]
        action = chance.choice(("add", "remove", "re-version", "guarded", "off", "loop"))
        if action == "loop":
            loop = f"{side}(entry(), sizeof(function_table));"
        else:
            kernels[index : index + 1] = {
                "add": [kernels[index], (f"{side}{number}", "1", "on")],
                "remove": [],
                "re-version": [(operator, "1, 12", state), (operator, f"{13 + number}", state)],
            }.get(action, [(operator, versions, action)])
    return rendered(kernels, loop)


def test_merging_over_the_migration_equals_migrating_the_merge(tmp_path):
    def migrated(data):
        return next(
            change.after for change in api.plan(small_tree(tmp_path, data)).changes if change.path == "provider.cc"
        )

    chance, compared = random.Random(4), 0
    kernels, loop = [(f"Op{index}", "1", "on") for index in range(30)], "Add(entry());"
    for round_ in range(80):
        plain = Versions(rendered(kernels, loop), *(edited(chance, kernels, loop, side) for side in ("Ours", "Theirs")))
        expected = merge_file(tmp_path, plain, Labels(), 7)
        side = ("ours", "theirs")[round_ % 2]
        merged = merge_across_migration(
            tmp_path, "provider.cc", plain._replace(**{side: migrated(getattr(plain, side))}), Labels(), 7
        )
        assert bool(merged.conflicts) == bool(expected.conflicts)
        if not expected.conflicts:
            assert merged.data.decode() == migrated(expected.data).decode()
            compared += 1
    assert compared > 40


def test_replay_benchmark(repository):
    for operator, after in (("Tanh", "Abs"), ("Sin", "Floor")):
        add_kernel(repository, operator, after)
        commit(repository)
    assert "resolved 1 of 1 merges" in run(sys.executable, PROJECT / "benchmarks/replay.py", repository).stdout
