"""What docs/reference/semantics.md says, as a small interpreter that shares nothing with the compiler."""

from dataclasses import dataclass, field

import numpy as np

VIEWS = {"Identity", "Switch", "Merge", "Enter", "Exit", "NextIteration"}
FUNCTIONS = {
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Less": np.less,
    "Sum": lambda x, axes: np.sum(x, tuple(axes), np.int32),
    "LoopCond": lambda x: x,
}


@dataclass(eq=False)
class Node:
    name: str
    op: str
    inputs: list  # of (node, port)
    after: list
    attributes: dict
    frames: tuple  # The loops around it, outermost first. An Enter and an Exit are inside theirs.

    @property
    def plain_op(self):
        return self.op.removeprefix("Ref")

    def get_producers(self):
        return [node for node, _ in self.inputs] + self.after


@dataclass(eq=False)
class Buffer:
    """Views share one. Only that of a ref variable is ever changed."""

    array: np.ndarray


@dataclass(eq=False)
class Variable:
    """It also stands for a ref or a handle of itself."""

    buffer: Buffer | None = None


class DeadFetch(Exception):
    pass


def view(value):
    return value.buffer if isinstance(value, Variable) else value


def read(value):
    return view(value).array.copy()


def find_needed(roots):
    needed, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += node.get_producers()
    return needed


def sort_frame(nodes, frames):
    """The nodes of one frame by depth, then by position. An inner loop is one item: its frames."""

    def get_item(node):
        return node if node.frames == frames else node.frames[: len(frames) + 1]

    inside = [node for node in nodes if node.frames[: len(frames)] == frames]
    awaited = {get_item(node): set() for node in inside}
    for node in inside:
        for producer in node.get_producers():
            if producer in inside and producer.plain_op != "NextIteration":
                awaited[get_item(node)] |= {get_item(producer)} - {get_item(node)}

    def get_depth(item):
        is_free = isinstance(item, Node) and (item.plain_op in VIEWS | {"NoOp"} or not item.get_producers())
        return max((depths[other] for other in awaited[item]), default=0) + (0 if is_free else 1)

    depths = {}
    while len(depths) < len(awaited):
        ready = [item for item in awaited if item not in depths and awaited[item] <= depths.keys()]
        first = min(ready, key=get_depth)
        depths[first] = get_depth(first)
    return list(depths)


@dataclass
class Session:
    nodes: list  # In the order of the file.
    variables: dict = field(default_factory=dict)

    def call(self, fetches, targets, feeds):
        needed = find_needed([node for node, _ in fetches] + targets)
        self.needed = [node for node in self.nodes if node in needed]
        self.feeds = feeds
        # For each node that has run: its outputs, where None is dead, or None if the node is.
        self.results = {}
        self.run_frame((), is_first=True)
        values = [self.get(tensor) for tensor in fetches]
        if any(value is None for value in values):
            raise DeadFetch
        return [read(value) for value in values]

    def get(self, tensor):
        outputs = self.results.get(tensor[0])
        return outputs and outputs[tensor[1]]

    def run_frame(self, frames, is_first):
        # A Merge takes what the previous iteration has left.
        nexts = [node for node in self.needed if node.frames == frames and node.plain_op == "NextIteration"]
        previous = {node: None if is_first else self.results[node] for node in nexts}
        for item in sort_frame(self.needed, frames):
            if not isinstance(item, Node):
                self.run_loop(item)
            elif item.plain_op == "Enter" and not is_first:
                self.results[item] = self.results[item] if item.attributes["is_constant"] else None
            else:
                inputs = [
                    previous[node] and previous[node][0] if node in previous else self.get((node, port))
                    for node, port in item.inputs
                ]
                outputs = self.run_node(item, inputs)
                if outputs is not None or item.plain_op != "Exit" or is_first:
                    self.results[item] = outputs
        return any(self.results[node] for node in nexts)

    def run_loop(self, frames):
        is_first = True
        while self.run_frame(frames, is_first):
            is_first = False

    def run_node(self, node, inputs):
        keeps_refs = node.op.startswith("Ref") or node.attributes.get("T") == "DT_RESOURCE"
        pass_on = (lambda value: value) if keeps_refs else view
        if node.plain_op == "Merge":
            live = [index for index, value in enumerate(inputs) if value is not None]
            return [pass_on(inputs[live[0]]), Buffer(np.int32(live[0]))] if live else None
        if node.op == "ControlTrigger":
            return []
        if None in inputs or any(self.results[other] is None for other in node.after):
            return None
        if node.plain_op == "Switch":
            return [None, pass_on(inputs[0])] if read(inputs[1]) else [pass_on(inputs[0]), None]
        if node.plain_op in VIEWS:
            return [pass_on(inputs[0])]
        if node.op in FUNCTIONS:
            return [Buffer(FUNCTIONS[node.op](*map(read, inputs)))]
        return self.run_source_or_effect(node, inputs)

    def run_source_or_effect(self, node, inputs):
        match node.op:
            case "NoOp":
                return []
            case "Const":
                return [Buffer(node.attributes["value"])]
            case "Placeholder":
                return [Buffer(self.feeds[node.name])]
            case "VariableV2" | "VarHandleOp":
                return [self.variables.setdefault(node.name, Variable())]
            case "ReadVariableOp":
                return [Buffer(read(inputs[0]))]
        variable, value = inputs[0], read(inputs[1])
        if node.op.startswith("AssignAdd"):
            value = value + read(variable)
        if node.op.endswith("VariableOp") or variable.buffer is None:
            variable.buffer = Buffer(value)
        else:
            variable.buffer.array = value
        return [variable]
