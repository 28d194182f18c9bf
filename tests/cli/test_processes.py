"""Each command, once, as a process of its own. The other tests run commands in-process."""

import click

from kregmod.cli import main
from support import CPU, PROJECT, kregmod_process


def test_every_command_runs(repository, tmp_path):
    versions = [tmp_path / name for name in ("base", "ours", "theirs")]
    for file in versions:
        file.write_bytes((repository / CPU).read_bytes())
    runs = [
        (["diff"], 0, "diff --git"),
        (["check"], 1, "would change"),
        (["lintrunner", CPU], 0, "pending-change"),
        (["audit"], 1, "audited"),
        (["list"], 0, "Abs"),
        (["coverage"], 0, "OPERATOR"),
        (["sync"], 0, "Nothing to do"),
        (["docs", PROJECT / "examples/operators", "--check"], 0, "No changes"),
        (["bump", "--provider", "cpu", "--opset", "7"], 0, "No operator moves"),
        (["explain", "hoist-tables"], 0, "Before:"),
        (["git-setup"], 0, "Installed"),
        (["merge-driver", *versions, CPU], 0, ""),
        (["resolve"], 0, "No file is conflicted"),
        (["apply"], 0, "tables moved"),
        (["changes", "HEAD"], 0, "Nothing changed"),
        (["verify", CPU], 0, "Proved"),
        (["undo"], 0, "made local"),
    ]
    for words, status, said in runs:
        assert said in kregmod_process(repository, *words, status=status).stdout, words
    assert {words[0] for words, _, _ in runs} == set(main.list_commands(click.Context(main)))
