"""Slips that only other files of a translation unit show. A real compiler accepts each base, and rejects each slip."""

import pytest
from test_verify_by_hand import BARE, CALL, POLICIES, POLICY, TABLES, changed, verdict

from mutants.subjects import TYPES_H
from support import CPP, declaration, entry, name, provider, run, write

OWN_POLICY = POLICY.removeprefix("#pragma once").replace("#include <string>\n", "")
UNITY = '#include "provider.cc"\n'
CLASH = "namespace onnxruntime { int kKernels; }\n"
GSL = "#pragma once\n#include <span>\nnamespace gsl { using std::span; }\n"


def tables(**files):
    added = {path.replace("_", "."): text for path, text in files.items()}
    return TABLES[0] | added, TABLES[1] | added


def policies(*edits, above="", **files):
    added = {"types.h": TYPES_H, "above.h": above, "unit.cc": '#include "slow.cc"\n'}
    added |= {path.replace("_", "."): text for path, text in files.items()}
    start = '#include "types.h"\n#include "above.h"\n#include "slow.h"\n'
    before = changed(POLICIES[0], '#include "slow.h"\n', start)
    after = changed(POLICIES[1], '#include "slow.h"\n', "#include <string>\n" + start)
    for old, new in edits:
        after = changed(after, old, new)
    return before | added, after | added


def own_policy(above):
    before, after = policies(above=above)
    text = after["slow.cc"].replace('#include "slow.h"\n', '#include "slow.h"\n' + OWN_POLICY)
    assert CALL.partition("\n")[2] in text
    return before, after | {"slow.cc": text, "slow.h": before["slow.h"]}


def moved_below(header):
    before = changed(TABLES[1], '"checks.h"\n', '"checks.h"\n#include "above.h"\n') | {"above.h": header}
    return before, changed(before, '"checks.h"\n#include "above.h"', '"above.h"\n#include "checks.h"')


def without_a_declaration():
    user = f"{UNITY}namespace onnxruntime {{ void More() {{ Add(BuildKernelCreateInfo<{name('Neg')}>()); }} }}\n"
    before = {"provider.cc": provider("Abs", declarations=declaration("Abs") + declaration("Neg")), "unit.cc": user}
    return before, changed(before, declaration("Neg"), "")


def with_gsl(sides, header, spelling="gsl/gsl"):
    before, after = sides
    return before, after | {header: f"#include <{spelling}>\n" + after[header]}


def builds(folder, files):
    write(folder, {"kernel.h": (CPP / "kernel.h").read_bytes()} | files)
    unit = "unit.cc" if "unit.cc" in files else "provider.cc"
    standard = "-std=c++17" if "slow.cc" in files and "gsl/gsl" not in files else "-std=c++20"
    return run("c++", standard, "-fsyntax-only", "-I.", unit, cwd=folder, status=None).returncode == 0


