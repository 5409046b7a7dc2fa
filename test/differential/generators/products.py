"""Matrix products and Einsum."""

from differential import dtypes
from differential.generators import generator
from differential.graph import Fetches, Graph
from differential.parts import spoil


@generator("MatMul", weight=4)
def matmul(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    rows, depth, columns = g.size(), g.size(), g.size()
    transpose_a, transpose_b = g.chance(), g.chance()
    a = g.tensor(dtype, (depth, rows) if transpose_a else (rows, depth))
    depth += g.invalid()
    b = g.tensor(dtype, (columns, depth) if transpose_b else (depth, columns))
    g.widen_reference()
    return g.op(op, a, b, transpose_a=transpose_a, transpose_b=transpose_b)


@generator("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", weight=2)
def batch_matmul(g: Graph, op: str) -> Fetches:
    types = [g.dtype("BatchMatMulV2")] * 2
    attributes = {"Tout": types[0]} if op == "BatchMatMulV3" else {}
    if attributes and g.chance(0.3):
        types = [g.choice(["int8", "uint8"]) for _ in range(2)]
        attributes = {"Tout": "int32"}
    batch = tuple(g.size(large=False) for _ in range(g.integer(0, 3)))
    first, second = (batch if op == "BatchMatMul" else g.broadcastable(batch) for _ in range(2))
    rows, depth, columns = g.size(), g.size(), g.size()
    adj_x, adj_y = g.chance(), g.chance()
    x = g.tensor(types[0], first + ((depth, rows) if adj_x else (rows, depth)))
    y = g.tensor(types[1], second + spoil(g, (columns, depth) if adj_y else (depth, columns)))
    g.widen_reference()
    return g.op(op, x, y, adj_x=adj_x, adj_y=adj_y, **attributes)


@generator("Einsum", weight=6)
def einsum(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op, among=dtypes.NUMBERS)
    sizes = {label: g.size(large=label in "ab") for label in "abcd"}
    batch = tuple(g.integer(1, 3) for _ in range(g.integer(0, 2)))
    terms, inputs = [], []
    for _ in range(g.choice([2, 2, 1])):
        labels = [g.choice("cd" if place > 1 else "abcd") for place in range(g.integer(0, 3))]
        shape = [sizes[label] for label in labels]
        if g.chance(0.3):
            place = g.integer(0, len(labels))
            labels.insert(place, "...")
            shape[place:place] = g.broadcastable(batch)
        terms.append(labels)
        inputs.append(g.tensor(dtype, shape, -2, 2))
    used = sorted({label for labels in terms for label in labels})
    output = [used[place] for place in g.permutation(len(used)) if used[place] == "..." or g.chance(0.6)]
    if output and output[-1] in "cd" and g.chance(0.1):
        output.append(output[-1])
    g.widen_reference()
    g.tolerate(10)
    return g.op(op, inputs, equation=",".join(map("".join, terms)) + "->" + "".join(output))
