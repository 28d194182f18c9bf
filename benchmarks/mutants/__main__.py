"""From the benchmarks folder: python -m mutants --count 2000. Exits with 1 if there is a false proof."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mutants.trial import Trial, trials

_COLUMNS = ("mutants", "wrong", "false proof", "false unknown", "false differs")


def _show(number: int, trial: Trial, keep: Path | None) -> None:
    print(f"mutant {number}, {trial.kind}: {trial.mistake}: {' '.join(trial.reasons[:1])}", flush=True)
    if keep:
        (keep / str(number)).mkdir(parents=True, exist_ok=True)
        for name, text in trial.files.items():
            (keep / str(number) / name).write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the mutants that verify is wrong about")
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    total: Counter[str] = Counter()
    with TemporaryDirectory() as folder, suppress(KeyboardInterrupt):  # Ctrl-C gives the counts so far
        for trial in trials(arguments.seed, Path(folder)):
            columns = ["mutants", "wrong" if trial.is_wrong else "harmless", trial.mistake or "right"]
            counts.setdefault(trial.kind, Counter()).update(columns)
            if trial.kind != "none":
                total.update(columns)
            if trial.mistake:
                _show(total["mutants"], trial, arguments.keep)
            if total["mutants"] >= arguments.count:
                break
    print(f"{'':12}", *(f"{column:>14}" for column in _COLUMNS))
    for kind, row in (*sorted(counts.items()), ("all but none", total)):
        print(f"{kind:12}", *(f"{row[column]:14,}" for column in _COLUMNS))
    return 1 if any(row["false proof"] for row in counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
