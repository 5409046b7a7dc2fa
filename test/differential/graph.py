"""What a generator builds its graph with."""

import copy
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from differential import dtypes, reference
from differential.attributes import format_attribute, format_function
from differential.case import Call, Case, Check, Node, Outcome, Value, find_needed
from differential.draws import Draws, Shape
from differential.dtypes import Array


@dataclass
class Tensor:
    name: str
    dtype: str
    known: Array | None = None

    @property
    def value(self) -> Array:
        """Only inputs and constants have one; `Graph.evaluate` gives the others'."""
        assert self.known is not None
        return self.known

    @property
    def shape(self) -> Shape:
        return self.value.shape


# Tensors to compare and nodes to run, in any nesting of lists.
Fetches = Any


def flatten(items: Fetches) -> Iterator[Tensor | Node]:
    if isinstance(items, Tensor | Node):
        yield items
    else:
        for item in items:
            yield from flatten(item)


def _get_node_name(item: Tensor | Node) -> str:
    return item.name.partition(":")[0]


class Graph(Draws):
    def __init__(self, name: str, replayed: Sequence[int] | None = None, prefers: Sequence[str] = ()) -> None:
        """Where an op allows it, `dtype` chooses among the types that it `prefers`."""
        super().__init__(name, replayed)
        self._preferred = prefers
        self._case = Case(name)
        self._expected: list[Array] | None = None
        self._dtypes: dict[str, str] = {}
        self._names_in_functions: dict[str, str] = {}
        self._widens_reference = False
        self._dynamic_share = self.choice([0, 0, 0.5, 1])

    def dtype(self, op: str, attribute: str = "T", among: Sequence[str] = dtypes.ALL) -> str:
        """One that TensorFlow's CPU kernels take. The first, as a rule float32, is the most frequent."""
        options = [dtype for dtype in among if dtype in reference.get_kernel_dtypes(op, attribute)]
        if not options:
            raise reference.Skip("TensorFlow has no kernel")
        options = [dtype for dtype in options if dtype in self._preferred] or options
        return self.choice(options) if self.chance(0.75) else options[0]

    def constant(self, value: Any, dtype: str | None = None) -> Tensor:
        dtype = dtype or dtypes.guess_dtype(value)
        array = dtypes.convert(value, dtype)
        tensor = self.op("Const", dtype=dtype, value=Value(dtype, array))
        self._case.constants[_get_node_name(tensor)] = Value(dtype, array)
        return Tensor(tensor.name, dtype, array)

    def input(
        self, value: Any, dtype: str | None = None, static: bool = False, op: str = "Placeholder"
    ) -> Tensor:
        """A fed tensor. Unless it is `static`, the compiler may not know some of its sizes."""
        dtype = dtype or dtypes.guess_dtype(value)
        array = dtypes.convert(value, dtype)
        sizes = [None if not static and self._is_dynamic() else size for size in array.shape]
        tensor = self.op(op, dtype=dtype, shape=sizes)
        self._case.inputs[_get_node_name(tensor)] = Value(dtype, array)
        return Tensor(tensor.name, dtype, array)

    def _is_dynamic(self) -> bool:
        return self._dynamic_share > 0 and self.chance(self._dynamic_share)

    def operand(self, value: Any, dtype: str | None = None) -> Tensor:
        """Data: an input, or sometimes a constant."""
        return self.constant(value, dtype) if self.chance(0.15) else self.input(value, dtype)

    def parameter(self, value: Any, dtype: str | None = None) -> Tensor:
        """A shape, a count or the like: a constant, or sometimes an input of static shape."""
        return self.input(value, dtype, static=True) if self.chance(0.3) else self.constant(value, dtype)

    def tensor(
        self, dtype: str, shape: Sequence[int], low: float = -4, high: float = 4, special: bool = False
    ) -> Tensor:
        """An operand with random elements."""
        return self.operand(self.array(dtype, shape, low, high, special), dtype)

    def file(self, content: bytes) -> str:
        """The path of a file that exists while the graph runs."""
        name = hashlib.sha256(content).hexdigest()[:8] + ".data"
        self._case.files[name] = content
        return name

    def op(self, op: str, /, *inputs: Any, after: Fetches = (), **attributes: Any) -> Any:
        """Adds a node, with the type and count attributes that its inputs imply.

        A port that takes or gives several tensors is a list. An input that is no tensor becomes a constant.
        The result is the only output, a list of the outputs, or the node if it has none.
        """
        signature = reference.get_signature(op)
        ports = list(zip(signature.input_arg, inputs, strict=True))
        for port, given in ports:
            for item in given if port.number_attr else [given]:
                if port.type_attr and isinstance(item, Tensor):
                    attributes.setdefault(port.type_attr, item.dtype)
        names = [tensor.name for port, given in ports for tensor in self._connect(port, given, attributes)]
        names += ["^" + _get_node_name(item) for item in flatten(after)]

        kinds = {item.name: item.type for item in signature.attr}
        texts = {key: format_attribute(kinds[key], value) for key, value in attributes.items()}
        node = Node(f"{op.lstrip('_').replace('>', '')}_{len(self._case.nodes)}", op, names, texts)
        self._case.nodes.append(node)
        outputs = self._make_outputs(node, signature, attributes)
        return node if not outputs else outputs[0] if len(outputs) == 1 else outputs

    def _connect(self, port: Any, given: Any, attributes: dict[str, Any]) -> list[Tensor]:
        tensors = []
        for item in given if port.number_attr or port.type_list_attr else [given]:
            dtype = reference.get_dtype_name(port.type) if port.type else attributes.get(port.type_attr)
            tensors.append(item if isinstance(item, Tensor) else self.constant(item, dtype))
            if port.type_attr:
                attributes.setdefault(port.type_attr, tensors[-1].dtype)
        if port.number_attr:
            attributes.setdefault(port.number_attr, len(tensors))
        if port.type_list_attr:
            attributes.setdefault(port.type_list_attr, [tensor.dtype for tensor in tensors])
        return tensors

    def _make_outputs(self, node: Node, signature: Any, attributes: dict[str, Any]) -> list[Any]:
        def get(name: str) -> Any:
            if name in attributes:
                return attributes[name]
            [declaration] = (item for item in signature.attr if item.name == name)
            if not declaration.HasField("default_value"):
                raise ValueError(f"{node.op} needs the attribute {name}")
            default = declaration.default_value
            if declaration.type == "list(type)":
                return [reference.get_dtype_name(item) for item in default.list.type]
            return default.i if declaration.type == "int" else reference.get_dtype_name(default.type)

        outputs: list[Any] = []
        count = 0
        for port in signature.output_arg:
            if port.type_list_attr:
                types = get(port.type_list_attr)
            else:
                dtype = reference.get_dtype_name(port.type) if port.type else get(port.type_attr)
                types = [dtype] * (get(port.number_attr) if port.number_attr else 1)
            tensors = [Tensor(f"{node.name}:{index}", dtype) for index, dtype in enumerate(types, count)]
            count += len(tensors)
            for index, tensor in enumerate(tensors):
                self._names_in_functions[tensor.name] = f"{node.name}:{port.name}:{index}"
            outputs.append(tensors if port.number_attr or port.type_list_attr else tensors[0])
        return outputs

    def mark(self, output: Tensor, name: str) -> None:
        """Gives the node a true attribute that is not in its signature."""
        [node] = (node for node in self._case.nodes if node.name == _get_node_name(output))
        node.attributes[name] = format_attribute("bool", True)

    def close_loop(self, merge: Tensor, next_iteration: Tensor) -> None:
        """Replaces the last input of a `Merge` by a tensor that was made after it."""
        [node] = (node for node in self._case.nodes if node.name == _get_node_name(merge))
        node.inputs[-1] = next_iteration.name

    def function(self, types: Sequence[str], body: Callable[..., list[Tensor]]) -> str:
        """Adds a function to the library, and returns its name. It can use no tensor from outside."""

        def rename(name: str) -> str:
            return self._names_in_functions.get(name, name)

        parameters = {f"parameter{index}": dtype for index, dtype in enumerate(types)}
        start = len(self._case.nodes)
        results = body(*(Tensor(name, dtype) for name, dtype in parameters.items()))
        nodes = self._case.nodes[start:]
        del self._case.nodes[start:]
        for node in nodes:
            node.inputs = [rename(name) for name in node.inputs]
        name, text = format_function(parameters, nodes, [(rename(item.name), item.dtype) for item in results])
        self._case.functions.append(text)
        return name

    def call(self, *fetches: Fetches) -> None:
        """Makes a call before the one that the generator returns, on the same variables and tables."""
        self._case.calls.append(self._make_call(fetches))

    def _make_call(self, fetches: Fetches) -> Call:
        items = list(flatten(fetches))
        needed = find_needed(self._case.nodes, (item.name for item in items))
        self._dtypes.update((item.name, item.dtype) for item in items if isinstance(item, Tensor))
        return Call(
            feeds=[node.name for node in needed if node.name in self._case.inputs],
            fetches=list(dict.fromkeys(item.name for item in items if isinstance(item, Tensor))),
            targets=[item.name for item in items if isinstance(item, Node)],
        )

    def _find_nodes(self, calls: list[Call]) -> list[Node]:
        return find_needed(self._case.nodes, (name for call in calls for name in call.fetches + call.targets))

    def evaluate(self, *fetches: Fetches) -> list[Array]:
        """TensorFlow's values of some tensors, after the calls so far. An error skips the graph."""
        calls = [*self._case.calls, self._make_call(fetches)]
        outcome = reference.run(self._case, self._find_nodes(calls), calls)[-1]
        if outcome.status != "OK":
            raise reference.Skip(f"TensorFlow cannot evaluate a part ({outcome.status})")
        return [value.array for value in outcome.values]

    def expect(self, values: Sequence[Any]) -> None:
        """Gives the results of the graph's only call, where TensorFlow cannot run the graph itself."""
        self._expected = list(values)

    def widen_reference(self) -> None:
        """Has TensorFlow compute with float32 for 16-bit floats, where its kernel would round every step."""
        self._widens_reference = True

    def _run_widened(self) -> list[Outcome]:
        def widen(value: Value) -> Value:
            return Value("float32", value.array.astype("float32")) if value.dtype in dtypes.HALVES else value

        case = copy.deepcopy(self._case)
        case.inputs = {name: widen(value) for name, value in case.inputs.items()}
        for node in case.nodes:
            for key, text in node.attributes.items():
                node.attributes[key] = re.sub("DT_(HALF|BFLOAT16)", "DT_FLOAT", text)
            if node.name in case.constants:
                node.attributes["value"] = format_attribute("tensor", widen(case.constants[node.name]))
        outcomes = reference.run(case, case.nodes, case.calls)
        for call, outcome in zip(case.calls, outcomes, strict=False):
            for name, value in zip(call.fetches, outcome.values, strict=False):
                value.dtype = self._dtypes[name]
                value.array = dtypes.convert(value.array, value.dtype)
        return outcomes

    def tolerate(self, factor: float, scale: float | None = None) -> None:
        """Allows `factor` times the type's usual error; with 0, even the signs of zeros must agree.

        The error is relative to the element, or to `scale` if that is larger. The scale is at most the
        largest element, and by default just that, which suits sums.
        """
        self._case.tolerance = factor
        self._case.scale = scale

    def compare_with(self, check: Check) -> None:
        """Replaces the comparison of values by a function at the top level of the generator's module."""
        self._case.check = check

    def finish(self, fetches: Fetches, by: Sequence[str] = ()) -> Case:
        """Adds the last call, drops what no call needs, and asks TensorFlow for the results.

        The call also gives the gradients of its last fetch by its feeds of the types in `by`.
        """
        case = self._case
        self.call(fetches)
        last = case.calls[-1]
        last.gradients = [name for name in last.feeds if case.inputs[name].dtype in by]
        if by and (not last.gradients or self._expected is not None or case.check):
            raise reference.Skip("there is nothing to differentiate")
        case.nodes = self._find_nodes(case.calls)
        case.inputs = {name: case.inputs[name] for call in case.calls for name in call.feeds}
        if self._widens_reference:
            case.expected = self._run_widened()
        elif self._expected is None:
            case.expected = reference.run(case, case.nodes, case.calls)
        else:
            [call] = case.calls
            pairs = zip((self._dtypes[name] for name in call.fetches), self._expected, strict=True)
            case.expected = [Outcome(values=[Value(dtype, dtypes.convert(x, dtype)) for dtype, x in pairs])]
        return case
