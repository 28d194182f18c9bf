"""Compares the chains of two versions of a file, for the safety check."""

from __future__ import annotations

from collections.abc import Iterable

from kregmod.kernels.onnx_types import canonical
from kregmod.kernels.source import Source
from kregmod_codemods.type_policy.chains import ChainFinder
from kregmod_codemods.type_policy.policies import read_policies


def tested_types(source: Source, headers: Iterable[Source]) -> set[tuple[object, ...]]:
    """Each type that each function tests an operand for, through comparisons or policies."""
    known = {name: policy for file in (source, *headers) for name, policy in read_policies(file).items()}
    return {
        (
            function,
            source.preprocessor.guards_at(term.node.start_byte),
            chain.operand,
            chain.negated,
            canonical(name, source.config.extra_element_types) or name,
        )
        for chain in ChainFinder(source, set(known)).chains()
        if (function := chain.function and chain.function.full_name) not in known
        for term in chain.terms
        for name in (known[term.predicate].names if term.literal is None else [term.literal])
    }
