"""What a skeleton has in place of a file's headers."""

from __future__ import annotations

from collections.abc import Iterator

from kregmod.cpp.outline import Namespace
from kregmod.kernels.names.lookup import Lookup
from kregmod.kernels.source import Source, kernels_in
from kregmod.verify.skeleton.pieces import within
from kregmod.verify.text.probes import class_name
from kregmod.verify.text.versions import Version

_TEMPLATE = b"""constexpr int kregmod_home = %d;
template <class T> constexpr kregmod::Identity %b() { return {kregmod_home, kregmod::Spelling<T>()}; }"""


def support_homes(source: Source, name: bytes) -> list[Namespace]:
    """Where the entry template or the table type is declared. ONNX Runtime has a template in each provider."""
    homes = set()
    for file in (*source.headers, source):
        for support in file.support_names:
            # A specialization shows where the template is, even if a header that the build generates declares it.
            if support.name == name:
                homes.add(support.namespace)
    return sorted(homes or {()})


def prelude(version: Version, home_numbers: dict[Namespace, int]) -> Iterator[bytes]:
    """`home_numbers` is shared by both versions, and tells the templates of different namespaces apart."""
    source = version.source
    for namespace in sorted(version.lookup.namespaces):
        if all(namespace):
            yield within(namespace, b"")
    for namespace in support_homes(source, source.table_type):
        yield within(namespace, b"using %b = kregmod::Entry;" % source.table_type)
    for namespace in support_homes(source, source.template):
        number = home_numbers.setdefault(namespace, len(home_numbers))
        yield within(namespace, _TEMPLATE % (number, source.template))
    yield from _macros(source)
    for header in source.headers:
        yield from _declarations(header)


def _macros(source: Source) -> Iterator[bytes]:
    defined = set()
    for header in source.headers:
        for macro in header.macros.exported:
            if macro.name in source.macros.naming or source.macros.is_class_name(macro.name):
                defined.add(macro.name)
                yield macro.directive
    # A class-name macro whose header is not in the tree pastes its arguments in order.
    for file in (*source.headers, source):
        for kernel in kernels_in(file):
            if kernel.macro not in defined:
                defined.add(kernel.macro)
                names = [b"p%d" % index for index in range(kernel.arguments.count(b",") + 1)]
                family = kernel.macro if b":" in kernel.key else b"kernel"
                yield b"#define %b(%b) %b" % (kernel.macro, b",".join(names), b"##_##".join([family, *names]))


def _declarations(header: Source) -> Iterator[bytes]:
    kernels = {kernel.key: kernel for kernel in kernels_in(header)}
    for key, places in Lookup(header).declared.items():
        for place in places:
            yield within(place.namespace, b"%b %b;" % (place.keyword or b"class", class_name(kernels[key])))
