"""Queues, and the readers and data sets of files. No call waits."""

import tempfile
from pathlib import Path
from typing import Any

from differential import reference
from differential.generators import generator
from differential.graph import Fetches, Graph


def in_both_versions(*ops: str) -> list[str]:
    return [op + version for op in ops for version in ("", "V2")]


@generator(*in_both_versions("FIFOQueue", "PaddingFIFOQueue", "RandomShuffleQueue"), weight=2)
def queue(g: Graph, op: str) -> Fetches:
    version, width = "V2" * op.endswith("V2"), g.integer(1, 3)
    types = {"component_types": ["float32"]}
    seeds = {"seed": g.integer(1, 99)} if "Shuffle" in op else {}
    handle = g.op(op, shapes=[[None if "Padding" in op else width]], **types, **seeds)
    g.call(g.op("QueueEnqueueMany" + version, handle, [g.tensor("float32", (g.integer(1, 6), width))]))
    g.call(g.op("QueueEnqueue" + version, handle, [g.tensor("float32", [width + ("Padding" in op)])]))
    g.call(g.op("QueueClose" + version, handle))
    g.call(g.op("QueueDequeue" + version, handle, **types), g.op("QueueIsClosed" + version, handle))
    taken = g.op(
        g.choice(["QueueDequeueUpTo", "QueueDequeueMany"]) + version, handle, g.integer(1, 3), **types
    )
    return taken, g.op("QueueSize" + version, handle, after=taken)


def write_records(g: Graph, op: str) -> str:
    records = [b"record %d" % number for number in g.array("int32", [g.integer(2, 5)], 10, 99)]
    if not op.startswith("TFRecord"):
        return g.file(b"\n".join([*records, b""]))
    with tempfile.TemporaryDirectory() as folder:
        with reference.load().io.TFRecordWriter(f"{folder}/records") as writer:
            for record in records:
                writer.write(record)
        return g.file(Path(folder, "records").read_bytes())


# TensorFlow can no longer run the first version of FixedLengthRecordReader.
@generator(
    "FixedLengthRecordReaderV2",
    *in_both_versions("IdentityReader", "TextLineReader", "TFRecordReader", "WholeFileReader"),
)
def reader(g: Graph, op: str) -> Fetches:
    version = "V2" * op.endswith("V2")
    files = g.op("FIFOQueue" + version, component_types=["string"], shapes=[[]])
    names = g.input([write_records(g, op).encode() for _ in range(3)], "string")
    g.call(g.op("QueueClose" + version, files, after=g.op("QueueEnqueueMany" + version, files, [names])))
    handle = g.op(
        op, **({"record_bytes": g.integer(3, 9), "header_bytes": g.integer(0, 2)} if "Fixed" in op else {})
    )
    g.call(g.op("ReaderRead" + version, handle, files))
    if g.chance(0.3):
        g.call(g.op("ReaderReset" + version, handle))
    records = g.op("ReaderReadUpTo" + version, handle, files, g.integer(1, 2))
    counts = [
        g.op(f"ReaderNum{what}{version}", handle, after=records)
        for what in ("RecordsProduced", "WorkUnitsCompleted")
    ]
    return records, counts


@generator(*in_both_versions("FixedLengthRecordDataset", "TFRecordDataset"), "TextLineDataset")
def file_dataset(g: Graph, op: str) -> Fetches:
    inputs: list[Any] = [g.input([write_records(g, op).encode() for _ in range(2)], "string")]
    if "Fixed" in op:
        inputs += [g.choice([0, 5]), 5, g.choice([0, 5]), 64] + [b""] * op.endswith("V2")
    else:
        inputs += [b"", 64] + [[]] * op.endswith("V2")
    types = {"output_types": ["string"], "output_shapes": [[None]]}
    return g.op("DatasetToSingleElement", g.op("BatchDataset", g.op(op, *inputs), 99, **types), **types)
