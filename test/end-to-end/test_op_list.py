"""`sluice ops`, and the page that it generates."""

import json
import re
from fnmatch import fnmatchcase

from conftest import ROOT


def list_ops(workspace):
    return json.loads(workspace.sluice("ops", "--json").stdout)


def test_the_page_is_up_to_date(workspace):
    page = workspace.sluice("ops", "--markdown").stdout
    assert page == (ROOT / "docs/reference/ops.md").read_text(), (
        "run: build/bin/sluice ops --markdown > docs/reference/ops.md"
    )


def test_the_page_of_layers_is_up_to_date(workspace):
    assert workspace.sluice("ops", "--layers").stdout == (ROOT / "docs/reference/layers.md").read_text()


def test_each_op_is_listed_once_and_has_a_signature(workspace):
    names = [op["name"] for op in list_ops(workspace)]
    assert sorted(names) == sorted(set(names))
    assert names == [line.split()[0] for line in workspace.sluice("ops").stdout.splitlines()]
    rows = "".join(path.read_text() for path in (ROOT / "dialects/graph").glob("*signatures.txt"))
    assert set(names) - set(re.findall(r"([\w>]+) \|", rows)) == set()


def test_each_other_op_has_a_reason(workspace):
    table = workspace.sluice("ops", "--markdown").stdout.rpartition("| --- |")[2]
    patterns = re.findall("`(.+?)`", table)
    known = re.findall(r"^([\w>]+) \|", (ROOT / "dialects/graph/signatures.txt").read_text(), re.MULTILINE)
    others = set(known) - {op["name"] for op in list_ops(workspace)}
    assert [op for op in others if not any(fnmatchcase(op, pattern) for pattern in patterns)] == []


def test_aliases_and_no_ops_are_counted_apart(workspace):
    ops = {op["name"]: (op["kind"], op["alias_of"]) for op in list_ops(workspace)}
    assert ops["Add"] == ops["Switch"] == ops["BatchMatMul"] == ops["BatchToSpace"] == ("distinct", None)
    assert ops["AddV2"] == ("alias", "Add")
    assert ops["RefSwitch"] == ("alias", "Switch")
    assert ops["StatelessWhile"] == ("alias", "While")
    assert ops["StopGradient"] == ops["TensorArrayCloseV3"] == ("no-op", None)
    assert not {"_Watch", "_Gradient", "_Extern"} & ops.keys()


def test_wrong_flags(workspace):
    assert "--markdown" in workspace.sluice("ops", "--yaml", status=2).stderr
