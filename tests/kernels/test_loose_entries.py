"""Entries outside tables get a finding if a container holds them. Each program here builds and registers Abs."""

import re

import pytest

import kregmod
from support import codes, declaration, name, small_tree, write

ABS = f"BuildKernelCreateInfo<{name('Abs')}>"
BOXES = """\
#include <initializer_list>
#include <memory>
#include <vector>
#include "kernel.h"
namespace onnxruntime {
struct Box {
  explicit Box(BuildKernelCreateInfoFn make) { Add(make()); }
  explicit Box(KernelCreateInfo info) { Add(info); }
};
template <BuildKernelCreateInfoFn... all> struct List { static int Fill() { return (Add(all()), ...), 0; } };
template <int first, BuildKernelCreateInfoFn make, int last> int Between() { return Add(make()), first + last; }
inline void Use(BuildKernelCreateInfoFn make) { Add(make()); }
inline void AddBoth(KernelCreateInfo first, KernelCreateInfo) { Add(first); }
inline void Ignore(int) {}
}
"""
MACROS = f"#define ENTRY {ABS}\n#define INFO(op) BuildKernelCreateInfo<{name('op')}>()\n"
HELD = [
    f"List<{ABS}>::Fill();",
    f"Ignore(List<&onnxruntime::{ABS}>::Fill());",
    f"Ignore(Between<1, {ABS}, 2>());",
    "using All = List<ENTRY>; All::Fill();",
    f"const KernelCreateInfo all[] = {{{ABS}()}}; Add(all[0]);",
    f"for (auto info : {{{ABS}(), {ABS}()}}) Add(info);",
    f"std::vector<KernelCreateInfo> all; all.push_back({ABS}()); Add(all[0]);",
    f"AddBoth({ABS}(), {ABS}());",
    "const KernelCreateInfo all[] = {ENTRY()}; Add(all[0]);",
    "const KernelCreateInfo all[] = {INFO(Abs)}; Add(all[0]);",
    f"static Box box({ABS});",
    f"Box box({ABS}());",
    "Box box(ENTRY);",
    f"delete new Box({ABS});",
    f"std::make_unique<Box>({ABS});",
    f"[[maybe_unused]] auto box = Box({ABS});",
    f"Use(std::vector(1, &{ABS})[0]);",
    f"struct Own {{ int n; Box box; Own() : n(1), box({ABS}) {{}} }} own;",
]
ORDINARY = [
    f"Add({ABS}());",
    f"return Use({ABS});",
    f"if (false) {{}} else Use(&{ABS});",
    "Add(INFO(Abs));",
    "Add(ENTRY());",
    f"KernelCreateInfo info({ABS}()); Add(info);",
    f"const auto info{{{ABS}()}}; Add(info);",
    f"auto make(&{ABS}); Add(make());",
    f"Add(KernelCreateInfo({ABS}()));",
    f"struct {{ void Take(KernelCreateInfo info) {{ Add(info); }} }} all, *to = &all; to->Take({ABS}());",
    f"Add([] {{ return {ABS}(); }}());",
]


def findings(folder, body, execute):
    text = f'#include "boxes.h"\n{MACROS}namespace onnxruntime {{\n{declaration("Abs")}void Run() {{ {body} }}\n}}\n'
    write(small_tree(folder, text), {"boxes.h": BOXES})
    assert "Abs" in execute("c++", folder / "provider.cc")
    plan = kregmod.plan(folder / "provider.cc")
    assert plan.changes == ()
    return codes(plan.findings)


# Nothing shows that these functions keep no list.
DOUBTFUL = [body for body in ORDINARY if re.search(r"\b(?:Use|Take|Wrap\w*)\(", body)]


@pytest.mark.parametrize("body", HELD + DOUBTFUL)
def test_entry_in_a_container(tmp_path, body, execute):
    assert findings(tmp_path, body, execute) == ["unsupported-table"]


@pytest.mark.parametrize("body", [body for body in ORDINARY if body not in DOUBTFUL])
def test_entry_in_ordinary_code(tmp_path, body, execute):
    assert findings(tmp_path, body, execute) == []
