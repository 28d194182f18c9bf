"""A sample of the mutation benchmark."""

import shutil
from itertools import islice

from mutants.trial import trials
from support import need


def test_no_false_proof_and_no_false_difference(tmp_path):
    need(shutil.which("git"), "git")
    sample = list(islice(trials(0, tmp_path, per_subject=9), 40))
    assert sum(trial.is_wrong for trial in sample) > 20
    assert [trial.status for trial in sample if trial.kind == "none"] == ["proved"] * 4
    assert [trial for trial in sample if trial.mistake in ("false proof", "false differs")] == []
