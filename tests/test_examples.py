"""The notebook and the script that scores a representation."""

import runpy
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from scipy.linalg import hadamard

import dolab

EXAMPLES = Path(__file__).parents[1] / "examples"
script = runpy.run_path(str(EXAMPLES / "score_representation.py"))


def printed(notebook):
    return [each.text for cell in notebook.cells for each in cell.get("outputs", ()) if "text" in each]


def test_the_notebook_runs_and_prints_what_it_has_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    stored = printed(notebook)
    assert nbformat.writes(notebook).count("data:image/png") == 6
    nbclient.execute(notebook, cwd=str(tmp_path), coalesce_streams=True)
    assert printed(notebook) == stored, "Renew it with: jupyter execute --inplace examples/tour.ipynb"


@pytest.fixture(scope="module")
def pairs(data):
    return dolab.open_pairs(data("pendulum", n=200, size=64))


def test_mcc_forgives_order_and_scale_but_not_mixing(pairs):
    values = pairs.read("before/values")
    standard = values / values.std(axis=0)
    apart, mixed = (script["score"](codes, pairs) for codes in (-3 * values[:, ::-1], standard @ hadamard(4)))
    assert np.allclose([apart["MCC"], apart["linear R²"], mixed["linear R²"]], 1)
    assert mixed["MCC"].max() < 0.95  # the variables correlate, so a mixture still resembles one


def test_noise_scores_nothing_and_so_does_a_variable_without_a_code(pairs):
    noise = script["score"](np.random.default_rng(0).normal(size=(len(pairs), 40)), pairs)
    assert max(each.mean() for each in noise.values()) < 0.15
    assert np.allclose(script["score"](pairs.read("before/values")[:, 1:2], pairs)["MCC"], [0, 1, 0, 0])


def test_the_script_scores_its_own_codes_and_refuses_those_of_other_rows(pairs, tmp_path, capsys):
    script["main"](pairs.path)
    name, *scores = capsys.readouterr().out.splitlines()[-1].split()
    assert name == "mean" and 0.2 < float(scores[0]) < 1
    np.save(tmp_path / "codes.npy", np.ones((3, 4)))
    with pytest.raises(SystemExit, match="each of the 200"):
        script["main"](pairs.path, tmp_path / "codes.npy")
