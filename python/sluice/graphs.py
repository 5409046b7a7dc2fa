"""A session's own copy of its graph, from which each run takes the part that it needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from sluice import wire

# The numbers of the fields of GraphDef, NodeDef and FunctionDefLibrary.
_NODE, _LIBRARY, _VERSIONS = 1, 2, 4
_NAME, _OP, _INPUT, _ATTRIBUTE = 1, 2, 3, 5
_FUNCTION = 1


def get_node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    # The names of nodes.
    inputs: tuple[str, ...]
    content: bytes

    def get_shape(self) -> list[int] | None:
        """That of a placeholder or a variable, with -1 for an open size. None if the rank is not known."""
        key, value, shape_field, dim, size, unknown_rank = 1, 2, 7, 2, 1, 3
        for attribute in wire.find_all(memoryview(self.content), _ATTRIBUTE):
            shape = wire.find(attribute, value, shape_field)
            if bytes(wire.find(attribute, key)) == b"shape" and not wire.to_integer(
                wire.find(shape, unknown_rank)
            ):
                return [wire.to_integer(wire.find(axis, size)) for axis in wire.find_all(shape, dim)]
        return None


def _read_node(content: memoryview) -> Node:
    texts: dict[int, list[str]] = {_NAME: [""], _OP: [""], _INPUT: []}
    for number, field in wire.read_fields(content):
        if number in texts:
            texts[number].append(str(field, "utf-8"))
    return Node(texts[_NAME][-1], texts[_OP][-1], tuple(map(get_node_name, texts[_INPUT])), bytes(content))


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        # Functions and their gradients, each under the function's name.
        self._library: dict[tuple[int, bytes], bytes] = {}
        self._versions = b""

    def add(self, graph_def: bytes, *, replaces: bool) -> list[Node]:
        """Returns the new nodes. Without `replaces`, one that is there already has to be the same."""
        message = memoryview(graph_def)
        nodes = [_read_node(content) for content in wire.find_all(message, _NODE)]
        added = [node for node in nodes if node.name not in self.nodes]
        for node in nodes:
            if not replaces and self.nodes.get(node.name, node) != node:
                raise ValueError(f"the graph already has another node '{node.name}'")
        self.nodes.update((node.name, node) for node in nodes)
        for number, item in wire.read_fields(wire.find(message, _LIBRARY)):
            name = wire.find(item, 1, 1) if number == _FUNCTION else wire.find(item, 1)
            self._library[number, bytes(name)] = bytes(item)
        self._versions = self._versions or bytes(wire.find(message, _VERSIONS))
        return added

    def find_ancestors(self, names: Iterable[str]) -> list[Node]:
        """Those nodes themselves too, in the order of the graph, which decides that of their effects."""
        found: set[str] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name in self.nodes and name not in found:
                found.add(name)
                pending += self.nodes[name].inputs
        return [node for name, node in self.nodes.items() if name in found]

    def write(self, nodes: Iterable[Node]) -> bytes:
        """A GraphDef of these nodes, with the functions whose names occur in them."""
        graph = b"".join(wire.write_field(_NODE, node.content) for node in nodes)
        library = b""
        unused = dict(self._library)
        newest = graph
        while used := [key for key in unused if key[1] in newest]:
            newest = b"".join(wire.write_field(key[0], unused.pop(key)) for key in used)
            library += newest
        return graph + wire.write_field(_LIBRARY, library) + wire.write_field(_VERSIONS, self._versions)
