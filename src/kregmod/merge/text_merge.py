"""git's own three-way merge of texts."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kregmod.messages import KregmodError
from kregmod.workspace.git import run_git

_USAGE_ERROR = 129
MARKER_SIZE = 7  # git's default
REASON_MARK = " -- kregmod: "  # parts a conflict marker's label from the reason for the conflict


class Versions(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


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
    marker_size: int = MARKER_SIZE

    def merge(self, versions: Versions, *options: str, algorithm: str = "histogram") -> Merged:
        """Runs in the work tree, so that git reads `merge.conflictStyle` from its configuration."""
        arguments = [*options, "-p", f"--marker-size={self.marker_size}"]
        with TemporaryDirectory(prefix="kregmod-") as folder:
            for side in ("ours", "base", "theirs"):
                file = Path(folder, side)
                file.write_bytes(getattr(versions, side))
                arguments += ["-L", getattr(self.labels, side), str(file)]
            # `git merge` compares with the histogram algorithm; `git merge-file` can from version 2.44.
            result = run_git(self.top, "merge-file", f"--diff-algorithm={algorithm}", *arguments)
            if result.returncode == _USAGE_ERROR:
                result = run_git(self.top, "merge-file", *arguments)
        if not 0 <= result.returncode < 128:
            raise KregmodError(f"git merge-file: {result.stderr.decode(errors='replace').strip()}")
        return Merged(result.stdout, result.returncode)

    def conflicted_lines(self, merged: Merged) -> int:
        conflicts = re.findall(rb"(?ms)^<{%d}[ \r\n].*?^>{%d}" % (self.marker_size, self.marker_size), merged.data)
        return sum(conflict.count(b"\n") for conflict in conflicts)

    def conflict(self, versions: Versions, reason: str) -> Merged:
        """A conflict that says why. Where git sees none, each change that it would make to ours is marked."""
        labels = self.labels._replace(theirs=self.labels.theirs + REASON_MARK + " ".join(reason.split()))
        marking = self._replace(labels=labels)
        merged = marking.merge(versions)
        if not merged.conflicts:
            incoming = versions.theirs if merged.data == versions.ours else merged.data
            # Without a base, git marks all that differs.
            merged = marking.merge(Versions(b"", versions.ours, incoming), "--no-diff3")
        if not merged.conflicts and versions.ours != versions.theirs:  # a side is empty, so git took the other
            merged = marking.merge(Versions(b"no common text\n", versions.ours, versions.theirs), "--no-diff3")
        return merged._replace(notice=reason)
