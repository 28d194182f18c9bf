"""Where `sync` puts an entry, in either style, and how it spells it."""

from itertools import product

import pytest

from kernel_trees import FRAMEWORK, OP_KERNEL, ops_path, source, table_path
from support import commit, edit, run, write
from syncing import TABLE, declarations, define, definitions, entries, hoisted, local, repository, sync, text_of

FORMAT = "BasedOnStyle: Google\nColumnLimit: 0\nFixNamespaceComments: false\n"
HEADED = "// Opset 13; Neg 13; Abs 13; ; // Opset 21; Sin 21"
# The definitions before, the table before, the definitions after, and the table after. None: as the definitions.
CASES = {
    "new operator": ("Abs 13", None, "Abs 13; Neg 13", None),
    "first kernel": ("", None, "Abs 13", None),
    "new type": ("Abs 13 int; Neg 13", None, "Abs 13 int; Neg 13; Abs 13 half", "Abs 13 int; Abs 13 half; Neg 13"),
    "type in its order": ("Abs 13 int; Abs 13 half", None, "Abs 13 int; Abs 13 long; Abs 13 half", None),
    "closed range": ("Abs 6; Neg 13", None, "Neg 13; Abs 13; Abs 6-12", "Abs 6-12; Abs 13; Neg 13"),
    "earlier opset": ("Neg 13; Abs 13", None, "Neg 13; Abs 13; Abs 6-12", "Neg 13; Abs 6-12; Abs 13"),
    "new opset after runs of types": (
        "Abs 6-12 int; Abs 13 int; Abs 6-12 half; Abs 13 half; Neg 13",
        None,
        "Abs 6-12 int; Abs 13-20 int; Abs 6-12 half; Abs 13 half; Abs 21 int; Neg 13",
        None,
    ),
    "deleted": ("Abs 13; Neg 13; Sin 7", None, "Abs 13; Sin 7", None),
    "new operator in a sorted table": (
        "A 1; B 1; D 1; E 1; F 1",
        None,
        "C 1; A 1; B 1; D 1; E 1; F 1",
        "A 1; B 1; D 1; E 1; F 1; C 1",
    ),
    "under its heading": (HEADED, None, HEADED + "; Cos 13", HEADED.replace("Abs 13", "Abs 13; Cos 13")),
    "new last heading": (
        HEADED,
        None,
        "Neg 13; Abs 13-21; Abs 22; Sin 21; Cos 22",
        "// Opset 13; Neg 13; Abs 13-21; ; // Opset 21; Sin 21; ; // Opset 22; Abs 22; Cos 22",
    ),
    "new heading between": (
        HEADED,
        None,
        HEADED + "; Cos 14",
        HEADED.replace("Abs 13", "Abs 13; ; // Opset 14; Cos 14"),
    ),
    "new block": ("Abs 13", None, "Abs 13; #ifdef A; Neg 13; Sin 7; #endif", None),
    "both branches": ("Abs 13", None, "Abs 13; #ifdef A; Neg 13; #else; Neg 13; #endif", "Abs 13; Neg 13"),
    "else branch": ("Abs 13", None, "Abs 13; #ifdef A; #else; Neg 13; #endif", "Abs 13; #ifndef A; Neg 13; #endif"),
    "joins a block": (
        "Abs 13 int; #if defined(A); Abs 13 half; #endif; Neg 13",
        None,
        "Abs 13 int; #ifdef A; Abs 13 half; Abs 13 fp8; #endif; Neg 13",
        "Abs 13 int; #if defined(A); Abs 13 half; Abs 13 fp8; #endif; Neg 13",
    ),
    "leaves a block": ("#ifdef A; Abs 13 half; #endif", None, "#ifdef A; Abs 13 half; #endif; Abs 13 int", None),
    "gains a guard": ("Abs 13; Neg 13; Sin 7", None, "Abs 13; #ifdef A; Neg 13; #endif; Sin 7", None),
    "several gain one": ("Abs 13; Neg 13; Sin 7", None, "#ifdef A; Abs 13; Neg 13; Sin 7; #endif", None),
    "loses a guard": ("Abs 13; #ifdef A; Neg 13; #endif; Sin 7", None, "Abs 13; Neg 13; Sin 7", None),
    "changes its guard": ("Abs 13; #ifdef A; Neg 13; #endif", None, "Abs 13; #if B > 2; Neg 13; #endif", None),
    "emptied block": ("Abs 13; #ifdef A; Neg 13; #endif", None, "Abs 13", None),
    "block changes hands": ("Abs 13; #ifdef A; Neg 13; #endif", None, "Abs 13; #ifdef A; Sin 7; #endif", None),
    "keeps its own guard": (
        "Abs 6; Neg 13",
        "#ifdef A; Abs 6; #endif; Neg 13",
        "Abs 6-12; Abs 13; Neg 13",
        "#ifdef A; Abs 6-12; Abs 13; #endif; Neg 13",
    ),
    "stays switched off": (
        "Neg 13; Abs 6",
        "Neg 13; #if 0; Abs 6; #endif",
        "Neg 13; Abs 6-12",
        "Neg 13; #if 0; Abs 6-12; #endif",
    ),
    "old omission": ("Abs 13; Neg 13", "Abs 13", "Abs 13; Neg 13; Sin 7", "Abs 13; Sin 7"),
    "old omission with a new end": ("Abs 13; Neg 6", "Abs 13", "Abs 13; Neg 6-12", "Abs 13"),
}


