"""The manual's examples run."""

import os
import re
import shlex
import shutil
import sys

import numpy as np
import pytest

from conftest import MPIRUN, ROOT, SLUICE, needs_mpi


def find_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def find_examples(page):
    """Each command of the page's console blocks, with what it prints."""
    text = "".join(find_blocks(page, "console"))
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    assert examples
    return examples


def run_lines(workspace, lines):
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    printed = ""
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        printed += workspace.execute(SLUICE if program.endswith("sluice") else program, *arguments).stdout
    return printed


NUMBER = r"-?\d+\.\d+(?:e-?\d+)?|(?<=[ ,])-?\d+(?:e-?\d+)?$|(?<=,)-?\d+(?:e-?\d+)?(?=,)"


def check_examples(workspace, page):
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    for line, shown in find_examples(page):
        program, *arguments = shlex.split(line)
        status = 1 if "error:" in shown else 0
        done = workspace.execute(SLUICE if program.endswith("sluice") else program, *arguments, status=status)
        texts = [done.stderr + done.stdout, shown]
        printed_words, shown_words = (re.sub(NUMBER, "#", text, flags=re.MULTILINE) for text in texts)
        assert printed_words == shown_words
        numbers = (np.array(re.findall(NUMBER, text, re.MULTILINE), float) for text in texts)
        np.testing.assert_allclose(*numbers, rtol=1e-4, atol=1e-6, err_msg=line)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tasks/arm.md",
        "docs/tasks/keras.md",
        "docs/reference/semantics.md",
        "docs/tasks/training.md",
        "docs/tasks/debugging.md",
    ],
)
def test_the_examples_print_what_they_show(workspace, page):
    check_examples(workspace, page)


def test_the_architecture_shows_real_dumps(workspace):
    """An excerpt starts with the name of its dump, and has some of its lines in order. `...` is any text."""
    page = "docs/internals/architecture.md"
    check_examples(workspace, page)
    for excerpt in find_blocks(page, "mlir"):
        title, *shown = (line.strip() for line in excerpt.splitlines() if line.strip() != "...")
        rest = iter((workspace.folder / title.removeprefix("// ")).read_text().splitlines())
        for line in shown:
            pattern = " *" + ".*".join(map(re.escape, line.split("..."))) + r"( loc\(.*)?"
            assert any(re.fullmatch(pattern, dumped) for dumped in rest), f"{title} lacks: {line}"


@pytest.mark.parametrize(
    "page", ["docs/internals/ir.md", "docs/tasks/tf1-checkpoint.md", "docs/tasks/tfcompile.md"]
)
def test_the_commands_of_a_guide(workspace, page):
    for folder in ["docs", "test"]:
        (workspace.folder / folder).symlink_to(ROOT / folder)
    script = "".join(find_blocks(page, "sh"))
    assert "sluice" in script
    workspace.execute("bash", "-ec", f'PATH="{SLUICE.parent}:$PATH"\n{script}')


@pytest.mark.parametrize("page", ["README.md", "docs/tasks/python.md"])
def test_the_python_examples(workspace, page):
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    workspace.environment["PYTHONPATH"] = str(SLUICE.parents[1] / "python")
    script = "".join(find_blocks(page, "python"))
    assert "sluice" in script
    workspace.execute(sys.executable, "-W", "error", "-c", script)


@pytest.mark.skipif("SLUICE_GUESSLANG" not in os.environ, reason="it needs the path of Guesslang's wheel")
def test_the_tutorial(workspace):
    """The wheel is the one that its first command downloads. A line of `...` stands for any lines."""
    page = "docs/tutorial.md"
    shutil.copy(os.environ["SLUICE_GUESSLANG"], workspace.folder)
    (workspace.folder / "main.c").write_text(find_blocks(page, "c")[0])
    _, unpack = find_blocks(page, "sh")[0].splitlines()
    run_lines(workspace, [unpack])
    for line, shown in find_examples(page):
        program, *arguments = shlex.split(line)
        done = workspace.execute(SLUICE if program == "sluice" else program, *arguments)
        pattern = r"(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, done.stderr + done.stdout), line


def read_prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def list_links(page):
    """The file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in links]


PAGES = sorted(ROOT.glob("docs/**/*.md"))
GUIDES = [*sorted(ROOT.glob("compiler/*/README.md")), ROOT / "dialects/README.md", ROOT / "runtime/README.md"]


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *PAGES, *GUIDES], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for file, anchor in list_links(page):
        assert file.exists(), f"there is no {file}"
        if anchor:
            titles = re.findall(r"^#+ (.*)", read_prose(file), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in anchors, f"there is no {file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_named_sources_exist(page):
    folders = "cmake|compiler|dialects|docs|python|runtime|test|tools"
    for path in re.findall(rf"`((?:{folders})/[\w./-]*)", read_prose(page)):
        assert (ROOT / path).exists(), f"there is no {path}"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {file for file, _ in list_links(index)} == {index}


def test_the_c_example(workspace):
    (workspace.folder / "main.c").write_text(find_blocks("docs/reference/c-interface.md", "c")[0])
    run_lines(workspace, find_blocks("docs/reference/c-interface.md", "sh")[0].splitlines())
    assert workspace.execute("env", "LD_LIBRARY_PATH=.", "./main").stdout == "0.99\n"


@needs_mpi
def test_the_example_of_replicas(job_workspace):
    bars = np.float32([np.outer(np.eye(4)[index % 4], np.ones(4)) for index in range(128)])
    np.save(job_workspace.folder / "images.npy", np.concatenate([bars, bars.swapaxes(1, 2)])[..., None])
    np.save(job_workspace.folder / "labels.npy", np.int32([0] * 128 + [1] * 128))
    lines = find_blocks("docs/tasks/distributed.md", "sh")[0].replace("mpirun", str(MPIRUN)).splitlines()
    assert "loss" in run_lines(job_workspace, lines)
    assert (job_workspace.folder / "run/checkpoint").exists()
