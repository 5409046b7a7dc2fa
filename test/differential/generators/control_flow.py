"""Branches, loops and calls, as Switch and Merge and as functions."""

from typing import Any

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import Variable

DTYPES = ("float32", "float64", "int32", "int64")


def compute(g: Graph, x: Tensor) -> Any:
    """It keeps the shape, and needs no constant, which would have to be brought into a branch or a frame."""
    for _ in range(g.integer(1, 2)):
        op = g.choice(["AddV2", "Neg", "Mul", "Maximum", "Abs"])
        x = g.op(op, x) if op in ("Neg", "Abs") else g.op(op, x, g.op("OnesLike", x) if g.chance() else x)
    return x


def grow(g: Graph, x: Tensor) -> Any:
    return g.op("ConcatV2", [x, compute(g, x)], 0)


def add_sides(g: Graph, x: Tensor, depth: int) -> list[Tensor]:
    """The results of the two sides of a branch, of which one is dead."""
    results = []
    for side in g.op("Switch", x, g.operand(g.chance())):
        nests = depth > 0 and g.chance()
        results.append(g.op("Merge", add_sides(g, side, depth - 1))[0] if nests else compute(g, side))
    return results


@generator("Switch", weight=3)
def branch(g: Graph, op: str) -> Fetches:
    sides = add_sides(g, g.tensor(g.choice(DTYPES), g.shape(), -1, 1), depth=2)
    g.tolerate(10)
    return sides if g.invalid() else [g.op("Merge", sides), g.op("ControlTrigger", after=sides)]


@generator("Enter", weight=3)
def loop(g: Graph, op: str) -> Fetches:
    def enter(x: Tensor, is_constant: bool = False) -> Any:
        return g.op(op, x, frame_name="loop", is_constant=is_constant)

    firsts = [g.constant(0), g.tensor(g.choice(DTYPES), g.shape(), -1, 1)]
    merges = [g.op("Merge", [entered, entered])[0] for entered in map(enter, firsts)]
    goes_on = g.op("LoopCond", g.op("Less", merges[0], enter(g.operand(g.integer(0, 3)), is_constant=True)))
    switches = [g.op("Switch", merge, goes_on) for merge in merges]
    count, x = (g.op("Identity", sides[1]) for sides in switches)
    nexts = [
        g.op("AddV2", count, g.op("OnesLike", count)),
        g.op("Neg", g.op("AddV2", x, g.op("OnesLike", x))),
    ]
    for merge, value in zip(merges, nexts, strict=True):
        g.close_loop(merge, g.op("NextIteration", value))
    return [g.op("Exit", sides[0]) for sides in switches]


@generator("RefSwitch")
def branch_on_ref(g: Graph, op: str) -> Fetches:
    dtype, shape = g.choice(DTYPES), g.shape(empty=False)
    variable = Variable(g, False, dtype, g.array(dtype, shape))
    sides = g.op(op, variable.handle, g.operand(g.chance()))
    writes = [
        g.op(write, side, g.tensor(dtype, shape))
        for write, side in zip(["AssignAdd", "AssignSub"], sides, strict=True)
    ]
    g.call(g.op("RefMerge", writes))
    return variable.read()


@generator("RefEnter")
def loop_on_ref(g: Graph, op: str) -> Fetches:
    variable = Variable(g, False, "int32", g.array("int32", ()))
    limit, step = (
        g.op("Enter", g.operand(value), frame_name="loop", is_constant=True) for value in (3, g.integer(1, 2))
    )
    entered = g.op(op, variable.handle, frame_name="loop")
    merge = g.op("RefMerge", [entered, entered])[0]
    done, going = g.op("RefSwitch", merge, g.op("LoopCond", g.op("Less", merge, limit)))
    g.close_loop(merge, g.op("RefNextIteration", g.op("AssignAdd", going, step)))
    g.call(g.op("RefExit", done))
    return variable.read()


