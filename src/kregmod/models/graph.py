"""Reads an ONNX model as a list of typed nodes. Only this file needs the `onnx` package, and it reads no weights."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from copy import deepcopy
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import FunctionProto, GraphProto, NodeProto, TensorProto, TypeProto
from onnx.checker import ValidationError
from onnx.defs import SchemaError, get_schema
from onnx.helper import make_graph, make_model, make_opsetid, make_tensor_type_proto
from onnx.inliner import inline_local_functions
from onnx.parser import ParseError, parse_graph
from onnx.shape_inference import InferenceError, infer_node_outputs

from kregmod.kernels.opsets import Revision, domain_constant
from kregmod.kernels.registry import Operator
from kregmod.messages import KregmodError
from kregmod.models.verdicts import Node

UNKNOWN = "?"
NOT_IMPORTED = 1_000_000  # as an opset: ONNX Runtime takes the newest that it has of such a domain
_CONTROL_FLOW = ("If", "Loop", "Scan")  # the last inputs and outputs of these are those of their subgraphs
_REJECTED = (ValidationError, InferenceError, SchemaError, RuntimeError)
_ELEMENTS = {number: name.lower() for name, number in TensorProto.DataType.items() if number}

Types = MutableMapping[str, str]  # by the name of the value


class Model:
    """`schema_of` gives the tree's revision of an operator at an opset."""

    def __init__(self, path: Path, schema_of: Callable[[Operator, int], Revision | None]) -> None:
        self._schema_of = schema_of
        self._written: dict[Node, tuple[NodeProto, Types]] = {}
        self._declared: dict[str, TypeProto] = {}  # with their shapes, which some functions need
        self._bodies: dict[object, list[Node] | None] = {}
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
            if not model.ir_version or not model.opset_import or not model.HasField("graph"):
                raise ValueError("it lacks a graph or its opsets")
            # As in ONNX Runtime, the opsets of the model hold in its functions too.
            imports = [item for owner in (*model.functions, model) for item in owner.opset_import]
            self.opsets = {"" if item.domain == "ai.onnx" else item.domain: item.version for item in imports}
            self._imports = [make_opsetid(*item) for item in self.opsets.items()]
            own = [item for item in model.functions if not schema_of(*self._identify(item.domain, item.name))]
            for weights in model.graph.initializer:
                weights.ClearField("raw_data")
            self.nodes = list(self._graph(self._inlined(model.graph, own), ChainMap(), ()))
        except (DecodeError, ValueError, CycleError, *_REJECTED) as error:
            raise KregmodError(f"{path} is no ONNX model, or is cut short: {error.args[0]}") from None

    def _identify(self, domain: str, name: str) -> tuple[Operator, int]:
        return Operator(domain_constant(str(domain)), str(name)), self.opsets.get(domain, NOT_IMPORTED)

    def _inlined(self, graph: GraphProto, functions: Sequence[FunctionProto]) -> GraphProto:
        named = {(item.domain, item.name, item.overload): item for item in functions}
        TopologicalSorter({key: set(map(_callee, _within(item.node))) for key, item in named.items()}).prepare()
        for node in _within([*graph.node, *(node for item in functions for node in item.node)]):
            node.domain = "" if node.domain == "ai.onnx" else node.domain
            if callee := named.get(_callee(node)):  # ONNX's inliner leaves the defaults out
                given = {item.name for item in node.attribute}
                node.attribute.extend(item for item in callee.attribute_proto if item.name not in given)
        for function in functions:
            del function.opset_import[:]
            function.opset_import.extend(self._imports)
        model = make_model(graph, opset_imports=self._imports, functions=functions)
        inlined: GraphProto = inline_local_functions(model).graph
        return inlined

    def _graph(self, graph: GraphProto, types: Types, given: Sequence[str]) -> Iterator[Node]:
        """Its nodes and those of its subgraphs. `types` gains its values, and `given` has those of its last inputs."""
        types.update(zip(reversed([item.name for item in graph.input]), reversed(given), strict=False))
        for tensor in (*graph.initializer, *(item.values for item in graph.sparse_initializer)):
            types[tensor.name] = _type_name(make_tensor_type_proto(tensor.data_type, None))
        for value in (*graph.value_info, *graph.output, *graph.input):
            if UNKNOWN not in (written := _type_name(value.type)):
                types[value.name], self._declared[value.name] = written, value.type
        for proto in _in_order(graph.node):
            inputs = _types_of(proto.input, types)
            subgraphs = [attribute.g for attribute in proto.attribute if attribute.HasField("g")]
            for subgraph in subgraphs:
                inner = ChainMap({}, types)
                is_aligned = proto.op_type in _CONTROL_FLOW
                yield from self._graph(subgraph, inner, inputs if is_aligned else ())
                results = [inner.get(item.name, UNKNOWN) for item in subgraph.output if is_aligned]
                _fill(types, proto.output[::-1], results[::-1])
            operator, opset = self._identify(proto.domain, proto.op_type)
            if not subgraphs and (schema := self._schema_of(operator, opset)):
                _fill(types, proto.output, _bound(schema, inputs, proto))
            if UNKNOWN in _types_of(proto.output, types):
                found = self._inferred(proto, opset, types)
                _fill(types, found, map(_type_name, found.values()))
            name = str(proto.name or next(iter(proto.output), ""))  # protobuf gives bytes for one that is no UTF-8
            node = Node(name, operator, opset, inputs, _types_of(proto.output, types), bool(subgraphs))
            if operator != ("kOnnxDomain", "Constant"):  # it becomes an initializer
                self._written[node] = proto, types
                yield node

    def _inferred(self, proto: NodeProto, opset: int, types: Types) -> dict[str, TypeProto]:
        known = {name: _type_proto(types.get(name, UNKNOWN)) for name in proto.input if name}
        with suppress(ValueError, *_REJECTED):
            return infer_node_outputs(
                get_schema(proto.op_type, opset, proto.domain), proto, known, opset_imports=self._imports
            )
        return {}

    def body_of(self, node: Node) -> list[Node] | None:
        """For an operator of ONNX: the nodes that it becomes, if it is a function; empty if ONNX cannot say which."""
        proto, types = self._written[node]
        key = node[1:], tuple(attribute.SerializeToString() for attribute in proto.attribute)
        if key not in self._bodies:
            self._bodies[key] = self._expanded(node, proto, types)
        return self._bodies[key]

    def _expanded(self, node: Node, proto: NodeProto, types: Types) -> list[Node] | None:
        with suppress(ValueError, *_REJECTED):
            schema: Any = get_schema(proto.op_type, node.opset, proto.domain)
            versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
            if not (version := max((item for item in versions if item <= node.opset), default=0)):
                return None
            if schema.has_context_dependent_function:
                known = map(self._declared.get, proto.input, map(_type_proto, node.inputs))
                given = [item.SerializeToString() for item in known]
                body = schema.get_context_dependent_function_with_opset_version(
                    version, proto.SerializeToString(), given
                )
            else:
                body = schema.get_function_with_opset_version(version)
            function, call = FunctionProto.FromString(body), deepcopy(proto)
            steps = [get_schema(step.op_type, node.opset) for step in function.node if not step.domain]
            if not schema.has_context_dependent_function and any(step.since_version > version for step in steps):
                return None  # as in OpSchema::GetFunction, since ONNX has revised an operator of its body
            function.name = call.op_type = "Body"
            function.domain = call.domain
            function.attribute_proto.extend(x.default_value for x in schema.attributes.values() if x.default_value.name)
            graph = self._inlined(make_graph([call], "call", [], []), [function])
            return list(self._graph(graph, ChainMap({}, types), ()))
        return []


