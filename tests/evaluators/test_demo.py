import importlib
import shlex

import pytest

demo = importlib.import_module("dolab.evaluators.checks.demo")


@pytest.fixture(autouse=True)
def small(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "SLIP_QUESTIONS", 4)
    monkeypatch.setattr(demo, "PAIRS", 34)


def test_it_prints_one_screen_that_ends_with_commands_that_work(cli):
    done = cli("demo", "--model", "baseline:oracle")
    lines = done.out.splitlines()
    assert done.code == 0 and len(lines) <= 30 and max(map(len, lines)) <= 100
    assert "100.0 [" in done.out and "This one is." in done.out and "baseline:slip:0.05" in done.out
    for line, little in zip(lines[-2:], ("--limit", "--questions"), strict=True):
        assert cli(*shlex.split(line.replace("MODEL", "baseline:random"))[1:], little, 1).code == 0


def test_without_its_model_it_still_teaches_and_says_why(tmp_path, cli):
    done = cli("demo", "--limit", 2, "--model", "python:absent.py:model")
    assert done.code == 1 and "baselines only" in done.err and "absent.py" in done.err
    assert "baseline:random" in done.out and "This one is not." in done.out
    assert "Causal horizon" in (tmp_path / "demo/report.html").read_text(encoding="utf-8")
