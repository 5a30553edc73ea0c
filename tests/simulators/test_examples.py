"""The scaffold, the tutorial's scene and `ramp` get every task with no other edit."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from authored import SEESAW, scaffold
from places import ROOT

import dolab as dl
from dolab.simulators.loading import BUILT_IN

FOREIGN_FORMATS = "causalvlbench"
HIDE_THE_SPEED = [
    ('range=(2, 7), unit="marks"', "range=(2, 7), hidden=True"),
    ('SPEED, LANDING = "post height", "launch speed"', 'SPEED, LANDING = "post height", "gust"'),
    ("launch_speed", "gust"),
]


def formatted_lines(file, width):
    command = [sys.executable, "-m", "ruff", "format", "--isolated", f"--line-length={width}", "-"]
    return subprocess.run(command, input=file.read_bytes(), capture_output=True, check=True).stdout.count(
        b"\n"
    )


@pytest.mark.parametrize("width", [88, 110])
def test_the_scaffold_and_the_seesaw_are_short(tmp_path, width):
    assert formatted_lines(dl.new_scene("9" + "w" * 47, tmp_path / "long.py"), width) <= 80
    assert formatted_lines(SEESAW, width) < 80


def test_the_tutorial_quotes_the_seesaw_as_it_is():
    quoted = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs" / "scenes.md").read_text(), re.M | re.S)
    assert quoted and all(code in SEESAW.read_text() for code in quoted)


def test_the_scaffold_passes_the_checker_as_written(cli, tmp_path):
    assert cli("new-scene", "my-scene", "-o", tmp_path / "mine.py").code == 0
    result = cli("check-scene", tmp_path / "mine.py", "--json")
    assert result.code == 0 and {check["status"] for check in json.loads(result.out)["checks"]} == {"passed"}


@pytest.mark.parametrize(
    "name", ["3 body", "none", "class", "Newton's cradle", "größe", "振り子", "dl", "x²"]
)
def test_odd_names_give_scenes_that_load(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert dl.load_scene(dl.new_scene(name)).name == name.replace("²", "2")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("", "a.py"),
        ("--", "a.py"),
        ('a"b', "a.py"),
        ("a/b", "a.py"),
        ("w" * 49, "a.py"),
        ("Ramp", "a.py"),
        ("a", "a.txt"),
    ],
)
def test_bad_names_write_nothing(tmp_path, name, file):
    with pytest.raises(dl.InputError):
        dl.new_scene(name, tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_by_force(cli, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("my work")
    refused = cli("new-scene", "mine", "-o", file)
    assert refused.code == 2 and "--force" in refused.err and file.read_text() == "my work"
    assert cli("new-scene", "mine", "-o", file, "--force").code == 0 and "class Mine(" in file.read_text()


@pytest.mark.parametrize("which", ["ramp", "seesaw", "scaffold", "hidden"])
def test_audit_and_oracle_after_the_scenes_code_is_deleted(tmp_path, which):
    if which == "seesaw":
        source = Path(shutil.copy(SEESAW, tmp_path))
    else:
        source = which if which == "ramp" else scaffold(tmp_path, *HIDE_THE_SPEED * (which == "hidden"))
    file = tmp_path / "pairs.h5"
    dl.generate(source, n=20, size=96, style="flat", out=file).close()
    if which != "ramp":
        source.unlink()
    assert dl.audit(file)["ok"]
    for protocol in ("paper", "strict"):
        run = dl.evaluate(
            file, model="baseline:oracle", protocol=protocol, shots=[0, 2], out=tmp_path / protocol
        )
        results = run.summary["results"]
        assert len({result["task"] for result in results}) == 4
        assert {result["metrics"]["accuracy"]["value"] for result in results} == {1.0}
        assert "gust" not in (tmp_path / protocol / "records.jsonl").read_text()
    if which == "hidden":
        with dl.open_pairs(file) as pairs:
            assert all(2 <= pair.before.values["gust"] <= 7 and pair.target != "gust" for pair in pairs)


def test_a_suite_from_a_users_scene(cli, tmp_path):
    options = ("-n", 2, "--size", 96, "--style", "flat", "-o", tmp_path / "suite.h5")
    assert cli("cf", "build", "simulated", "--scene", scaffold(tmp_path), *options).code == 0
    assert json.loads(cli("info", tmp_path / "suite.h5", "--json").out)["n"] == 2


def test_only_a_scenes_own_file_names_its_variables():
    names = {name for scene in BUILT_IN for name in dl.load_scene(scene).scm.names}
    pattern = re.compile("|".join(rf"\b{name.replace(' ', '[ _-]')}\b" for name in names), re.IGNORECASE)
    sources = [
        path
        for folder in ("scm", "simulators", "datasets", "evaluators", "cli")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".jinja", ".js", ".html") and not path.parent.name.endswith("scenes")
    ]
    named = {
        str(path): pattern.findall(path.read_text()) for path in sources if FOREIGN_FORMATS not in path.name
    }
    assert len(named) > 100 and {path: found for path, found in named.items() if found} == {}


@pytest.mark.parametrize("path", sorted(ROOT.glob("simulators/scenes/*.py")), ids=lambda path: path.stem)
def test_built_in_scenes_use_only_the_public_interface(path):
    tree = ast.parse(path.read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level > 1]
    assert {ast.unparse(node) for node in imports} <= {"from .. import kit as dl"}
    assert set(re.findall(r"\bdl\.(\w+)", path.read_text())) <= set(dl.__all__)
    private = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr[0] == "_"]
    assert all(ast.unparse(node.value) in ("self", "super()") for node in private)
