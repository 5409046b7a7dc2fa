"""The most used ways to resize images and to choose among boxes."""

from differential.generators import generator
from differential.graph import Fetches, Graph


@generator("ResizeBilinear", "ResizeNearestNeighbor", weight=2)
def resize(g: Graph, op: str) -> Fetches:
    shape = (g.integer(1, 2), *g.shape(3, empty=False))
    mode = g.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    g.tolerate(4)
    return g.op(op, g.tensor(g.dtype(op), shape), g.parameter(g.shape(2)), **mode)


@generator("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4")
def suppress(g: Graph, op: str) -> Fetches:
    count, overlap = g.size(), 1.5 if g.invalid() else g.choice([0.3, 0.0, 0.05, 1.0])
    inputs = [
        g.tensor("float32", (count, 4)),
        g.operand(g.array("float32", [count]).round()),
        g.parameter(g.size()),
    ]
    if op == "NonMaxSuppression":
        return g.op(op, *inputs, iou_threshold=overlap)
    thresholds = [overlap] if op.endswith("V2") else [overlap, g.choice([-10.0, 0.0])]
    attributes = {"pad_to_max_output_size": g.chance()} if op.endswith("V4") else {}
    return g.op(op, *inputs, *map(g.parameter, thresholds), **attributes)
