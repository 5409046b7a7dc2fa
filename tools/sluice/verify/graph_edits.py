"""Cuts a GraphDef down to what an entry needs, and inlines its calls under the names that Sluice gives."""

from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry


def to_tensor(name: str) -> str:
    return name if ":" in name or name.startswith("^") else f"{name}:0"


def to_node(name: str) -> str:
    return name.removeprefix("^").partition(":")[0]


def list_data_inputs(node: Any) -> list[str]:
    return [to_tensor(name) for name in node.input if not name.startswith("^")]


def _name_functions(node: Any) -> Iterator[str]:
    """And the node's op, which may be a function."""
    yield node.op
    for value in node.attr.values():
        yield from (function.name for function in [value.func, *value.list.func])


def _count_outputs(node: Any, port: Any, definition: Any) -> int:
    def get(name: str) -> Any:
        defaults = (item.default_value for item in definition.attr if item.name == name)
        return node.attr[name] if name in node.attr else next(defaults)

    if port.number_attr:
        return int(get(port.number_attr).i)
    return len(get(port.type_list_attr).list.type) if port.type_list_attr else 1


def _get_mark(item: Any, name: str) -> Any:
    """An attribute of a node or a function, or an empty one. Looking up a missing one would add it."""
    return item.attr[name] if name in item.attr else tf.AttrValue()


def _is_for_xla(item: Any) -> bool:
    return bool(_get_mark(item, "_XlaMustCompile").b)


def _get_job(function: Any) -> tuple[bytes, ...]:
    """Functions with the same one can stand in for each other. Empty if none can for this."""
    interface = _get_mark(function, "api_implements").s
    if not interface or "forward_function_name" in function.attr or "backward_function_name" in function.attr:
        return ()
    sides = function.signature.input_arg, function.signature.output_arg
    return interface, *(bytes(port.type for port in ports) for ports in sides)


