"""The script that tells whether a change of the compiler changes its code."""

from conftest import ROOT, SLUICE


def test_only_a_change_in_the_code_is_reported(workspace):
    cases = workspace.folder / "cases"
    cases.mkdir()
    (cases / "net.args").write_text(f"{ROOT}/docs/examples/conv_net.pb --init init --run train")
    for name, flags in [("same", ""), ("unfused", "--disable=fuse")]:
        (workspace.folder / name).write_text(f'#!/bin/sh\nexec {SLUICE} "$@" {flags}\n')
        (workspace.folder / name).chmod(0o755)

    def compare(name, status):
        return workspace.execute(ROOT / "tools/compare-builds", SLUICE, name, cases, status=status).stdout

    assert compare("same", 0) == "0 of 1 cases differ\n"
    assert "net.args" in compare("unfused", 1)