def _in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Each after those that make its inputs. ONNX Runtime loads a model that lists them in any order."""
    makers = {name: number for number, node in enumerate(nodes) for name in node.output if name}
    needs = {
        number: sorted(makers[name] for name in makers.keys() & _used_by(node)) for number, node in enumerate(nodes)
    }
    return [nodes[number] for number in TopologicalSorter(needs).static_order()]


def _within(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """With those of their subgraphs."""
    for node in nodes:
        yield from (node, *_within(item for attribute in node.attribute for item in attribute.g.node))


def _callee(node: NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _used_by(node: NodeProto) -> set[str]:
    inner = [item for attribute in node.attribute for item in attribute.g.node]
    return set(node.input).union(*map(_used_by, inner)).difference(*(item.output for item in inner))


def _fill(types: Types, names: Iterable[str], found: Iterable[str]) -> None:
    for name, written in zip(names, found, strict=False):
        if types.get(name, UNKNOWN) == UNKNOWN and UNKNOWN not in written:
            types[name] = written


def _bound(schema: Revision, inputs: Sequence[str], proto: NodeProto) -> list[str]:
    """An output has the type of an input with the same type variable, or the only one that is allowed."""
    bound = {variable: given for (_, variable), given in zip(schema.inputs, inputs, strict=False) if given}
    bound |= {variable: min(allowed) for variable, allowed in schema.variables if len(allowed) == 1}
    found = [variable if "(" in variable else bound.get(variable, UNKNOWN) for _, variable in schema.outputs]
    return found + found[-1:] * len(proto.output)


def _types_of(names: Iterable[str], types: Types) -> tuple[str, ...]:
    return tuple(name and types.get(name, UNKNOWN) for name in names)


def _type_name(proto: TypeProto) -> str:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as kind:
            return f"{kind.removesuffix('_type')}({_ELEMENTS.get(getattr(proto, kind).elem_type, UNKNOWN)})"
        case "sequence_type":
            return f"seq({_type_name(proto.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_name(proto.optional_type.elem_type)})"
        case "map_type":
            return f"map({_ELEMENTS.get(proto.map_type.key_type, UNKNOWN)},{_type_name(proto.map_type.value_type)})"
    return UNKNOWN


def _type_proto(name: str) -> TypeProto:
    """In ONNX's text format, `float[]` is a tensor of any shape."""
    written = re.sub(r"\btensor\((\w+)\)", r"\1[]", name)
    proto = TypeProto()
    with suppress(ParseError):
        proto = parse_graph(f"typed ({written} value) => () {{}}").input[0].type
    return proto
