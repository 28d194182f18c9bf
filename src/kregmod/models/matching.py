"""Finds the kernel of a node as ONNX Runtime does: by revision and types, through functions, and through casts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kregmod.audit.coverage import kernels_of
from kregmod.kernels.chains import canonical_type
from kregmod.kernels.definitions.model import CPU, generated_from
from kregmod.kernels.model import short_provider, title
from kregmod.kernels.opsets import ONNX, Revision, domain_constant, newest_known, onnx_of, revision_at
from kregmod.kernels.registry import Operator, RegisteredKernel, Registry, Support, last_before, serves
from kregmod.kernels.schemas import OwnSchemas
from kregmod.kernels.types.kernel_def import short_types
from kregmod.models.graph import NOT_IMPORTED, UNKNOWN, Model
from kregmod.models.verdicts import Lack, ModelVerdict, Node, NodeVerdict
from kregmod.page import DocumentedBuild
from kregmod.workspace.memo import remembered

_HALF, _FLOAT = "tensor(float16)", "tensor(float)"
_CONSTANTS = Node("", Operator("kOnnxDomain", "Constant"), 1, (), (), False)  # stands for a model without other nodes


class Matcher:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._support = Support(registry)
        self._is_built = partial(DocumentedBuild(registry.index).has, of_tests=True)
        self._own = OwnSchemas(registry.tree)
        self._release, self._newest = onnx_of(registry.tree)

    def judge(self, path: str, providers: list[str]) -> Iterator[ModelVerdict]:
        model = Model(Path(path), self._schema_of)
        for provider in providers:
            nodes = [self._judge(model, node, provider) for node in model.nodes]
            if excess := self._too_new(model):
                nodes = [max(NodeVerdict(item.node, excess, excess), item, key=NodeVerdict.gravity) for item in nodes]
                nodes = nodes or [NodeVerdict(_CONSTANTS, excess, excess)]
            yield ModelVerdict(path, provider, nodes)

    def _too_new(self, model: Model) -> Lack | None:
        """ONNX Runtime rejects a model that imports an opset which its ONNX lacks, even if no node uses that."""
        if self._newest and (opset := model.opsets.get("", 0)) > self._newest:
            return Lack(
                "revision", f"the model has opset {opset}, and the tree's ONNX {self._release} ends at {self._newest}"
            )
        for written, opset in model.opsets.items():
            domain, name = domain_constant(written), written or ONNX
            # A plugin runs on the ONNX of its host.
            is_open = domain == "kMLDomain" or (domain == "kOnnxDomain" and not self._newest)
            if is_open and opset > ((self._support.has_cpu and self._support.newest(domain)) or newest_known(name)):
                return Lack("unknown", f"the tree may not support opset {opset} of {name}")
        return None

    def _judge(self, model: Model, node: Node, provider: str) -> NodeVerdict:
        """The provider has the first choice, and the CPU the second. Then a function is inlined, or halves are cast."""
        unnamed, schema = node._replace(name=""), self._schema_of(node.operator, node.opset)
        lack, on_cpu = self._lack(unnamed, provider), self._lack(unnamed, CPU)
        if not lack or not on_cpu or lack.cause == "unknown" or (schema and _invalid(node, schema)):
            return NodeVerdict(node, lack, on_cpu)
        body = model.body_of(node) if schema and schema.is_onnx else None
        if body:
            inner = max((self._judge(model, item, provider) for item in body), key=NodeVerdict.gravity)
            if on_cpu.cause != "unknown":
                return inner._replace(node=node, inner=(inner.inner or inner.node) if inner.lack else None)
            if inner.lack is None:
                lack = Lack("unknown", "the provider can run its function, unless the CPU takes the node first")
        elif body is not None:
            lack = Lack("unknown", "ONNX defines it as a function, but cannot expand that for this node")
        elif _HALF in node.inputs and not node.has_subgraph:
            inputs, outputs = (
                tuple(_FLOAT if item == _HALF else item for item in side) for side in (node.inputs, node.outputs)
            )
            on_cpu = self._lack(unnamed._replace(inputs=inputs, outputs=outputs), CPU)
            if provider == CPU and (on_cpu is None or on_cpu.cause == "unknown"):
                return NodeVerdict(node, on_cpu, on_cpu)
        if on_cpu and schema and not schema.is_onnx and "FunctionBody" in self._own.written(*node[1:3])[1]:
            lack = Lack("unknown", "it has no kernel, but the tree's C++ may define it as a function")
        return NodeVerdict(node, lack, on_cpu)

    @remembered
    def _schema_of(self, operator: Operator, opset: int) -> Revision | None:
        revision = revision_at(self._support.history(operator), opset)
        if revision and revision.is_onnx:
            return revision
        kernels = [item for group in self._support.kernels.get(operator, {}).values() for item in group]
        version = max((since for item in kernels if (since := item.signature.since or 1) <= opset), default=1)
        first = [item for item in kernels if item.signature.since == version][:1]
        variables = {name for item in first for name in self._registry.kernel_def(item).constraints}
        own = self._own.of(operator, opset, variables)
        is_described = own.version or ((own.inputs or own.outputs) and (revision or not operator.history))
        return own._replace(version=own.version or version) if is_described or first else None

    @remembered
    def _lack(self, node: Node, provider: str) -> Lack | None:
        """Why the provider has no kernel for the node itself."""
        operator, schema = node.operator, self._schema_of(node.operator, node.opset)
        if node.opset == NOT_IMPORTED and operator.history:
            return Lack("unknown", "the model imports no opset of its domain")
        if schema and (invalid := _invalid(node, schema)):
            return invalid
        kernels = [item for item in kernels_of(self._support, provider, operator) if self._is_built(item) is not False]
        serving = [item for item in kernels if schema and serves([item], schema.version)]
        lacks = [self._mismatch(node, schema, item) for item in serving if schema]
        if None in lacks:
            return None
        if unknown := [lack for lack in lacks if lack and lack.cause == "unknown"]:
            return unknown[0]
        if provider == CPU and not self._support.has_cpu:
            return Lack("unknown", "the tree has no CPU provider")
        if self._support.is_unknown(provider, operator):
            return Lack("unknown", f"{short_provider(provider)} registers kernels that kregmod cannot read")
        if schema is None or not kernels:
            return Lack("operator", "no kernel for the operator")
        if serving:
            return self._lack_of_types(node, schema, serving)

        nearest = last_before(kernels, schema.version) or kernels[0]
        before = [item for item in kernels if item.signature.since == nearest.signature.since]
        fitting = [item for item in before if not self._mismatch(node, schema, item)]
        command = ""
        if fitting and schema.is_onnx and all((item.signature.since or 0) < schema.version for item in kernels):
            owner = short_provider(generated_from(provider) or provider)
            command = f"kregmod bump {operator.name} --provider {owner} --opset {node.opset}"
        ranges = ", ".join(dict.fromkeys(item.signature.opsets for item in kernels))
        return Lack(
            "revision", f"no kernel for revision {schema.version}; it has {ranges}", (fitting or [nearest])[0], command
        )

    def _mismatch(self, node: Node, schema: Revision, kernel: RegisteredKernel) -> Lack | None:
        """As `MatchKernelDefTypes` in kernel_registry.cc, which tests the first argument of each type variable."""
        kernel_def, bindings = self._registry.kernel_def(kernel), _bindings(node, schema)
        doubt = kernel_def.unknown and f"kregmod cannot read {kernel_def.unknown} in its kernel"
        if kernel_def.constraints and not (schema.inputs or schema.outputs):
            doubt = "no page of the tree describes its inputs"
        for name, types in kernel_def.constraints.items():
            given, allowed = bindings.get(name), schema.allowed(name)
            if types is None or given is None or (given == UNKNOWN and allowed and allowed <= types):
                continue
            if given == UNKNOWN:
                doubt = f"the type of {name} is neither in the model nor inferred"
            elif (name, given) in kernel_def.flagged:
                doubt = f"its kernel takes {name} = {short_types([given])} only with a run-time flag"
            elif given not in types:
                return Lack("types", name)
        if not self._is_built(kernel):
            doubt = f"`documented-macros` does not settle whether {title(kernel.signature)} is built"
        return Lack("unknown", doubt, kernel) if doubt else None

    def _lack_of_types(self, node: Node, schema: Revision, serving: list[RegisteredKernel]) -> Lack:
        kernel_defs = list(map(self._registry.kernel_def, serving))
        bindings = _bindings(node, schema)
        names = sorted({name for item in kernel_defs for name in item.constraints} & bindings.keys())
        given = "; ".join(f"{name}: {short_types([bindings[name]])}" for name in names)
        if len(names) == 1:
            taken = short_types({name for item in kernel_defs for name in item.constraints.get(names[0]) or ()})
        else:
            taken = " or ".join(dict.fromkeys(f"({item.describe()})" for item in kernel_defs))
        return Lack("types", f"no kernel for {given}; it has {taken}", serving[0])


def _bindings(node: Node, schema: Revision) -> dict[str, str]:
    """The type of each type variable, and of each parameter by its name. A known one wins over an unknown."""
    found: dict[str, str] = {}
    for parameters, types in ((schema.inputs, node.inputs), (schema.outputs, node.outputs)):
        for (name, variable), given in zip(parameters, types, strict=False):
            key = name if "(" in variable else variable
            if given and found.get(key, UNKNOWN) == UNKNOWN:
                found[key] = given
    return found


def _invalid(node: Node, schema: Revision) -> Lack | None:
    """Why ONNX Runtime rejects the node before it looks for a kernel."""
    if schema.is_deprecated:
        return Lack("revision", f"it is deprecated at opset {schema.version}")
    bindings = _bindings(node, schema)
    for name, given in bindings.items():
        allowed = {canonical_type(item) or item for item in schema.allowed(name) or ()}
        if allowed and given != UNKNOWN and given not in allowed:
            return Lack("types", f"its schema does not allow {name} = {short_types([given])}")
    for (_, variable), given in zip(schema.inputs, node.inputs, strict=False):
        if given not in ("", UNKNOWN, bound := bindings.get(variable, given)):
            return Lack("types", f"its inputs give {variable} two types: {short_types([bound, given])}")
    return None