class EditedGraph:
    def __init__(self, graph_def: Any) -> None:
        self._original = graph_def
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self.nodes: dict[str, Any] = {node.name: node for node in graph_def.node}
        # The placeholder that has taken the place of each fed tensor.
        self.stand_ins: dict[str, str] = {}
        # The nodes that `inline` has added for a call's arguments and results.
        self.added: set[str] = set()
        self._choose_implementations()

    def _choose_implementations(self) -> None:
        """Does what TensorFlow's optimiser would: outside XLA, calls a function's version for a CPU."""
        for_cpu = {
            _get_job(function): name
            for name, function in reversed(self._functions.items())
            if _get_job(function) and _get_mark(function, "api_preferred_device").s == b"CPU"
        }
        pending, seen = list(self.nodes.values()) if for_cpu else [], set[str]()
        while pending:
            node = pending.pop()
            if callee := self._functions.get(_get_mark(node, "f").func.name):
                node.attr["f"].func.name = for_cpu.get(_get_job(callee), callee.signature.name)
            for name in self._functions.keys() & set(_name_functions(node)) - seen:
                if not _is_for_xla(node) and not _is_for_xla(self._functions[name]):
                    seen.add(name)
                    pending += self._functions[name].node_def

    def _add(self, name: str, op: str, inputs: Iterable[str]) -> Any:
        self.nodes[name] = tf.NodeDef(name=name, op=op, input=inputs)
        self.added.add(name)
        return self.nodes[name]

    def _make_name(self, wanted: str) -> str:
        while wanted in self.nodes:
            wanted += "_"
        return wanted

    def cut(self, tensor: str, dtype: Any) -> None:
        """Its producer may be an op that TensorFlow lacks, so a feed alone would not do."""
        node = self.nodes[to_node(tensor)]
        if node.op in ("Placeholder", "PlaceholderV2") or tensor in self.stand_ins:
            return
        name = self._make_name(f"{node.name}/fed")
        self._add(name, "Placeholder", []).attr["dtype"].type = dtype.as_datatype_enum
        self.stand_ins[tensor] = f"{name}:0"
        for user in self.nodes.values():
            user.input[:] = [
                self.stand_ins[tensor] if to_tensor(item) == tensor else item for item in user.input
            ]

    def redirect(self, tensor: str) -> str:
        return self.stand_ins.get(to_tensor(tensor), to_tensor(tensor))

    def find_needed(self, roots: Iterable[str]) -> list[Any]:
        """Each node follows its inputs, but for the back edges of loops."""
        order, seen = [], set()
        pending = [(to_node(name), False) for name in reversed(list(roots))]
        while pending:
            name, is_ready = pending.pop()
            if is_ready:
                order.append(self.nodes[name])
            elif name not in seen and name in self.nodes:
                seen.add(name)
                pending.append((name, True))
                pending += [(to_node(item), False) for item in reversed(self.nodes[name].input)]
        return order

    def extract(self, roots: Iterable[str]) -> Any:
        """A GraphDef for this machine's CPU, without the shapes that another release has recorded."""
        part = tf.GraphDef(versions=self._original.versions, node=self.find_needed(roots))
        pending, used = list(part.node), set[str]()
        while pending:
            node = pending.pop()
            node.device = ""
            for hint in ("_class", "_output_shapes"):
                if hint in node.attr:
                    del node.attr[hint]
            for name in self._functions.keys() & set(_name_functions(node)) - used:
                used.add(name)
                part.library.function.append(self._functions[name])
                pending += part.library.function[-1].node_def
        return part

    def list_inner_nodes(self, node: Any) -> list[Any]:
        """Those of the functions that the node calls, at any depth."""
        found, used = [node], set[str]()
        for caller in found:
            for name in sorted(self._functions.keys() & set(_name_functions(caller)) - used):
                used.add(name)
                found += self._functions[name].node_def
        return found[1:]

    def inline_calls(self, roots: list[str]) -> None:
        """A function that XLA must compile has another meaning outside it, and stays a call."""
        pending = self.find_needed(roots)
        while pending:
            node = pending.pop()
            callee = node.attr["f"].func.name if node.op.endswith("PartitionedCall") else node.op
            if (
                (function := self._functions.get(callee))
                and not _is_for_xla(node)
                and not _is_for_xla(function)
            ):
                pending += self._inline(node, function, list_data_inputs(node))

    def inline_branch(self, node: Any, choice: Any) -> None:
        """Of an `If` or a `Case`, whose first input is `choice`."""
        if node.op.endswith("If"):
            is_true = choice.size > 0 if choice.ndim else bool(choice)
            branch = node.attr["then_branch" if is_true else "else_branch"].func
        else:
            branches = node.attr["branches"].list.func
            branch = branches[int(choice) if 0 <= choice < len(branches) else -1]
        self._inline(node, self._functions[branch.name], list_data_inputs(node)[1:])
        self.inline_calls([node.name])

    def _number_ports(self, node: Any) -> dict[str, int]:
        """Within a function, a tensor is `node:output:index`."""
        function = self._functions.get(node.op)
        definition = function.signature if function else op_def_registry.get(node.op)
        ports: dict[str, int] = {}
        for port in definition.output_arg if definition else []:
            for index in range(_count_outputs(node, port, definition)):
                ports[f"{node.name}:{port.name}:{index}"] = len(ports)
        return ports

    def _inline(self, call: Any, function: Any, arguments: list[str]) -> list[Any]:
        """Returns the copies of the function's nodes. The call's name goes to a node that has its results."""
        after = [name for name in call.input if name.startswith("^")]
        names, copies = {}, []
        for node in function.node_def:
            copy = tf.NodeDef()
            copy.CopyFrom(node)
            copy.name = self._make_name(f"{call.name}/{node.name}")
            for value in copy.attr.values():
                if value.placeholder:
                    value.CopyFrom(call.attr[value.placeholder])
            names[f"^{node.name}"] = f"^{copy.name}"
            for tensor, port in self._number_ports(copy).items():
                names[node.name + tensor.removeprefix(copy.name)] = f"{copy.name}:{port}"
            self.nodes[copy.name] = copy
            copies.append(copy)
        for parameter, argument in zip(function.signature.input_arg, arguments, strict=True):
            names[parameter.name], names[f"^{parameter.name}"] = argument, f"^{to_node(argument)}"
        for copy in copies:
            copy.input[:] = [names[name] for name in copy.input] + after

        ports = function.signature.output_arg
        results = [names[function.ret[port.name]] for port in ports]
        effects = [names[f"^{name}"] for name in function.control_ret.values()]
        end = self._add(call.name, "IdentityN" if results else "NoOp", results + effects + after)
        if results:
            end.attr["T"].list.type.extend(port.type or call.attr[port.type_attr].type for port in ports)
        return copies
