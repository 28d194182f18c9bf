"""Commands name the next step."""

from support import CPU, commit, edit, git, kregmod


def test_after_apply_outside_git(example):
    assert "Next: build the tree" in kregmod(example, "apply").stderr
    assert kregmod(example, "apply").stderr == ""


def test_after_apply_in_a_clone(repository):
    advice = kregmod(repository, "apply", CPU).stderr
    assert ("kregmod verify" in advice, "kregmod git-setup" in advice) == (True, True)
    kregmod(repository, "git-setup")
    advice = kregmod(repository, "apply").stderr
    assert ("kregmod verify" in advice, "kregmod git-setup" in advice) == (True, False)


def test_check_in_a_conflict_without_the_driver(repository):
    git(repository, "checkout", "-q", "-b", "topic")
    edit(repository / CPU, "13, Abs)>", "14, Abs)>")
    git(commit(repository), "checkout", "-q", "main")
    kregmod(repository, "apply")
    git(commit(repository), "merge", "topic", status=1)
    assert "kregmod git-setup" in kregmod(repository, "check", status=1).stdout
    kregmod(repository, "git-setup")
    printed = kregmod(repository, "check", status=1).stdout
    assert ("conflict-markers" in printed, "git-setup" in printed) == (True, False)
