"""A dry run's counts are those that a server then sees, and written templates give the same prompts."""

import json

import pytest
from mock_openai import MockOpenAI
from vlm_toy import write_toy

import dolab


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


@pytest.mark.parametrize("settings", [{}, {"cot": True}, {"images": False}])
def test_the_uncached_requests_are_those_that_are_then_sent(toy, tmp_path, settings):
    with MockOpenAI(lambda call: "No" if "Yes or No" in call.text else "fan") as server:
        asked = {
            "options": dolab.ModelOptions(base_url=server.url, revision="1"),
            "shots": [0, 1],
            "seeds": [0, 1],
        }
        asked |= {"tasks": ["structure", "target"], **settings}
        dolab.evaluate(toy, "openai:m", tmp_path / "first", limit=1, **asked)
        earlier = len(server.calls)
        found = dolab.preview(toy, "openai:m", limit=3, **asked)
        assert len(server.calls) == earlier
        dolab.evaluate(toy, "openai:m", tmp_path / "second", limit=3, **asked)
        assert 0 < len(server.calls) - earlier == found["uncached"] < found["requests"]
        assert dolab.preview(toy, "openai:m", limit=3, **asked)["usage"] == {"input": 0, "output": 0}
        assert dolab.preview(toy, "openai:m", limit=3, cache=False, **asked)["uncached"] == found["requests"]


def test_a_dry_run_prices_its_tokens_and_says_how(toy, cli):
    flags = ("eval", toy, "--task", "target", "--limit", 1, "--dry-run")
    flags += ("--price", "2,10", "--max-tokens", 256)
    found = json.loads(cli(*flags, "--json").out)
    text = found["cells"][0]["messages"][0]["text"].replace("[image]\n", "")
    tokens = found["usage"]["input"]
    assert len(text) / 4 < tokens < len(text) / 3 and found["usage"]["output"] == 1
    assert found["cost"] == pytest.approx((2 * tokens + 10) / 1e6)
    assert found["at_limit"]["cost"] == pytest.approx((2 * tokens + 10 * 256) / 1e6)
    assert all(words in cli(*flags).out for words in ("They cost about", "a token for every 4 characters"))


def test_a_dry_run_goes_on_without_a_model_that_cannot_be_opened(toy, cli, tmp_path):
    outcome = cli("eval", toy, "--model", f"python:{tmp_path}/absent.py:model", "--dry-run")
    assert (outcome.code, "counted as uncached" in outcome.err) == (0, True)


def test_written_templates_give_the_same_prompts_until_they_are_edited(toy, cli, tmp_path):
    folder = tmp_path / "prompts"
    assert cli("templates", "-o", folder).code == 0
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", templates=folder, limit=1)
    assert run.settings["own_templates"] == {}
    (folder / "reason.jinja").write_text("Think it over.")
    outcome = cli("templates", "-o", folder)
    assert (outcome.code, "--force" in outcome.err) == (2, True)
    assert "Think it over." in cli("eval", toy, "--templates", folder, "--cot", "--dry-run").out
