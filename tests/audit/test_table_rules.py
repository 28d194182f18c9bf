"""The rules that need no definitions, and suppressions."""

import pytest

import kregmod as api
from support import (
    CPU,
    READER,
    SENTINEL,
    declaration,
    edit,
    entry,
    git,
    kregmod,
    provider,
    report,
    small_tree,
    snapshot,
    write,
)


def rows(*kernels, guard=""):
    text = "".join(entry(*kernel.split(" ", 1)) for kernel in kernels)
    return f"#if {guard}\n{text}#endif\n" if guard else text


def table(entries, declarations=""):
    return provider(declarations=declarations, entries=entries)


def found(result):
    return [(item["code"], item["severity"]) for item in result["findings"] if item["code"] != "definitions-unseen"]


WARNED = {
    "never-registered": table(SENTINEL, declaration("Abs")),
    "duplicate-entry": table(SENTINEL + rows("Abs") + rows("Abs", guard="A")),
    "overlapping-opsets": table(SENTINEL + rows("Abs 6, 13", "Abs 13")),
    "missing-sentinel": table(rows("Abs", guard="A")),
    "misplaced-sentinel": table(rows("Abs") + SENTINEL),
    "guard-mismatch": table(SENTINEL + rows("Abs"), f"#ifdef A\n{declaration('Abs')}#endif\n"),
    "local-class": table(SENTINEL + rows("Abs").replace("<", "<class ")),
}


@pytest.mark.parametrize("code", WARNED)
def test_warning_and_its_suppression(code, tmp_path):
    before = snapshot(small_tree(tmp_path, WARNED[code]))
    assert found(report(tmp_path, "audit", status=1)) == [(code, "warning")]
    assert found(report(tmp_path, "audit", "--ignore", code)) == []
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        (provider("Abs", "Neg"), []),
        (table(SENTINEL + rows("Add 7, 12", "Add 13, 13", "Add 14")), []),
        (table(SENTINEL + rows("Abs", guard="A > 1") + rows("Abs", guard="A <= 1")), []),
        (table(SENTINEL + rows("Abs", guard="defined(A)"), f"#ifdef A\n{declaration('Abs')}#endif\n"), []),
        (table(SENTINEL + rows("Abs", guard="A"), declaration("Abs")), ["guard-mismatch"]),
        (table(f"{SENTINEL}//{rows('Abs')}", declaration("Abs")), ["never-registered"]),
        (table(rows("Abs")), ["missing-sentinel"]),
        (table(SENTINEL + "MakeOne,\n"), ["entries-not-read"]),
    ],
)
def test_no_warning(text, notes, tmp_path):
    assert found(report(small_tree(tmp_path, text), "audit")) == [(code, "note") for code in notes]


def test_overlap_across_files(tmp_path):
    write(tmp_path, {"a.cc": table(SENTINEL + rows("Abs 1, 9")), "b.cc": table(SENTINEL + rows("Abs 9"))})
    assert "Abs 9+ (and a.cc:9)" in kregmod(tmp_path, "audit", status=1).stdout


def test_both_styles_give_the_same_findings(example):
    def audited():
        return sorted(
            (item["path"], item["code"], len(item["places"])) for item in report(example, "audit", status=1)["findings"]
        )

    before = audited()
    assert ("onnxruntime/contrib_ops/cuda/cuda_contrib_kernels.cc", "reader-blind", 2) in before
    assert (CPU, "never-registered", 1) in before
    api.apply(api.plan(example))
    assert audited() == before


@pytest.mark.parametrize("ending", [",  // why", " ,"])
def test_reader_misreads_and_is_blind_when_unpatched(repository, ending):
    edit(repository / CPU, "13, Abs)>,", "13, Abs)>" + ending)
    assert (
        "misreads entries with a comment or more code on their line: Abs 13+"
        in kregmod(repository, "audit", status=1).stdout
    )
    api.apply(api.plan(repository))
    git(repository, "checkout", READER)
    assert (
        "has not been patched, and cannot see inlined entries (6)" in kregmod(repository, "audit", CPU, status=1).stdout
    )


def test_suppression_by_name(example):
    (example / "kregmod.toml").write_text(
        'audit-ignore = ["never-registered:IsNaN", "reader-blind:cuda", "local-class"]'
    )
    assert ("unused-ignore", "note") in found(report(example, "audit"))
    assert "cannot ignore 'nope'" in kregmod(example, "audit", "--ignore", "nope", status=2).stderr


@pytest.mark.parametrize("name", ["ci/audit.toml", "../audit.toml"])
def test_unused_suppression_points_at_the_settings_in_use(example, name):
    write(example, {"kregmod.toml": "", name: 'audit-ignore = ["local-class"]'})
    findings = report(example, "audit", "--config", name, status=1)["findings"]
    assert [item["path"] for item in findings if item["code"] == "unused-ignore"] == [name]


def test_file_that_cannot_be_read_is_not_passed_over(tmp_path):
    write(tmp_path, {"a.cc": provider("Abs").encode("utf-16")})
    for command in ("audit", "list"):
        assert found(report(tmp_path, command, status=1)) == [("unsupported-encoding", "refusal")]


def test_reader_takes_its_files_from_the_script(example):
    rocm = "onnxruntime/core/providers/rocm/rocm_execution_provider.cc"
    write(example, {rocm: table(SENTINEL + rows("Abs").replace(">,", ">,  // why"))})
    script = example / READER
    listing = '\nFILES = ["onnxruntime/core/providers/{ep}/{ep}_execution_provider.cc".format(ep=ep) for ep in %s]\n'
    text = script.read_text()
    for providers, expected in (('["cpu"]', False), ('["cpu", "rocm"]', True)):
        script.write_text(text + listing % providers + '# not "rocm"\n')
        assert (("reader-misreads", "warning") in found(report(example, "audit", rocm, status=None))) == expected


def test_tables_without_any_definition_are_one_gap(tmp_path):
    (finding,) = report(small_tree(tmp_path, provider("Abs", "Neg", "Tanh")), "audit")["findings"]
    assert (finding["code"], finding["severity"]) == ("definitions-unseen", "note")
    assert "3 entries cannot be checked" in finding["cause"]


def test_nothing_to_audit_is_no_success(example, tmp_path):
    empty = write(tmp_path / "empty", {"a.cc": "int main() {}\n"})
    for folder, *arguments in ((empty, "audit"), (empty, "coverage"), (example, "audit", "tools")):
        assert found(report(folder, *arguments, status=1)) == [("nothing-audited", "refusal")]
