import pytest
from relay import Relay

import dolab
from dolab.evaluators.backends.baselines.simple import Slip


@pytest.mark.parametrize(("risk", "steps"), [(0, 50), (0.2, 3), (0.01, 70), (1, 1)])
def test_it_finishes_the_chain_or_else_guesses(risk, steps):
    kind = dolab.OneOf(list("wxyz"))
    right = sum(Slip(risk).answer(kind, "x", steps, str(key)) == "x" for key in range(2000))
    assert right / 2000 == pytest.approx(0.25 + 0.75 * (1 - risk) ** steps, abs=0.03)


def test_in_eval_it_sees_without_fault_and_slips_anew_under_each_seed(tmp_path):
    pairs = dolab.generate(Relay, 40, style="flat", out=tmp_path / "relay.h5")
    run = dolab.evaluate(
        pairs, "baseline:slip:0.4", tmp_path / "run", tasks=["counterfactual", "perceive"], seeds=[0, 1, 2]
    )
    scores = {result["task"]: result["metrics"]["exact"] for result in run.summary["results"]}
    assert scores["perceive"]["value"] == 1
    assert 0.3 < scores["counterfactual"]["value"] < 0.65 and scores["counterfactual"]["sd"] > 0


@pytest.mark.parametrize(
    "name", ["slip", "slip:", "slip:5%", "slip:1.5", "slip:-0.1", "slip:nan", "slip:0.1"]
)
def test_it_needs_a_chance_and_a_file_with_steps(name, data, tmp_path):
    with pytest.raises(dolab.InputError, match="scene with steps" if name == "slip:0.1" else "from 0 to 1"):
        dolab.evaluate(data("pendulum"), f"baseline:{name}", tmp_path / "run")
