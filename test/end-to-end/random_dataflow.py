"""Seeded random graphs of Switch, Merge, loops and assignments."""

import random
from dataclasses import dataclass, field

import numpy as np

from dataflow import Node
from graphs import Shape, format_attribute

INT, BOOL, RESOURCE = "DT_INT32", "DT_BOOL", "DT_RESOURCE"


@dataclass
class Scope:
    """The tensors that a node of one frame may use, by their kind, and the nodes that it may wait for."""

    frames: tuple = ()
    outer: "Scope | None" = None
    tensors: dict = field(default_factory=lambda: {kind: [] for kind in ["value", "flag", "ref", "handle"]})
    nodes: list = field(default_factory=list)


def get_type(kind):
    return {"flag": BOOL, "handle": RESOURCE}.get(kind, INT)


def for_kind(op, kind):
    return "Ref" + op if kind == "ref" else op


def format_node(node):
    inputs = [f"{source.name}:{port}" for source, port in node.inputs] + [f"^{n.name}" for n in node.after]
    fields = [f'name: "{node.name}" op: "{node.op}"', *(f'input: "{name}"' for name in inputs)]
    for key, value in node.attributes.items():
        is_type = isinstance(value, str) and value.startswith("DT_")
        fields.append(
            f'attr {{ key: "{key}" value {{ {"type: " + value if is_type else format_attribute(value)} }} }}'
        )
    return "node { " + " ".join(fields) + " }\n"