@generator("If", "StatelessIf", "_If", "Case", "StatelessCase")
def functional_branch(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.choice(DTYPES), g.shape(1, 3), -1, 1)

    def add_body(index: int) -> str:
        # Only one branch computes the second result, as for a gradient.
        def body(x: Tensor) -> list[Tensor]:
            unused = g.op("FakeParam", dtype=x.dtype, shape=None) if index else x
            return [(grow if g.chance(0.3) else compute)(g, x), unused]

        return g.function([x.dtype], body)

    bodies = [add_body(index) for index in range(2 if op.endswith("If") else g.integer(1, 3))]
    if op.endswith("Case"):
        return g.op(op, g.operand(g.integer(-1, 3)), [x], branches=bodies, Tout=[x.dtype] * 2)[0]
    condition = g.tensor(g.choice(["bool", "int32", "float32", "string"]), g.shape(0, 1), 0, 1)
    return g.op(op, condition, [x], then_branch=bodies[0], else_branch=bodies[1], Tout=[x.dtype] * 2)[0]


@generator("While", "StatelessWhile", "_While")
def functional_loop(g: Graph, op: str) -> Fetches:
    inputs = [g.operand(g.integer(0, 3)), g.tensor(g.choice(DTYPES), g.shape(1, 3), -1, 1)]
    types, step = [tensor.dtype for tensor in inputs], grow if g.chance(0.3) else compute
    condition = g.function(types, lambda count, _: [g.op("Greater", count, 0)])
    body = g.function(types, lambda count, x: [g.op("Sub", count, 1), step(g, x)])
    g.tolerate(10)
    return g.op(op, inputs, cond=condition, body=body)


@generator("PartitionedCall", "StatefulPartitionedCall")
def call(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.choice(DTYPES), g.shape(), -1, 1)
    inner = g.function([x.dtype], lambda x: [compute(g, x)])
    outer = g.function(
        [x.dtype], lambda x: [*g.op(op, [compute(g, x)], f=inner, Tout=[x.dtype]), g.op("Shape", x)]
    )
    return g.op(op, [x], f=outer, Tout=[x.dtype, "int32"])


@generator("SymbolicGradient", weight=2)
def symbolic_gradient(g: Graph, op: str) -> Fetches:
    def body(x: Tensor, y: Tensor) -> list[Tensor]:
        both = g.op(
            g.choice(["Mul", "Add", "Sub"]), g.op(g.choice(["Tanh", "Square", "Sigmoid", "Sin"]), x), y
        )
        return [g.op(g.choice(["Relu", "Neg", "Tanh"]), both)]

    shape = g.shape(empty=False)
    inputs = [g.tensor("float32", item) for item in (shape, g.broadcastable(shape), shape)]
    g.tolerate(10)
    return g.op(op, inputs, f=g.function(["float32"] * 2, body), Tout=["float32"] * 2)


@generator("SymbolicGradient")
def gradient_through_control_flow(g: Graph, op: str) -> Fetches:
    """TensorFlow cannot run this, but the gradient of repeated doubling or of a chosen factor is known."""
    trips, x = g.integer(0, 3), g.tensor("float32", g.shape())
    double = g.function(["float32"], lambda x: [g.op("Mul", x, 2.0)])

    def choose(x: Tensor) -> list[Tensor]:
        same = g.function(["float32"], lambda x: [g.op("Identity", x)])
        is_positive = g.op("Greater", g.op("Sum", g.op("Reshape", x, [-1]), 0), 0.0)
        return list(
            g.op("StatelessIf", is_positive, [x], then_branch=double, else_branch=same, Tout=["float32"])
        )

    def repeat(x: Tensor) -> list[Tensor]:
        goes_on = g.function(["int32", "float32"], lambda trip, x: [g.op("Less", trip, trips)])
        body = g.function(["int32", "float32"], lambda trip, x: [g.op("AddV2", trip, 1), g.op("Mul", x, 2.0)])
        return [g.op("StatelessWhile", [g.constant(0), x], cond=goes_on, body=body)[1]]

    loops = g.chance()
    g.expect([x.value * 2 ** (trips if loops else int(x.value.sum() > 0))])
    return g.op(op, [x, x], f=g.function(["float32"], repeat if loops else choose), Tout=["float32"])


@generator("BatchFunction")
def batch_function(g: Graph, op: str) -> Fetches:
    x, captured = g.tensor("float32", (g.integer(1, 4), 3)), g.tensor("float32", [3])
    scale = g.function(["float32"] * 2, lambda x, factor: [g.op("Mul", x, factor)])
    settings = {"num_batch_threads": 1, "max_batch_size": 4, "batch_timeout_micros": 1}
    return g.op(op, [x], [captured], f=scale, Tout=["float32"], **settings)