# Each case has a provider of its own for each style, so that one run serves them all.
PROVIDERS = {key: f"p{number:02}" for number, key in enumerate(product(CASES, [hoisted, local]))}


@pytest.fixture(scope="module")
def synced(tmp_path_factory):
    files, edited = {FRAMEWORK: OP_KERNEL}, {}
    for (case, style), provider in PROVIDERS.items():
        before, table, after, _ = CASES[case]
        files[table_path(provider)] = source(style(table or before, provider=provider))
        files[ops_path(provider)] = definitions(before, provider)
        edited[ops_path(provider)] = definitions(after, provider)
    folder = commit(write(tmp_path_factory.mktemp("tree"), files))
    sync(write(folder, edited))
    return folder


@pytest.mark.parametrize(("case", "style"), PROVIDERS)
def test_place(case, style, synced):
    *_, after, expected = CASES[case]
    provider = PROVIDERS[case, style]
    wanted = source(style(expected or after, provider=provider))
    if case == "first kernel":
        wanted = wanted.replace(";\n\nvoid", ";\nvoid").replace("{\nclass", "{\n\nclass")
    assert text_of(synced, table_path(provider)) == wanted


@pytest.mark.parametrize("style", [hoisted, local])
def test_line_endings_and_encoding_stay(style, tmp_path):
    def saved(text):
        return b"\xef\xbb\xbf// caf\xe9\r\n" + text.encode().replace(b"\n", b"\r\n").rstrip()

    repository(tmp_path, "Abs 6; Sin 7", "", {TABLE: saved(source(style("Abs 6; Sin 7")))})
    after = "Abs 6-12; #ifdef A; Abs 13; #endif"
    sync(define(tmp_path, after))
    assert text_of(tmp_path).encode("latin-1") == saved(source(style(after)))


@pytest.mark.parametrize(
    "after", ["Abs 13; Neg 13; Sin 7", "Abs 13", "Abs 13; Sin 7", "Abs 13; #ifdef A; Neg 13; #endif"]
)
def test_last_entry_without_a_comma(after, tmp_path):
    repository(tmp_path, "Abs 13; Neg 13", local("Abs 13; Neg 13").replace(">,\n  };", ">};"))
    sync(define(tmp_path, after))
    assert text_of(tmp_path) == source(local(after))


def test_commented_entry_comes_to_life(tmp_path):
    before = local("Abs 13; Neg 13; Sin 7")
    for line in (declarations("Neg 13"), entries("Neg 13", keyword="", indent="")):
        before = before.replace(line, "// " + line)
    sync(define(repository(tmp_path, "Abs 13; Sin 7", before), "Abs 13; Sin 7; Neg 13"))
    assert text_of(tmp_path) == source(local("Abs 13; Neg 13; Sin 7"))


def test_entry_that_was_just_commented_out_stays_so(tmp_path):
    define(repository(tmp_path, "Abs 13", hoisted("Abs 13")), "Abs 13; Neg 13")
    edit(tmp_path / TABLE, "};", f"    // {entries('Neg 13', indent='')}}};")
    result = sync(tmp_path)
    assert result["changes"] == []
    assert "just been commented out" in result["findings"][0]["cause"]


def test_leftover_declaration_goes_once_the_entry_declares(tmp_path):
    repository(tmp_path, "Abs 13; Neg 13", declarations("Neg 13") + hoisted("Abs 13"))
    sync(tmp_path, "--all")
    assert text_of(tmp_path) == source(hoisted("Abs 13; Neg 13"))


MACROS = """\
#define NAME(v, op) ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, v, op)
#define INFO(op, v) BuildKernelCreateInfo<class NAME(v, op)>
#define INFO_RANGE(v, w, op) \\
  BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, v, w, op)>
"""


