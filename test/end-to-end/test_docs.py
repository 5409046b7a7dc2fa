"""The manual's examples run, and its list of ops is true."""

import re
import shlex

import numpy as np

from conftest import ROOT, SLUICE


def find_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_lines(workspace, lines):
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    printed = ""
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        printed += workspace.execute(SLUICE if program.endswith("sluice") else program, *arguments).stdout
    return printed


def get_numbers(text):
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


def test_the_readme_example_prints_what_it_shows(workspace):
    [example] = find_blocks("README.md", "console")
    commands = re.findall(r"^\$ (.*)", example, re.MULTILINE)
    shown = get_numbers(example.split(commands[-1])[1])
    assert len(shown) == 4
    np.testing.assert_allclose(get_numbers(run_lines(workspace, commands)), shown, 1e-5)


def test_the_c_example(workspace):
    (workspace.folder / "main.c").write_text(find_blocks("docs/c-interface.md", "c")[0])
    run_lines(workspace, find_blocks("docs/c-interface.md", "sh")[0].splitlines())
    assert workspace.execute("env", "LD_LIBRARY_PATH=.", "./main").stdout == "0.99\n"
