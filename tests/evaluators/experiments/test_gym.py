from contextlib import closing

import gymnasium
import numpy as np
import PIL.Image
import pytest
from gymnasium.utils.env_checker import check_env

import dolab
from dolab.evaluators.gym import ExperimentEnv

NAME = "dolab.evaluators.gym:dolab/Experiment-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("state", ["image", "text"])
def test_gymnasiums_checker_passes(boards, state):
    with gymnasium.make(NAME, file=str(boards.path), trials=2, state=state) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("copy", [True, False])
def test_an_async_vector_environment_plays_as_a_sync_one(boards, copy):
    def play(mode):
        settings = {"file": str(boards.path), "trials": 1, "render_mode": None}
        with closing(gymnasium.make_vec(NAME, 2, mode, {"copy": copy}, **settings)) as envs:
            seen, _ = envs.reset(seed=0)
            yield tuple(seen["prompt"]), seen["image"].tobytes()
            for reply in ("Links: none", "Links: none", "after the end"):
                seen, rewards, over, *_ = envs.step(("Answer: stop", reply))
                yield tuple(seen["prompt"]), seen["image"].tobytes(), rewards.tolist(), over.tolist()

    turns = list(play("async"))
    assert turns == list(play("sync"))
    assert ["Trials left: 1" in turn[0][0] for turn in turns] == [True, False, False, True]


def test_a_render_mode_is_refused_with_where_the_picture_is(boards):
    with pytest.raises(dolab.InputError, match="observation"):
        ExperimentEnv(boards.path, render_mode="human")


def test_it_is_the_episode_of_a_run(boards, tmp_path):
    run = dolab.evaluate(boards, "baseline:greedy-trials", tmp_path, tasks="experiment", trials=2, limit=3)
    with gymnasium.make(NAME, file=str(boards.path), trials=2, reward="edge_f1") as env:
        for record in run.records():
            seen, _ = env.reset(options={"position": record["index"]})
            for turn in (*record["turns"], record):
                assert seen["prompt"] == turn["prompt"]
                kept = PIL.Image.open(tmp_path / "pictures" / f"{turn['picture']}.png")
                assert np.array_equal(seen["image"], kept)
                seen, reward, over, _, info = env.step(turn["reply"])
                assert (over, reward) == (
                    (True, record["scores"]["edge_f1"]) if turn is record else (False, 0)
                )
            assert info["scores"] == record["scores"]
        with pytest.raises(dolab.InputError, match="reset"):
            env.step("Answer: stop")