def with_macros(*lines):
    return MACROS + hoisted("Abs 1").replace(entries("Abs 1"), "".join(f"    {line},\n" for line in lines))


def test_alias_and_wrapper_macros(tmp_path):
    repository(tmp_path, "Abs 6; Sin 7", with_macros("INFO(Abs, 6)", "BuildKernelCreateInfo<class NAME(7, Sin)>"))
    sync(define(tmp_path, "Abs 6-12; Abs 13; Abs 14 int; Sin 7; Sin 22"))
    direct = entries("Abs 14 int").strip(" ,\n")
    aliased = [f"BuildKernelCreateInfo<class NAME({opset}, Sin)>" for opset in (7, 22)]
    assert text_of(tmp_path) == source(with_macros("INFO_RANGE(6, 12, Abs)", "INFO(Abs, 13)", direct, *aliased))


def test_scraped_file_declares_what_a_macro_hides(tmp_path):
    settings = {"kregmod.toml": f'scraped-files = ["{TABLE}"]'}
    repository(tmp_path, "Abs 6", declarations("Abs 6") + with_macros("INFO(Abs, 6)"), settings)
    sync(define(tmp_path, "Abs 6-12; Abs 13"))
    expected = declarations("Abs 6-12; Abs 13") + with_macros("INFO_RANGE(6, 12, Abs)", "INFO(Abs, 13)")
    assert text_of(tmp_path) == source(expected)


LONG = "BatchNormalization 9-13 float"
OPENING = "    BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_CLASS_NAME("


@pytest.mark.parametrize(
    ("old", "new"),
    [(", 9, 13", f",\n{' ' * len(OPENING)}9, 13"), ("NAME(", "NAME(\n        "), ("NAME(", "NAME(")],
    ids=["aligned", "after the bracket", "not at all"],
)
def test_wrapping_follows_the_neighbours(old, new, tmp_path):
    write(tmp_path, {".clang-format": FORMAT})
    repository(tmp_path, LONG, hoisted(LONG).replace(old, new))
    sync(define(tmp_path, f"{LONG}; #ifdef A; {LONG.replace('float', 'double')}; #endif"))
    written = (tmp_path / TABLE).read_text().partition("#ifdef A\n")[2].partition("#endif")[0].splitlines()
    assert (max(map(len, written)) <= 120) == (old != new)
    assert (written[0] == OPENING) == new.startswith("NAME(\n")
    run("clang-format", "--dry-run", "--Werror", TABLE, cwd=tmp_path)


def test_headings_above_directives_are_formatted(tmp_path):
    write(tmp_path, {".clang-format": FORMAT})
    repository(tmp_path, HEADED, local(HEADED))
    sync(define(tmp_path, HEADED + "; #ifdef A; Cos 22; #endif"))
    assert text_of(tmp_path).count("// Opset 22\n#ifdef A\n") == 2
    run("clang-format", "--dry-run", "--Werror", TABLE, cwd=tmp_path)


@pytest.mark.parametrize("after", ["A 1-9; LongName 1; C 1", "A 1; C 1", "A 1; A 2; LongName 1; C 1"])
def test_comments_at_the_ends_of_lines_stay(after, tmp_path):
    commented = local("A 1; LongName 1; C 1").replace(")>,", ")>,  // entry").replace("1, A);", "1, A);  // class")
    sync(define(repository(tmp_path, "A 1; LongName 1; C 1", commented), after))
    assert (text_of(tmp_path).count("// entry"), text_of(tmp_path).count("// class")) == (3, 1)


def test_a_new_row_between_two_on_one_line_leaves_no_trailing_blank(tmp_path):
    repository(tmp_path, "A 1; C 1", hoisted("A 1; C 1").replace("A)>,\n    ", "A)>, "))
    sync(define(tmp_path, "A 1; A 2; C 1"))
    assert text_of(tmp_path) == source(hoisted("A 1; A 2; C 1"))


def test_a_comment_before_a_row_that_goes_keeps_no_blank(tmp_path):
    repository(
        tmp_path, "A 1; C 1", hoisted("A 1; C 1").replace(entries("C 1"), "    /* slow */ " + entries("C 1").lstrip())
    )
    sync(define(tmp_path, "A 1"))
    assert "    /* slow */\n" in text_of(tmp_path)


def test_two_rows_on_one_line_are_no_model_for_a_long_one(tmp_path):
    repository(tmp_path, "A 1; C 1", hoisted("A 1; C 1").replace("A)>,\n    ", "A)>, "))
    sync(define(tmp_path, f"A 1; C 1; {LONG}"))
    assert max(len(line) for line in (tmp_path / TABLE).read_text().splitlines() if "Batch" in line) <= 120
