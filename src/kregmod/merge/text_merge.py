"""git's own three-way merge of texts."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kregmod.cpp.text import show
from kregmod.messages import KregmodError
from kregmod.workspace.git import run_git

_USAGE_ERROR = 129
REASON_MARK = " -- kregmod: "  # parts a conflict marker's label from the reason for the conflict


Versions = Sequence[bytes]  # base, ours and theirs


class Labels(NamedTuple):
    base: str = "base"
    ours: str = "HEAD"
    theirs: str = "theirs"


class Merged(NamedTuple):
    data: bytes
    conflicts: int
    aligned: bool = False  # False if this is git's plain merge
    notice: str = ""


class TextMerger(NamedTuple):
    """How the conflicts of one file are marked."""

    top: Path
    labels: Labels = Labels()
    marker_size: int = 7  # git's default

    def merge(self, versions: Versions, *options: str, algorithm: str = "histogram") -> Merged:
        """Runs in the work tree, so that git reads its `merge.conflictStyle`."""
        arguments = [*options, "-p", f"--marker-size={self.marker_size}"]
        with TemporaryDirectory(prefix="kregmod-") as folder:
            for side in (1, 0, 2):  # git takes ours first
                file = Path(folder, str(side))
                file.write_bytes(versions[side])
                arguments += ["-L", self.labels[side], str(file)]
            # `git merge` compares with the histogram algorithm; `git merge-file` can from version 2.44.
            result = run_git(self.top, "merge-file", f"--diff-algorithm={algorithm}", *arguments)
            if result.returncode == _USAGE_ERROR:
                result = run_git(self.top, "merge-file", *arguments)
        if not 0 <= result.returncode < 128:
            raise KregmodError(f"git merge-file: {show(result.stderr)}")
        return Merged(result.stdout, result.returncode)

    def conflicted_lines(self, merged: Merged) -> int:
        conflicts = re.findall(rb"(?ms)^<{%d}[ \r\n].*?^>{%d}" % (self.marker_size, self.marker_size), merged.data)
        return b"".join(conflicts).count(b"\n")

    def conflict(self, versions: Versions, reason: str) -> Merged:
        """A conflict that says why. Where git sees none, each change that it would make to ours is marked."""
        labels = self.labels._replace(theirs=self.labels.theirs + REASON_MARK + " ".join(reason.split()))
        merge = self._replace(labels=labels).merge
        _, ours, theirs = versions
        merged = merge(versions)
        if not merged.conflicts:  # without a base, git marks all that differs
            merged = merge((b"", ours, theirs if merged.data == ours else merged.data), "--no-diff3")
        if not merged.conflicts:  # a side is empty, so git took the other
            merged = merge((b"no common text\n", ours, theirs), "--no-diff3")
        return merged._replace(notice=reason)
