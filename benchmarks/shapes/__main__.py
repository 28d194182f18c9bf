"""From the benchmarks folder: python -m shapes --count 2000. Exits with 1 if a case goes wrong."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from shapes import KINDS, run_case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--kind", choices=KINDS, help="only this kind of case")
    parser.add_argument("--keep", type=Path, help="a new folder for each case's input, and a script that repeats it")
    parser.add_argument("-j", "--jobs", type=int, help="the number of cores to use")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every case")
    options = parser.parse_args()
    if options.keep and any(options.keep.glob("*")):
        parser.error(f"{options.keep} is not empty")
    seeds = range(options.first, options.first + options.count)
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(partial(run_case, kind=options.kind, keep=options.keep), seeds)
        for seed, (kind, verdicts, shape) in zip(seeds, outcomes, strict=True):
            totals.update(verdicts)
            for verdict in verdicts:
                if options.verbose or verdict.startswith("WRONG") or "needless" in verdict:
                    print(f"{kind} seed {seed}: {verdict}" + (f" [{'; '.join(shape)}]" if shape else ""), flush=True)
    for verdict, number in sorted(totals.items()):
        print(f"{number:6} {verdict}")
    return int(any(verdict.startswith("WRONG") for verdict in totals))


if __name__ == "__main__":
    sys.exit(main())
