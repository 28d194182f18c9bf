"""Type policies whose names no type can equal."""

import pytest

import kregmod as api
from auditing import audited
from kernel_trees import write_kernels
from support import commit, write

LIST = 'constexpr std::array<std::string_view, 2> kSlow{\n    "float16",  // half\n    "tensor(bfloat16)"};\n'
PREDICATE = "bool IsSlow(std::string_view type) {\n  for (auto name : kSlow) if (name == type) return true;\n}\n"


def policies(folder):
    return [line for line in audited(folder) if "policy-never-matches" in line]


@pytest.mark.parametrize(
    ("files", "warns"),
    [
        ({"a.cc": LIST + PREDICATE + "void F() { IsSlow(*input->Type()); }"}, True),
        ({"a.h": LIST + PREDICATE, "b.cc": "void F() { const auto* type = input->Type(); IsSlow(*type); }"}, True),
        ({"a.cc": LIST + "void F() { std::find(kSlow.begin(), kSlow.end(), *arg.Type()); }"}, True),
        ({"a.cc": 'void F() { static const char* kSlow[] = {"float16"}; Has(kSlow, *arg->Type()); }'}, True),
        ({"a.cc": 'void F() { if (*input->Type() == "float16") Skip(); }'}, True),
        ({"a.cc": 'bool Is(std::string_view t) { return t == "float16"; } void F() { Is(*a->Type()); }'}, True),
        ({"a.cc": LIST + PREDICATE + "void F() { IsSlow(option); Use(input->Type()); }"}, False),
        ({"a.cc": 'void F() { if (*a->Type() == "float16" || *a->Type() == "tensor(float16)") Skip(); }'}, False),
        ({"a.cc": 'void F() { if (input->Type() == DataTypeUtils::ToType("float16")) Skip(); }'}, False),
    ],
)
def test_written_by_hand(files, warns, tmp_path):
    found = policies(write(write_kernels(tmp_path, cpu=["Abs 13"]), files))
    assert [line.rpartition(": ")[2] for line in found] == (['"float16" is "tensor(float16)"'] if warns else [])


@pytest.mark.parametrize(("names", "findings"), [("canonical", 0), ("literal", 1)])
def test_written_by_the_codemod(names, findings, example):
    write(example, {"kregmod.toml": f'type-names = "{names}"'})
    assert policies(example) == []
    api.apply(api.plan(example))
    assert len(policies(example)) == findings
    assert audited(commit(example), base="HEAD") == []
