"""Merges random changes across the migration, and judges each clean merge by building and running it.

`forward` merges an old-style change into a migrated tree, and `backport` a migrated change into an old-style tree.
`upstream` merges a hand-made migration, with changes, into a migrated tree.
The receiving side often has changes of its own. What a merge should print, and which comments it should have where,
comes from a model of the provider and not from kregmod.
"""

from __future__ import annotations

import argparse
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import kregmod
from kregmod.merge.migrating import CannotCarry
from kregmod.merge.policies import carry_family
from kregmod.merge.text_merge import Labels, Versions
from kregmod.merge.three_way import merge_across_migration
from kregmod.workspace.tree import open_tree
from merge_model import FEATURE, TYPES, Change, Function, changed, interfere, output, random_change, source_text

Files = dict[str, bytes]

_KERNEL_HEADER = b"""\
#pragma once
#include <string>
#define ONNX_OPERATOR_KERNEL_CLASS_NAME(ep, domain, since, op) ep##_##op
namespace onnxruntime {
using BuildKernelCreateInfoFn = const char* (*)();
template <typename T>
const char* BuildKernelCreateInfo();
struct DataTypeUtils {
  static const std::string* ToType(const char* name);
};
void Add(const char* kernel);
void Say(const char* text);
void Done();
}
"""
# A kernel prints the class that it was instantiated for, so a local class shows.
_MAIN = """\
#include "provider.cc"
#include <cstdio>
namespace onnxruntime {
template <typename T>
const char* BuildKernelCreateInfo() { return __PRETTY_FUNCTION__; }
const std::string* DataTypeUtils::ToType(const char* name) {
  static std::string known[32];
  const std::string spelled = "tensor(" + std::string(name) + ")";
  std::string* type = known;
  while (!type->empty() && *type != spelled) ++type;
  return &(*type = spelled);
}
void Add(const char* kernel) { std::puts(kernel); }
void Say(const char* text) { std::puts(text); }
void Done() { Say("done"); }
}
int main() {
  using namespace onnxruntime;
%s
}
"""
_OWN_VALIDATOR = b"""\
#pragma once
#include "kernel.h"
namespace onnxruntime::own {
template <unsigned N>
constexpr bool IsKernelRegistrationTableValid(const BuildKernelCreateInfoFn (&rows)[N], BuildKernelCreateInfoFn first) {
  return rows[0] == first;
}
}
"""
_OWN_HEADERS = (b"// Policies go into the source.\n", b"#pragma once\n\nnamespace onnxruntime {\n\nvoid Done();\n\n}\n")
_FAMILY = ("provider.h", "provider.cc")


class Case(NamedTuple):
    direction: str
    header: bytes
    own: list[Change]  # of the side that receives
    incoming: list[Change]
    swapped: bool  # as in a rebase the other way round
    seed: int


def make_case(seed: int) -> Case:
    chance = random.Random(seed)
    own_count = chance.choice((0, 1, 2))
    total = own_count + chance.choice((1, 1, 2))
    changes: list[Change] = []
    while len(changes) < total:
        change = random_change(chance, f"New{len(changes)}", TYPES[4 + len(changes)])
        if not any(interfere(change, other) for other in changes):
            changes.append(change)
    direction = "upstream" if seed % 3 == 2 else ("forward", "backport")[seed % 2]
    return Case(
        direction, chance.choice(_OWN_HEADERS), changes[:own_count], changes[own_count:], chance.random() < 0.3, seed
    )


def by_hand(text: str, chance: random.Random) -> Files:
    """Some parts of the migration, in another spelling than kregmod's."""
    files = {}
    hoists, checks, switches = (chance.random() < 0.6 for _ in range(3))
    if checks:
        files["check.h"] = _OWN_VALIDATOR
        text = text.replace('#include "kernel.h"\n', '#include "kernel.h"\n#include "check.h"\n')
        check = "  static_assert(own::IsKernelRegistrationTableValid(function_table, BuildKernelCreateInfo<void>));\n"
        text = text.replace("static const ", "static constexpr ").replace("  };\n", "  };\n" + check)
    if hoists:
        opening = chance.choice(["<class ONNX", "<\n        class ONNX"])

        def hoisted(match: re.Match[str]) -> str:
            table = re.sub(r"(?m)^  ", "", match["table"])
            table = re.sub(r"(?m)^( *Build\w+)<ONNX", rf"\1{opening}", table)
            return f"{table}{match['head']}{match['rest']}".replace("function_table", f"rows_of_{match['name']}")

        text = re.sub(r"(?ms)(?P<head>^void (?P<name>\w+)\(\) \{\n)(?P<table>.*?\n\n)(?P<rest>.*?^\}\n)", hoisted, text)
        text = re.sub(r"(?m)(?<!\.\n)^class ONNX[^/\n]*;\n", "", text)  # those without a comment
    chain = re.search(r"(?s)void IsSlow\(.*?  if \(\n(.*?)      type == nullptr", text)
    if switches and chain and not re.search("#|//|/\\*", chain[1]):
        names = " || ".join(f'*type == "tensor({name})"' for name in re.findall(r'"(\w+)"', chain[1]))
        text = f"{text[: chain.start(1)]}      (type && ({names})) ||\n{text[chain.end(1) :]}"
    return files | {"provider.cc": text.encode()}


def write_tree(top: Path, files: Files) -> None:
    for file in top.iterdir():
        file.unlink()
    for name, data in files.items():
        (top / name).write_bytes(data)


