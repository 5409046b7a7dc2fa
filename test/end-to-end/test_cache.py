"""The cache of `sluice run`, and the warnings that it keeps."""

import re
import shlex

import numpy as np
import pytest

import sluice
from conftest import ROOT, SLUICE
from text_graphs import node, placeholder

PRODUCT = placeholder("x", 400) + placeholder("w", 400) + node("y", "Mul", "x", "w")
RACE = [ROOT / "docs/examples/two_writes.pb", "--run=one", "--run=two"]


def list_programs(workspace):
    return {path: path.stat().st_ino for path in workspace.folder.glob("cache/llvmcache-*")}


def test_each_byte_of_a_large_constant_counts(workspace):
    (workspace.folder / "graph.pbtxt").write_text(PRODUCT)
    first = np.arange(400, dtype=np.float32)
    second = np.where(first == 250, 0, first)
    np.savez(workspace.folder / "w.npz", first=first, second=second)
    for key, weights in [("first", first), ("second", second)]:
        command = [SLUICE, "run", "graph.pbtxt", "--feed=x", "--fetch=y", f"--bind=w=w.npz:{key}", "--"]
        [result] = workspace.call(command, {"x": np.ones(400, np.float32)}, ["y"])
        np.testing.assert_array_equal(result, weights)


def test_a_model_from_a_pipe_is_not_taken_for_another(workspace):
    for op, printed in [("Neg", "[-3]"), ("Square", "[9]")]:
        graph = shlex.quote(placeholder("x", 1) + node("y", op, "x"))
        script = f"echo {graph} | {SLUICE} run /dev/stdin --feed=x --fetch=y -- '--input=x=[3]'"
        assert printed in workspace.execute("bash", "-c", script).stdout


def test_each_flag_counts(workspace):
    for count, flags in enumerate([[], ["--disable=fuse"], ["--cpu=x86-64"], ["--races=ignore"]], 1):
        workspace.sluice("run", *RACE, *flags)
        assert len(list_programs(workspace)) == count
    workspace.sluice("run", *RACE, "--races=error", status=1)


def test_a_cached_run_warns_too(workspace):
    said = workspace.sluice("run", *RACE).stderr
    programs = list_programs(workspace)
    assert said.endswith(" [race]\n")
    (workspace.folder / "same.pb").symlink_to(RACE[0])
    assert workspace.sluice("run", "same.pb", *RACE[1:]).stderr == said.replace(str(RACE[0]), "same.pb")
    assert list_programs(workspace) == programs


def test_python_gets_the_ids(tmp_path, monkeypatch):
    monkeypatch.setenv("SLUICE_CACHE_DIR", str(tmp_path))
    for _ in range(2):
        with pytest.warns(sluice.CompileWarning) as caught:
            sluice.compile(RACE[0], run=["one", "two"])
        assert [item.message.id for item in caught] == ["race"]


def test_the_manual_lists_the_id_of_every_warning():
    sources = "".join(path.read_text() for path in (ROOT / "compiler").rglob("*.cpp"))
    assert "emitWarning" not in sources
    page = (ROOT / "docs/reference/command-line.md").read_text()
    section = page.partition("## Warnings")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`([a-z-]+)`(?=,| \|)", section))
    assert listed == set(re.findall(r'\bwarn\([^;"]*,\s+"([a-z-]+)"\)', sources))


def test_only_its_user_can_read_the_cache(workspace):
    workspace.execute("bash", "-c", 'umask 0; "$@"', "_", SLUICE, "run", *RACE)
    [program] = list_programs(workspace)
    assert (program.stat().st_mode | program.parent.stat().st_mode) & 0o077 == 0


def test_the_default_folder_becomes_private(workspace):
    folder = workspace.folder / "sluice"
    folder.mkdir(0o755)
    workspace.environment |= {"SLUICE_CACHE_DIR": "", "XDG_CACHE_HOME": str(workspace.folder)}
    workspace.sluice("run", *RACE)
    assert folder.stat().st_mode & 0o077 == 0
