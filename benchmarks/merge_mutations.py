"""Takes random upstream changes into a plain fork and a migrated one with git, then builds and runs both results.

A pair is *harder* if only the migrated fork is left with a conflict, *larger* if both are and its conflict has more
lines, and *wrong* if its clean result does not do what a model of the provider says. Exits with 1 for harder or wrong.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import kregmod
from kregmod.merge.setup import install
from kregmod.workspace.tree import open_tree
from merge_model import FEATURE, TYPES, Change, Function, changed, interfere, output, random_change, source_text
from merge_upstreams import HEADER, RESTRUCTURINGS, SOURCE, Files

_KERNEL_HEADER = """\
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
%s
#include <cstdio>
namespace onnxruntime {
template <typename T>
const char* BuildKernelCreateInfo() { return __PRETTY_FUNCTION__; }
const std::string* DataTypeUtils::ToType(const char* name) {
  static std::string known[32];
  char spelled[64];
  std::snprintf(spelled, sizeof spelled, "tensor(%%s)", name);
  std::string* type = known;
  while (!type->empty() && type->compare(spelled)) ++type;
  return &type->assign(spelled);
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
_HEADERS = (
    "// Policies go into the source.\n",
    "#pragma once\n\nnamespace onnxruntime {\n\nvoid Done();\n\n}  // namespace onnxruntime\n",
)
_KINDS = (*RESTRUCTURINGS, *["entries"] * 3, *["backport"] * 3)
# The branch to check out, and the command.
_COMMANDS = (
    ("fork", "merge upstream"),
    ("fork", "rebase upstream"),
    ("fork", "cherry-pick upstream"),
    ("upstream", "merge fork"),
    ("upstream", "rebase fork"),
)
_GIT = {
    "GIT_EDITOR": "true",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "test"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.invalid"),
}


class Case(NamedTuple):
    seed: int
    kind: str
    header: str
    own: list[Change]
    incoming: list[Change]  # upstream's; in a backport, those of the commit on the migrated branch
    command: tuple[str, str]


def make_case(seed: int) -> Case:
    chance = Random(seed)
    kind = _KINDS[seed % len(_KINDS)]
    own_count = chance.choice((0, 1, 1, 2))
    total = own_count + chance.choice((0, 0, 1) if kind in RESTRUCTURINGS else (1, 1, 2))
    changes: list[Change] = []
    while len(changes) < total:
        change = random_change(chance, f"New{len(changes)}", TYPES[4 + len(changes)])
        if not any(interfere(change, other) for other in changes):
            changes.append(change)
    header = _HEADERS[kind == "longer header" or chance.random() < 0.6]
    command = _COMMANDS[2] if kind == "backport" else chance.choice(_COMMANDS)
    return Case(seed, kind, header, changes[:own_count], changes[own_count:], command)


class Fork:
    """A repository with the branches `fork` and `upstream`."""

    def __init__(self, top: Path, case: Case, *, migrated: bool) -> None:
        self.top = top
        self._case = case
        self._migrated = migrated
        self.needed_resolve = False
        top.mkdir(parents=True)
        self._git("init -q -b fork")
        self._commit(self._files([]))
        self._git("checkout -q -b upstream")
        incoming = self._files(case.incoming)
        is_backport = migrated and case.kind == "backport"
        if is_backport:
            self._migrate()
        elif case.kind in RESTRUCTURINGS:
            RESTRUCTURINGS[case.kind](incoming, Random(case.seed))
        self._commit(incoming, migrated=is_backport)
        self._git("checkout -q fork")
        self._commit(self._files(case.own))
        if migrated and not is_backport:
            self._migrate()

    def _files(self, changes: list[Change]) -> Files:
        return {"kernel.h": _KERNEL_HEADER, HEADER: self._case.header, SOURCE: source_text(changed(changes)).decode()}

    def _run(self, *command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.top, env=os.environ | _GIT, capture_output=True, text=True, check=check)

    def _git(self, words: str, *, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self._run("git", *words.split(), check=check)

    def _commit(self, files: Files, *, migrated: bool = False) -> None:
        for path in self.top.glob("*.[ch]*") if files else ():
            path.unlink()
        for name, text in files.items():
            (self.top / name).parent.mkdir(exist_ok=True)
            (self.top / name).write_text(text)
        if migrated:
            kregmod.apply(kregmod.plan(self.top))
        self._git("add -A")
        self._git("commit -q --allow-empty -m work")

    def _migrate(self) -> None:
        self._commit({}, migrated=True)
        install(open_tree([self.top]))

    def conflicted_lines(self) -> int | None:
        """Runs the command, and `kregmod resolve` if the migrated fork stops. None if that ends clean."""
        branch, command = self._case.command
        self._git(f"checkout -q {branch}")
        self._git(command, check=False)
        while paths := self._unmerged():
            if self._migrated:
                self.needed_resolve = True
                self._run(sys.executable, "-m", "kregmod", "resolve", check=False)
                paths = self._unmerged()
            if paths:
                texts = "".join((self.top / path).read_text() for path in paths if (self.top / path).exists())
                return sum(part.count("\n") for part in re.findall(r"(?ms)^<<<<<<<.*?^>>>>>>>", texts))
            self._git(f"{command.split()[0]} --continue", check=False)
        return None

    def _unmerged(self) -> list[str]:
        return self._git("diff --name-only --diff-filter=U").stdout.split()

    def faults(self) -> Iterator[str]:
        functions = changed(self._case.own + self._case.incoming)
        sources = sorted(self.top.rglob("*.cc"))
        text = "".join(path.read_text() for path in sources)
        if self._case.kind == "backport" and "<class " in text:
            yield "has inlined entries, which the old branch's scripts cannot read"
        if self._case.kind == "backport" and any("constexpr" in path.read_text() for path in self.top.glob("*.[ch]*")):
            yield "has a migrated table or a type policy"
        if len(re.findall(r"(?m)^void \w+\(", text)) != len(functions):
            yield "has other functions"
        yield from faults_of_comments(text, functions)
        for feature in (False, True) if FEATURE in text + source_text(functions).decode() else (False,):
            yield from self._faults_of_program(sources, functions, feature=feature)

    def _faults_of_program(self, sources: list[Path], functions: list[Function], *, feature: bool) -> Iterator[str]:
        calls = []
        expected: list[str] = []
        for function in functions:
            if feature or not function.guarded:
                arguments = [f'DataTypeUtils::ToType("{name}")' for name in TYPES] if function.is_chain else [""]
                calls += [f"  {function.name}({argument});" for argument in arguments]
                expected += output(function, feature=feature)
        main, program = self.top.with_suffix(".cc"), str(self.top.with_suffix(".exe"))
        main.write_text(_MAIN % ("\n".join(f'#include "{path}"' for path in sources), "\n".join(calls)))
        flag = f"-D{FEATURE}" if feature else f"-U{FEATURE}"
        build = self._run("g++", "-std=c++17", "-pipe", "-iquote.", flag, str(main), "-o", program, check=False)
        if build.returncode:
            yield f"does not build: {build.stderr[:400]}"
        elif re.sub(r".*T = (.*)\]", r"\1", self._run(program).stdout).splitlines() != expected:
            yield f"prints something else with {flag}"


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


def outcome_of(case: Case, folder: Path) -> tuple[str, str]:
    """With the details of a bad one. The fork that never ran kregmod is needed only to judge a stop or a fault."""
    migrated = Fork(folder / "migrated", case, migrated=True)
    lines = migrated.conflicted_lines()
    fault = next(migrated.faults(), None) if lines is None else None
    if lines is None and not fault:
        return "clean after resolve" if migrated.needed_resolve else "clean", ""
    plain = Fork(folder / "plain", case, migrated=False)
    plain_lines = plain.conflicted_lines()
    if plain_lines is None and next(plain.faults(), None):
        return "wrong without kregmod", ""
    if fault:
        return "WRONG", fault
    if plain_lines is None:
        return "HARDER", f"{lines} lines"
    return ("larger", f"{lines} lines, not {plain_lines}") if lines > plain_lines else ("conflict in both", "")


def outcomes_of(seeds: Iterable[int], keep: Path | None = None) -> Counter[tuple[str, str]]:
    """Counts by kind and outcome, and prints each bad pair."""
    outcomes: Counter[tuple[str, str]] = Counter()
    for seed in seeds:
        case = make_case(seed)
        with TemporaryDirectory() as name:
            outcome, details = outcome_of(case, Path(name).resolve())
            if details:
                print(f"seed {seed}, {case.kind}: {outcome}: {details}\n  {case.command} {case.own} {case.incoming}")
            if details and keep:
                shutil.copytree(name, keep / str(seed), dirs_exist_ok=True)
        outcomes[case.kind, outcome] += 1
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="instead of --first and --count")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=340)
    parser.add_argument("--keep", type=Path, help="a folder for the repositories of the bad pairs")
    options = parser.parse_args()
    outcomes = outcomes_of(options.seeds or range(options.first, options.first + options.count), options.keep)
    for (kind, outcome), number in sorted(outcomes.items()):
        print(f"{number:6} {kind}: {outcome}")
    return int(any(outcome in ("WRONG", "HARDER") for _, outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
