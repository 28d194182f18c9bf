"""How code at some place can name the function that looks up a type, such as `DataTypeUtils::ToType`."""

from __future__ import annotations

from kregmod.cpp.outline import Namespace
from kregmod.cpp.spans import Span
from kregmod.engine.draft import Draft
from kregmod.kernels.chains import Chain
from kregmod.kernels.source import Source
from kregmod.kernels.tables.arrays import local_names

_ONNX_LOOKUP = "DataTypeUtils::ToType"
_ONNX_HOME = (b"ONNX_NAMESPACE", b"Utils")
_SIGNS_OF_ONNX = (b"onnx/defs/", b"DataTypeUtils")


def lookup_spelling(draft: Draft, chain: Chain) -> bytes | None:
    """None if nothing shows that the function is declared there."""
    assert chain.function
    plain = draft.config.type_lookup.encode()
    name = draft.config.type_lookup_name
    for offset in draft.source.mentions(name, Span(chain.function.body.start, chain.span.end)):
        written = draft.text.qualifier_before(offset) + name
        if written.endswith(plain) and chain.span.holds(offset):
            return written
    home = _home_in_the_tree(draft, chain.start)
    if home is None and _has_onnx(draft):
        home = _ONNX_HOME
    if home is None:
        return None
    if _is_in_sight(draft, chain, home):
        return plain
    return b"::".join((b"", *filter(None, home), plain))


def _home_in_the_tree(draft: Draft, offset: int) -> Namespace | None:
    home = _home_in(draft.source, offset)
    for path in draft.surroundings.headers_naming(draft.config.type_lookup_name):
        header = draft.project.source(path) if home is None else None
        if header:
            home = _home_in(header, len(header.text.data))
    return home


def _home_in(source: Source, end: int) -> Namespace | None:
    """The namespace in which the setting's spelling names a declaration of this file."""
    *owners, name = source.config.type_lookup.encode().split(b"::")
    for offset in source.mentions(name, Span(0, end)):
        if source.text.qualifier_before(offset):  # calls are qualified, and the declaration is not
            continue
        scope = source.namespace_at(offset)
        body = source.outline.body_at(offset)
        if body and owners and source.mentions(owners[-1], Span(source.outline.item(body).start, body.start)):
            scope = (*scope, owners[-1])
        elif body:
            continue
        depth = len(scope) - len(owners)
        if depth >= 0 and list(scope[depth:]) == owners:
            return scope[:depth]
    return None


def _has_onnx(draft: Draft) -> bool:
    if draft.config.type_lookup != _ONNX_LOOKUP:
        return False
    texts = [draft.text.code, *(directive.body for directive in draft.text.directives)]
    texts += map(draft.project.includes.text_of, draft.surroundings.headers)
    return any(sign in text for text in texts for sign in _SIGNS_OF_ONNX)


def _is_in_sight(draft: Draft, chain: Chain, home: Namespace) -> bool:
    source, lookup = draft.source, draft.lookup
    body = source.outline.body_at(chain.start)
    assert body
    usings = local_names(source.syntax, source.syntax.path_to(body, chain.span), chain.start).usings
    context = lookup.function_context(chain.function, source.namespace_at(chain.start))
    return any(home in level for level in lookup.levels(context, chain.start, usings))
