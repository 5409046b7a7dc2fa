"""Matrix products and Einsum."""

from differential.generators import generator
from differential.graph import Fetches, Graph


@generator("MatMul", weight=4)
def matmul(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    rows, depth, columns = g.size(), g.size(), g.size()
    transpose_a, transpose_b = g.chance(), g.chance()
    a = g.tensor(dtype, (depth, rows) if transpose_a else (rows, depth))
    depth += g.invalid()
    b = g.tensor(dtype, (columns, depth) if transpose_b else (depth, columns))
    return g.op(op, a, b, transpose_a=transpose_a, transpose_b=transpose_b)
