"""The kernels of one operator, and the choices of how they are written."""

from __future__ import annotations

from dataclasses import dataclass

from shapes.runtime import FOLDER, Kernel

# ONNX 1.17's revisions, from some point on. A case starts with the first open, and `bump` has the rest to add.
REVISIONS = {
    "Size": (13, 19, 21),
    "Shape": (15, 19, 21),
    "Flatten": (13, 21),
    "Elu": (6, 22),
    "Softplus": (1, 22),
    "Sin": (7, 22),
    "Round": (11, 22),
    "Pad": (18, 19, 21),  # only here does a revision change more than the types
    "Relu": (14,),
}
EARLIER = {"Size": 1, "Shape": 13, "Flatten": 11, "Elu": 1, "Pad": 13, "Relu": 13}
MECHANICAL = ("Size", "Shape", "Flatten", "Elu", "Softplus", "Sin", "Round")


@dataclass(frozen=True)
class Family:
    operator: str
    starts: tuple[int, ...]  # each range ends where the next starts, and the last is open
    types: tuple[str, ...] = ("",)
    unregistered: tuple[str, ...] = ()
    guard: str = ""
    wrapper: str = ""
    extra: str = ""  # what else the wrapper does
    kernel_class: str = ""
    home: str = ""  # where the definitions are, if not in a source of the provider

    @property
    def stem(self) -> str:
        return f"{FOLDER}/{self.operator.lower()}"

    @property
    def ranges(self) -> list[tuple[int, int]]:
        return list(zip(self.starts, [*(start - 1 for start in self.starts[1:]), 0], strict=True))

    @property
    def kernels(self) -> list[Kernel]:
        return [Kernel(self.operator, type_, since, until) for since, until in self.ranges for type_ in self.types]

    @property
    def entries(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if kernel.type not in self.unregistered]


def starts_of(operator: str, *, has_earlier: bool) -> tuple[int, ...]:
    earlier = (EARLIER[operator],) if has_earlier and operator in EARLIER else ()
    return (*earlier, REVISIONS[operator][0])
