import importlib

import dolab

demo = importlib.import_module("dolab.evaluators.checks.demo")


def test_without_its_model_the_demo_still_teaches_and_says_why(tmp_path, monkeypatch, cli):
    for name, value in {"SCENES": ("pendulum",), "PAIRS": 5, "CF_GROUPS": 1, "SLIP_QUESTIONS": 4}.items():
        monkeypatch.setattr(demo, name, value)
    done = cli("demo", "-o", tmp_path, "--limit", 1, "--model", f"python:{tmp_path / 'absent.py'}:model")
    assert done.code == 1 and "baselines only" in done.err and "absent.py" in done.err
    first_screen = (tmp_path / "report.html").read_text().partition('<section id="horizon"')[0]
    assert "Causal horizon: mirrors" in first_screen and "Seeing or reasoning?" in first_screen
    assert "Seeing or reasoning?" in done.out and "baseline:slip:0.05" in done.out
    (pictures,) = tmp_path.glob("runs/pictures-*")
    assert dolab.Run(pictures).settings["scoring"] == "structured"