SLIPS = {
    "table and includer": (tables(unit_cc=UNITY + CLASH), "`kKernels`, and unit.cc"),
    "table and includer's header": (tables(unit_cc=UNITY + '#include "b.h"\n', b_h=CLASH), "`kKernels`, and b.h"),
    "table and a sibling, two levels up": (
        tables(unit_cc='#include "a.cc"\n#include "b.cc"\n', a_cc=UNITY, b_cc=CLASH),
        "`kKernels`, and b.cc",
    ),
    "table and includer's macro": (tables(unit_cc="#define kKernels 1\n" + UNITY), "`kKernels`, and unit.cc"),
    "declaration that the includer needs": (without_a_declaration(), "unit.cc is compiled with it"),
    "helper and a sibling header": (
        policies(unit_cc='#include "slow.h"\n#include "b.h"\n', b_h="namespace onnxruntime::internal { int kSlow; }\n"),
        "`kSlow`, and b.h",
    ),
    "macro above a header": (policies(above="#define name 1\n"), "slow.h, line 7: `name` is a macro of above.h"),
    "macro above a policy in the file": (own_policy("#define name 1\n"), "`name` is a macro of above.h"),
    "macro of another includer": (policies(unit_cc='#define name 1\n#include "slow.h"\n'), "macro of unit.cc"),
    "macro for the namespace": (policies(above="#define internal 1\n"), "`internal` is a macro of above.h"),
    "macro in a validator": (tables(unit_cc='#include "b.h"\n' + UNITY, b_h="#define table 1\n"), "macro of b.h"),
    "include that moves below a macro": (moved_below("#define table 1\n"), "`table` is a macro of above.h"),
    "macro of the system": (policies(*[("kSlow", "BUFSIZ")] * 2, above="#include <cstdio>\n"), "`BUFSIZ` may be"),
    "nested std": (policies(above="namespace onnxruntime::std {}\n"), "`namespace std` of above.h"),
    "gsl in the file": (
        with_gsl(tables(), "provider.cc", "gsl/gsl"),
        "no part of a migration: `#include <gsl/gsl>` (line 1)",
    ),
    "gsl in a validator's header": (with_gsl(tables(), "checks.h"), "checks.h: this is no part"),
    "gsl in a policy's header": (
        with_gsl(policies(), "slow.h", "gsl/span"),
        "<gsl/span>` (line 1), where the base has",
    ),
    "header that the tree's gsl lacks": (
        with_gsl([side | {"gsl/gsl": GSL} for side in policies(above="#include <gsl/gsl>\n")], "slow.cc", "gsl/span"),
        "<gsl/span>` (line 1), where the base has",
    ),
    "gsl without its include": (
        (TABLES[0], changed(TABLES[1], "entry : table", "entry : gsl::span<const BuildKernelCreateInfoFn>(table)")),
        "<span> is needed",
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_slip_is_not_proved(tmp_path, slip):
    (before, after), expected = SLIPS[slip]
    assert builds(tmp_path / "before", before)
    assert "gsl" in slip or not builds(tmp_path / "after", after)  # a machine may have that library
    status, reasons = verdict(tmp_path / "tree", before, after, "c++" if "without its include" in slip else BARE)
    assert status == "unknown"
    assert expected in reasons


def beside_a_list():
    listed = f"void More() {{ for (auto info : {{BuildKernelCreateInfo<{name('Abs')}>()}}) Add(info); }}\n"
    before = {"provider.cc": "#include <initializer_list>\n" + provider("Abs", more=listed)}
    return before, changed(before, "static const ", "static constexpr ")


def test_an_entry_in_a_container_is_not_compared(tmp_path):
    assert verdict(tmp_path, *beside_a_list())[0] == "unknown"


HARMLESS = {
    "includer without the name": tables(unit_cc=UNITY + "int other;\n"),
    "name in another unit": tables(other_cc=CLASH),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_harmless_neighbour(tmp_path, change):
    before, after = HARMLESS[change]
    assert builds(tmp_path / "after", after)
    assert verdict(tmp_path / "tree", before, after) == ("proved", "")


FUNCTIONS = """\
KernelCreateInfo One();
KernelCreateInfo One() { return {"1"}; }
KernelCreateInfo Two() { return {"2"}; }
"""
LOOP = "for (auto& entry : table) Add(entry());"


def with_functions(above, local, hoisted):
    def version(outside, inside):
        body = f"{declaration('Abs')}{above}{outside}void Run() {{\n{inside}{LOOP}\n}}\n"
        return {"provider.cc": f'#include "kernel.h"\nnamespace onnxruntime {{\n{body}}}\n'}

    def table(written):
        return f"static const BuildKernelCreateInfoFn table[] = {{\n{entry('Abs')}{written}}};\n"

    prefix, _, local = local.rpartition(";")
    prefix += ";" if prefix else ""
    return version("", prefix + table(local)), version(table(hoisted), prefix)


@pytest.mark.parametrize("hoisted", ["One, Two", "Two, One"])
def test_plain_function_as_an_entry_is_not_compared(tmp_path, hoisted):
    status, reasons = verdict(tmp_path, *with_functions(FUNCTIONS, "One, Two", hoisted))
    assert status == "unknown"
    assert "`One` needs the real headers" in reasons


@pytest.mark.parametrize("slash", "/\\")
def test_changed_fragment_behind_either_slash(tmp_path, slash):
    source = provider("Abs", more=f'#include "parts{slash}limit.ipp"\n')
    before = {"provider.cc": source, "parts/limit.ipp": "int limit = 1;\n"}
    status, reasons = verdict(tmp_path, before, changed(before, "limit = 1", "limit = 2"))
    assert status == "unknown"
    assert "parts/limit.ipp" in reasons