class RandomDataflow:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # Scalars pass through loops by value, and long vectors as buffers that are updated in place.
        self.shape = self.random.choice([(), (), (40,)])
        self.declared = Shape(self.random.choice([self.shape, (None,) * len(self.shape)]))
        self.nodes = []
        self.scope = Scope()
        self.feeds = [self.add_feed(kind) for kind in ["value", "value", "flag", "flag"]]
        variables = [self.add_variable(kind) for kind in ["ref", "ref", "handle", "handle"]]
        self.initializer = self.add("NoOp", after=[assign for _, assign in variables])
        self.state = [value for value, _ in variables]
        self.scope.nodes.clear()
        self.add_steps(self.random.randint(5, 25))
        self.targets = [node for node in self.scope.nodes if self.random.random() < 0.6]
        self.fetches = [self.make_fetch() for _ in range(3)]
        if self.random.random() < 0.3:
            self.random.shuffle(self.nodes)

    def write(self, path):
        path.write_text("".join(map(format_node, self.nodes)) + "versions { producer: 38 }\n")

    def make_value(self):
        return np.array([self.random.randint(-9, 9) for _ in np.zeros(self.shape).flat], np.int32).reshape(
            self.shape
        )

    def make_feeds(self):
        is_flag = {node.name: node.attributes["dtype"] == BOOL for node in self.feeds}
        return {
            name: np.array(self.random.random() < 0.5) if flag else self.make_value()
            for name, flag in is_flag.items()
        }

    def add(self, op, *inputs, after=(), **attributes):
        node = Node(f"{op}_{len(self.nodes)}", op, list(inputs), list(after), attributes, self.scope.frames)
        self.nodes.append(node)
        return node

    def add_step(self, op, *inputs, kind=None, ports=1, **attributes):
        """A node that may have control edges, and that later ones may use."""
        after = (
            [self.random.choice(self.scope.nodes)] if self.scope.nodes and self.random.random() < 0.25 else []
        )
        node = self.add(op, *inputs, after=after, **attributes)
        self.scope.nodes.append(node)
        if kind:
            self.scope.tensors[kind] += [(node, port) for port in range(ports)]
        return node

    def constant(self, value, after=()):
        return self.add("Const", after=after, dtype=INT, value=np.array(value, np.int32)), 0

    def add_feed(self, kind):
        shape = Shape(()) if kind == "flag" else self.declared
        node = self.add("Placeholder", dtype=get_type(kind), shape=shape)
        self.scope.tensors[kind].append((node, 0))
        return node

    def add_variable(self, kind):
        """Returns a tensor that reads it, and the node that initializes it."""
        variable = (
            self.add("VariableV2" if kind == "ref" else "VarHandleOp", dtype=INT, shape=Shape(self.shape)),
            0,
        )
        self.scope.tensors[kind].append(variable)
        first = self.constant(self.make_value())
        if kind == "ref":
            return variable, self.add("Assign", variable, first, T=INT)
        value = self.add("ReadVariableOp", variable, dtype=INT), 0
        return value, self.add("AssignVariableOp", variable, first, dtype=INT)

    def enter(self, tensor, kind, is_constant):
        op = for_kind("Enter", kind)
        return self.add(
            op, tensor, T=get_type(kind), frame_name=self.scope.frames[-1], is_constant=is_constant
        ), 0

    def pick(self, kind):
        """Prefers recent tensors. In a loop it may bring one in from outside."""
        if kind == "value" and self.random.random() < 0.2:
            kind = "ref"
        scope = self.scope
        own = scope.tensors[kind]
        if scope.outer and (not own or self.random.random() < 0.2):
            self.scope = scope.outer
            outside = self.pick(kind)
            self.scope = scope
            own.append(self.enter(outside, kind, is_constant=True))
            return own[-1]
        return self.random.choice(own[-4:] if self.random.random() < 0.5 else own)

    def add_arithmetic(self):
        op = self.random.choice(["AddV2", "Sub", "Mul"])
        self.add_step(op, self.pick("value"), self.pick("value"), kind="value", T=INT)

    def add_view(self):
        self.add_step("Identity", self.pick("value"), kind="value", T=INT)

    def add_comparison(self):
        sides = [self.pick("value"), self.pick("value")]
        for index, side in enumerate(sides if self.shape else []):
            sides[index] = self.add("Sum", side, self.constant([0], after=[side[0]]), T=INT), 0
        self.add_step("Less", *sides, kind="flag", T=INT)

    def pick_kind(self):
        return self.random.choice(["value"] * 4 + ["flag", "ref", "handle"])

    def add_switch(self):
        kind = self.pick_kind()
        op = for_kind("Switch", kind)
        self.add_step(op, self.pick(kind), self.pick("flag"), kind=kind, ports=2, T=get_type(kind))

    def add_merge(self):
        kind = self.pick_kind()
        inputs = [self.pick(kind) for _ in range(self.random.randint(2, 3))]
        merge = self.add_step(for_kind("Merge", kind), *inputs, kind=kind, T=get_type(kind), N=len(inputs))
        if self.random.random() < 0.3:
            self.add_step("AddV2", (merge, 1), self.pick("value"), kind="value", T=INT)

    def add_assignment(self):
        op = self.random.choice(["Assign", "AssignAdd"])
        self.add_step(op, self.pick("ref"), self.pick("value"), kind="ref", T=INT)

    def add_resource_access(self):
        op = self.random.choice(["AssignVariableOp", "AssignAddVariableOp", "ReadVariableOp"])
        if op == "ReadVariableOp":
            self.add_step(op, self.pick("handle"), kind="value", dtype=INT)
        else:
            self.add_step(op, self.pick("handle"), self.pick("value"), dtype=INT)

    def add_group(self):
        if after := self.random.sample(self.scope.nodes, min(len(self.scope.nodes), 2)):
            self.scope.nodes.append(self.add(self.random.choice(["NoOp", "ControlTrigger"]), after=after))

    def add_loop(self):
        outer = self.scope
        if len(outer.frames) == 2:
            return
        initial = [self.pick("value") for _ in range(self.random.randint(1, 2))]
        # As under `tf.cond`, the loop is dead if its first value is.
        gate = [self.add("Identity", tensor, T=INT) for tensor in initial]
        start, limit, one = (self.constant(number, gate) for number in [0, self.random.randint(0, 3), 1])
        initial = [(self.add("Identity", tensor, after=gate, T=INT), 0) for tensor in initial]

        self.scope = Scope((*outer.frames, f"loop_{len(self.nodes)}"), outer)
        merges = [
            self.add("Merge", self.enter(tensor, "value", False), T=INT, N=2) for tensor in [start, *initial]
        ]
        test = self.add("Less", (merges[0], 0), self.enter(limit, "value", True), T=INT)
        condition = self.add("LoopCond", (test, 0)), 0
        switches = [self.add("Switch", (merge, 0), condition, T=INT) for merge in merges]
        current = [(self.add("Identity", (switch, 1), T=INT), 0) for switch in switches]
        self.scope.tensors["value"] += current[1:]
        self.add_steps(self.random.randint(1, 8))

        effects = [node for node in self.scope.nodes if self.random.random() < 0.6]
        nexts = [(self.add("AddV2", current[0], self.enter(one, "value", True), T=INT), 0)]
        for tensor in current[1:]:
            chosen = self.add("Merge", self.pick("value"), tensor, after=effects, T=INT, N=2), 0
            nexts.append((self.add("Identity", chosen, after=[current[0][0]], T=INT), 0))
        for merge, tensor in zip(merges, nexts, strict=True):
            merge.inputs.append((self.add("NextIteration", tensor, T=INT), 0))
        exits = [self.add("Exit", (switch, 0), T=INT) for switch in switches[1:]]
        self.scope = outer
        outer.tensors["value"] += [(node, 0) for node in exits]
        outer.nodes += exits

    def add_steps(self, count):
        steps = [self.add_arithmetic, self.add_switch, self.add_merge, self.add_assignment] * 2
        steps += [self.add_view, self.add_comparison, self.add_resource_access, self.add_resource_access]
        for step in self.random.choices([*steps, self.add_group, self.add_loop, self.add_loop], k=count):
            step()

    def make_fetch(self):
        """Most have a constant to fall back on, since a dead one ends the test."""
        if self.random.random() < 0.05:
            return self.add("Identity", self.pick("value"), T=INT), 0
        return self.add("Merge", self.pick("value"), self.constant(self.make_value()), T=INT, N=2), 0
