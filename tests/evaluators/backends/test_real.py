"""SmolVLM through `dolab eval`, in this process and behind a real `transformers serve`."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from asking import answers, ask

import dolab
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import Decoding, Picture
from dolab.evaluators.backends.options import ModelOptions

pytestmark = pytest.mark.real_model
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def smolvlm():
    with closing(load_model(f"hf:{SMOLVLM}", ModelOptions(device="cpu"))) as backend:
        yield backend


def records(run):
    return [json.loads(line) for line in (run / "records.jsonl").read_text().splitlines()]


def untiled_copy(revision, folder):
    """The checkpoint with tiling off, for which the server has no switch."""
    from huggingface_hub import hf_hub_download

    folder.mkdir()
    for path in Path(hf_hub_download(SMOLVLM, "config.json", revision=revision)).parent.iterdir():
        if path.name == "preprocessor_config.json":
            (folder / path.name).write_text(
                json.dumps(json.loads(path.read_text()) | {"do_image_splitting": False})
            )
        else:
            (folder / path.name).symlink_to(path)
    return folder


@contextmanager
def transformers_serve(model, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("w") as output:
        server = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 600
        while not _healthy(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


def _healthy(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def test_smolvlm_sees_the_picture_whether_it_writes_or_ranks(smolvlm):
    colours = {"red": (220, 20, 20), "blue": (20, 20, 220)}
    for name, colour in colours.items():
        picture = Picture(lambda colour=colour: np.full((96, 96, 3), colour, np.uint8))
        question = picture, "What colour is this picture? Answer with one word."
        written, ranked = answers(smolvlm, [ask(*question), ask(*question, options=("green", *colours))])
        assert (written.text.lower().strip("."), written.status, ranked.text) == (name, "ok", name)
    assert smolvlm.notes()["path"] == "shared"
    assert len(smolvlm.identity()["revision"]) == 40


def test_smolvlm_plays_an_episode(smolvlm, tmp_path):
    parameters = {"wires": "hidden", "lamps": 3}
    boards = dolab.generate("gates", 3, size=96, style="flat", parameters=parameters, out=tmp_path / "a.h5")
    settings = {"tasks": "experiment", "trials": 1, "scoring": "structured", "limit": 1}
    (record,) = dolab.evaluate(boards, smolvlm, tmp_path / "run", **settings).records()
    assert [each["status"] for each in (*record["turns"], record)] == ["ok", "ok"]


def test_hf_and_a_real_server_give_the_same_replies_with_shots_reasoning_and_a_second_turn(
    smolvlm, cli, data, tmp_path
):
    # On this row the model names one variable of four and stops, which calls for a second turn.
    flags = [data("flow"), "--task=counterfactual", "--shots=1", "--cot", "--limit=1", "--max-tokens=10"]
    assert cli("eval", *flags, "--model", f"hf:{SMOLVLM}", "--device", "cpu", "-o", tmp_path / "hf").code == 0
    run = json.loads((tmp_path / "hf" / "run.json").read_text())
    assert run["model_identity"] == smolvlm.identity()
    assert run["model_identity"]["tiling"] is False

    folder = untiled_copy(smolvlm.identity()["revision"], tmp_path / "smolvlm")
    with transformers_serve(folder, tmp_path / "server.log") as url:
        served = cli(
            "eval", *flags, "--model", f"openai:{folder}", "--base-url", url, "-o", tmp_path / "served"
        )
        with closing(load_model(f"openai:{folder}", ModelOptions(base_url=url))) as backend:
            (free,) = answers(backend, [ask("Is snow white? Answer yes or no.", decoding=Decoding(None))])
        assert (free.status, "adapted" in backend.notes()) == ("ok", False)
        with pytest.raises(dolab.InputError, match="does not serve this model"):
            answers(load_model("openai:another", ModelOptions(base_url=url)), [ask("Hello")])
    assert served.code == 0, served.err

    (here,), (there,) = records(tmp_path / "hf"), records(tmp_path / "served")
    for stage in ("reasoning", "reply"):
        assert here[stage].strip() == there[stage].strip() != ""
    # Only hf: holds the second turn to the schema, so from there on they differ.
    assert here["restatement"].lstrip().startswith("{") and there["restatement"]
    assert there["usage"]["input"] == pytest.approx(here["usage"]["input"], abs=10)
    assert 3 <= there["usage"]["output"] <= 30
