"""Pipelines of `tf.data`, and queue runners, against what TensorFlow has read from them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from conftest import needs_cuda
from records import frame, make_example, write_sample_files

RECORDINGS = Path(__file__).parent / "recordings"
DATASETS = RECORDINGS / "datasets.pb"
RECORDED = json.loads((RECORDINGS / "datasets.json").read_text())
RUNNERS = [RECORDINGS / "runners.meta", "--init=counts/Assign", "--fetch=count"]


@pytest.fixture(autouse=True)
def _sample_files(tmp_path):
    write_sample_files(tmp_path)


def compile_dataset(workspace, name, *flags):
    """The entry that reads comes first, so it is lowered before anything is known of its data set."""
    fetches = [f"--fetch={name}/next:{port}" for port in range(len(RECORDED[name][0]))]
    start = ["--entry=start", "--feed=limit", f"--run={name}/MakeIterator"]
    workspace.sluice("compile", DATASETS, "--entry=next", *fetches, *start, *flags, "-o", "model")


def read_elements(workspace, name, numbers):
    """The flags of the calls, and a function that gives their results."""
    ports = range(len(RECORDED[name][0]))
    flags = []
    for number in numbers:
        flags += ["--call=next", *(f"--output={name}/next:{port}={number}_{port}.npy" for port in ports)]

    def load(number, port):
        array = np.load(workspace.folder / f"{number}_{port}.npy")
        return (np.char.decode(array) if array.dtype.kind == "S" else array).tolist()

    return flags, lambda: [[load(number, port) for port in ports] for number in numbers]


START = ["--call=start", "--input=limit=5"]


def check_all_elements(workspace, name):
    calls, load = read_elements(workspace, name, range(len(RECORDED[name])))
    assert "OUT_OF_RANGE" in workspace.execute("./model", *START, *calls, "--call=next", status=1).stderr
    assert load() == RECORDED[name]


@pytest.mark.parametrize("name", RECORDED)
def test_a_data_set_gives_tensorflows_elements_also_across_a_checkpoint(workspace, name):
    compile_dataset(workspace, name)
    check_all_elements(workspace, name)
    half = len(RECORDED[name]) // 2
    workspace.execute("./model", *START, *read_elements(workspace, name, range(half))[0], "--save=half/model")
    calls, load = read_elements(workspace, name, range(half, len(RECORDED[name])))
    workspace.execute("./model", "--restore=half", *calls)
    assert load() == RECORDED[name][half:]


@needs_cuda
@pytest.mark.parametrize("name", ["slices", "padded", "records"])
def test_a_data_set_in_a_program_for_a_gpu(gpu_workspace, name):
    compile_dataset(gpu_workspace, name, "--target=cuda")
    check_all_elements(gpu_workspace, name)


def test_an_iterator_must_be_initialized(workspace):
    compile_dataset(workspace, "ranges")
    assert "FAILED_PRECONDITION" in workspace.execute("./model", "--call=next", status=1).stderr
    error = workspace.sluice("compile", DATASETS, "--fetch=ranges/next", "-o", "model", status=1).stderr
    assert "run the MakeIterator node with --init" in error


def test_an_iterator_takes_several_data_sets_in_turn(workspace):
    entries = [
        "--entry=low",
        "--run=start_low",
        "--entry=high",
        "--run=start_high",
        "--entry=next",
        "--fetch=either",
    ]
    calls = ["low", "next", "next", "high", "next", "low", "next"]
    printed = workspace.sluice("run", DATASETS, *entries, "--", *(f"--call={call}" for call in calls)).stdout
    assert [int(line.split()[-1]) for line in printed.splitlines()] == [0, 1, 101, 0]


def test_a_one_shot_iterator_resumes_and_rewinds(workspace):
    workspace.sluice("compile", DATASETS, "--init=total/Assign", "--fetch=fold", "-o", "model")
    unbroken = workspace.execute("./model", "--seed=3", "--repeat=all", "--log=-").stdout.splitlines()
    assert len(unbroken) == 1 + 3 * 24 // 4
    workspace.execute("./model", "--seed=3", "--repeat=7", "--save=run/model")
    resumed = workspace.execute("./model", "--restore=run", "--repeat=all", "--save=run/model").stdout
    assert resumed.split()[-1] == unbroken[-1].split(",")[1]
    assert "at the end of its data" in workspace.execute("./model", "--restore=run", "--repeat=all").stderr
    again = workspace.execute("./model", "--restore=run", "--rewind", "--repeat=all", "--log=-").stdout
    assert len(again.splitlines()) == len(unbroken)


def count_records(workspace, *flags):
    return workspace.call(["./model", *flags], {}, ["count"])[0].tolist()


def test_queue_runners_deliver_each_record_once_in_each_epoch(workspace):
    workspace.sluice("compile", *RUNNERS, "--queue-runners", "-o", "model")
    assert count_records(workspace, "--repeat=all") == [2] * 40
    # A save stops the threads between two records, so none is lost or repeated.
    assert count_records(workspace, "--repeat=all", "--save=run/model", "--save-every=1") == [2] * 40
    for calls in [1, 4, 9]:
        assert sum(count_records(workspace, f"--repeat={calls}", "--save=run/model")) == 7 * calls
        assert count_records(workspace, "--restore=run", "--repeat=all") == [2] * 40


def test_without_runners_a_dequeue_fails_at_once(workspace):
    workspace.sluice("compile", *RUNNERS, "-o", "model")
    error = workspace.execute("./model", status=1).stderr
    assert "DEADLINE_EXCEEDED" in error and "--queue-runners" in error
    assert (
        "lists no queue runners"
        in workspace.sluice("run", DATASETS, "--fetch=fold", "--queue-runners", status=1).stderr
    )


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda good: good[:-1], "the file ends within a record"),
        (lambda good: good[:5], "the file ends within a record"),
        (lambda good: good[:14] + b"?" + good[15:], "a record does not match its CRC"),
        (lambda good: b"\xff" * 8 + good[8:], "the length of a record is damaged"),
        (gzip.compress, "it looks compressed"),
    ],
)
def test_a_damaged_record_reaches_the_consumer_with_its_file_and_offset(workspace, damage, reason):
    good = frame(make_example(1))
    (workspace.folder / "b.tfrecord").write_bytes(3 * good + damage(good))
    workspace.sluice("compile", *RUNNERS, "--queue-runners", "-o", "model")
    error = workspace.execute("./model", "--repeat=all", status=1).stderr
    assert "DATA_LOSS" in error and f"b.tfrecord, at offset {3 * len(good)}: {reason}" in error


def test_damaged_compression_and_missing_files_are_errors(workspace):
    compile_dataset(workspace, "records_zlib")
    path = workspace.folder / "a.tfrecord.z"
    for content, reason in [(path.read_bytes()[:-30], "cut short"), (b"plain text", "is not compressed")]:
        path.write_bytes(content)
        error = workspace.execute("./model", *START, "--call=next", status=1).stderr
        assert "DATA_LOSS" in error and reason in error
    path.unlink()
    assert "NOT_FOUND" in workspace.execute("./model", *START, "--call=next", status=1).stderr
