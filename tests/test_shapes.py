"""A quick part of benchmarks/shapes. `python -m shapes --kind KIND --first SEED --count 1 --keep DIR` shows a case."""

import pytest

import shapes

SEEDS = {
    "apply": [seed for seed in range(15) if seed % 3],
    "preprocessor": [*range(0, 30, 3), 72],
    "bump": [*range(20), 307, 391],
    "sync": [*range(18), 1515, 1685],
}


@pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind, seeds in SEEDS.items() for seed in seeds])
def test_generated_shapes(kind, seed):
    _, verdicts, shape = shapes.run_case(seed, kind)
    assert not [verdict for verdict in verdicts if verdict.startswith("WRONG") or "needless" in verdict], shape