def versions_of(top: Path, case: Case) -> tuple[Files, Files, Files]:
    """Base, ours and theirs."""

    def tree(changes: list[Change], *, migrated: bool) -> Files:
        files = {"kernel.h": _KERNEL_HEADER, "provider.h": case.header, "provider.cc": source_text(changed(changes))}
        if migrated:
            write_tree(top, files)
            files.update((change.path, change.after) for change in kregmod.plan(top).changes)
        return files

    backport = case.direction == "backport"
    base = tree([], migrated=backport)
    ours, theirs = tree(case.own, migrated=not backport), tree(case.incoming, migrated=backport)
    if case.direction == "upstream":
        theirs |= by_hand(theirs["provider.cc"].decode(), random.Random(case.seed))
    return (base, theirs, ours) if case.swapped else (base, ours, theirs)


def merge_trees(top: Path, base: Files, ours: Files, theirs: Files) -> Files | None:
    """None for a conflict. As git does, it merges only the files that both sides changed."""
    write_tree(top, ours)
    result = {}
    for name in sorted({*ours, *theirs}):
        old, one, other = base.get(name), ours.get(name), theirs.get(name)
        data = other if one == old else one
        if old != one != other != old:
            merged = merge_across_migration(top, name, Versions(old or b"", one or b"", other or b""), Labels(), 7)
            if merged.conflicts:
                if b"<<<<<<< " not in merged.data:
                    raise AssertionError(f"a conflict without markers in {name}")
                return None
            data = merged.data
        if data is not None:
            result[name] = data
    return result


def resolve_backport(top: Path, case: Case, base: Files, ours: Files, theirs: Files) -> Files | None:
    """As `resolve` does, it merges a header that holds policies together with its source."""
    if case.direction != "backport" or base["provider.h"] == case.header:
        return None
    base_files, our_files, their_files = ({name: files[name] for name in _FAMILY} for files in (base, ours, theirs))
    try:
        merged = carry_family(top, open_tree([top]), (base_files, our_files, their_files), old_is_ours=not case.swapped)
    except CannotCarry:
        return None
    return {"kernel.h": _KERNEL_HEADER} | {name: data for name, data in merged.items() if data is not None}


def faults_of_comments(text: str, functions: list[Function]) -> Iterator[str]:
    rows = [(function, row) for function in functions for row in function.rows if row.comment]
    found = set(re.findall(r"(?:New r|R)emark [\w ]+\.", text))
    if found != {row.comment for _, row in rows}:
        yield f"comments lost or left over: {found ^ {row.comment for _, row in rows}}"
    for function, row in rows:
        # The comments of a chain move above it, but a kernel's is on its line, or above that.
        comment = re.escape(row.comment)
        placed = rf"{row.name}\).*{comment}|{comment}(?: \*/)?(?:\n(?:#.*\n)*)?(?:.*<\n)?.*\b{row.name}\)"
        if not function.is_chain and len(re.findall(placed, text)) != text.count(row.comment):
            yield f"'{row.comment}' is at another kernel"


def faults_of_program(top: Path, functions: list[Function], *, feature: bool) -> Iterator[str]:
    calls = []
    expected: list[str] = []
    for function in functions:
        if feature or not function.guarded:
            arguments = [f'DataTypeUtils::ToType("{name}")' for name in TYPES] if function.is_chain else [""]
            calls += [f"  {function.name}({argument});" for argument in arguments]
            expected += output(function, feature=feature)
    (top / "main.cc").write_text(_MAIN % "\n".join(calls))
    command = ["g++", "-std=c++17", "main.cc", "-o", "program", f"-D{FEATURE}" if feature else f"-U{FEATURE}"]
    build = subprocess.run(command, cwd=top, capture_output=True, text=True, check=False)
    if build.returncode:
        yield f"does not build: {build.stderr[:300]}"
        return
    printed = subprocess.run([top / "program"], capture_output=True, text=True, check=True).stdout
    if re.sub(r".*T = (.*)\]", r"\1", printed).splitlines() != expected:
        yield f"prints something else, {'with' if feature else 'without'} {FEATURE}"


def faults_of(top: Path, case: Case, files: Files) -> Iterator[str]:
    functions = changed(case.own + case.incoming)
    text = files["provider.cc"].decode()
    if case.direction == "backport" and "<class " in text:
        yield "has inlined entries, which the old branch's scripts cannot read"
    if case.direction == "backport" and any(b"constexpr" in data for data in files.values()):
        yield "has a migrated table or a type policy"
    if len(re.findall(r"(?m)^void \w+\(", text)) != len(functions):
        yield "has other functions"
    yield from faults_of_comments(text, functions)
    write_tree(top, files)
    for feature in (False, True):
        yield from faults_of_program(top, functions, feature=feature)


def outcomes_of(seeds: Iterable[int]) -> Counter[tuple[str, str]]:
    """Counts by direction and outcome, and prints each wrong merge."""
    outcomes: Counter[tuple[str, str]] = Counter()
    with TemporaryDirectory() as name:
        top = Path(name).resolve()
        for seed in seeds:
            case = make_case(seed)
            versions = versions_of(top, case)
            files = merge_trees(top, *versions)
            outcome = "clean"
            if files is None:
                files = resolve_backport(top, case, *versions)
                outcome = "conflict" if files is None else "clean after resolve"
            fault = next(faults_of(top, case, files), None) if files else None
            if fault:
                outcome = "WRONG"
                print(f"seed {seed}: {fault}\n  {case}", flush=True)
            outcomes[case.direction, outcome] += 1
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    outcomes = outcomes_of(range(options.first, options.first + options.count))
    for (direction, outcome), number in sorted(outcomes.items()):
        print(f"{number:6} {direction}: {outcome}")
    return int(any(outcome == "WRONG" for _, outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
