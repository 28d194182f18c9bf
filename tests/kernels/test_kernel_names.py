"""The signatures of kernels, and the names of ONNX's types."""

import pytest

from kregmod.kernels.chains import canonical_type
from kregmod.kernels.model import Kernel, pasted_name


@pytest.mark.parametrize(
    ("arguments", "signature", "opsets"),
    [
        (b"kCpu,kOnnx,13,Abs", ("kCpu", "kOnnx", "Abs", 13, None, ()), "13+"),
        (b"kCpu,kOnnx,6,12,float,int8_t,Abs", ("kCpu", "kOnnx", "Abs", 6, 12, ("float", "int8_t")), "6-12"),
        (b"kOnnx,13,Abs", ("", "kOnnx", "Abs", 13, None, ()), "13+"),
        (b"kCpu,kOnnx,kSince,Abs", ("kCpu", "kOnnx", "Abs", None, None, ("kSince",)), "?"),
        (b"Abs", ("", "", "Abs", None, None, ()), "?"),
    ],
)
def test_signatures(arguments, signature, opsets):
    kernel = Kernel(b"", b"NAME", arguments)
    assert (kernel.signature, kernel.signature.opsets) == (signature, opsets)


def test_spellings():
    kernel = Kernel(b"", b"NAME", b"kCpu,kOnnx,6,12,float,Abs")
    assert pasted_name(kernel) == b"kCpu_Abs_kOnnx_ver6_12_float"
    assert str(kernel) == "NAME(kCpu, kOnnx, 6, 12, float, Abs)"


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        (" float16 ", "tensor(float16)"),
        ("sparse_tensor( uint4 )", "sparse_tensor(uint4)"),
        ("optional(seq(float))", "optional(seq(tensor(float)))"),
        ("map(int64, float)", "map(int64,tensor(float))"),
        ("map(what, float)", None),
        ("tensor(tensor(float))", None),
        ("seq(what)", None),
        ("opaque(a,b)", None),
    ],
)
def test_canonical_type_names(name, spelling):
    assert canonical_type(name) == spelling


def test_a_fork_may_add_element_types():
    assert canonical_type("seq(posit8)", ["posit8"]) == "seq(tensor(posit8))"
