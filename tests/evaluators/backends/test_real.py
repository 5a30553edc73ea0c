"""SmolVLM in this process, and its processor and chat template behind a real `transformers serve`."""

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
import torch
import transformers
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


def small_copy(revision, folder):
    """SmolVLM's processor around small random weights, whose few words depend on all that they are given.

    Tiling is off, since the server has no switch for it.
    """
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, revision=revision)
    processor.image_processor.do_image_splitting = False
    processor.save_pretrained(folder)
    config = transformers.AutoConfig.from_pretrained(SMOLVLM, revision=revision)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config.vision_config.update(sizes)
    config.text_config.update(sizes | {"num_key_value_heads": 1, "head_dim": 16})
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype="float32").requires_grad_(
        False
    )
    for name, weights in model.named_parameters():
        if weights.ndim > 1:
            weights.normal_(0, 0.5)
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            weights[0] = 0
    # No layer writes a token's first number, so that alone says whether the reply ends there. It goes on
    # after the prompt's last colon.
    stop, embeddings = processor.tokenizer.eos_token_id, model.get_input_embeddings().weight
    embeddings[:, 0] = torch.where(torch.rand(len(embeddings)) < 0.4, 1, -1)
    embeddings[processor.tokenizer.convert_tokens_to_ids(":"), 0] = -1
    model.lm_head.weight[stop] = 1e5 * torch.eye(32)[0]
    model.generation_config = transformers.GenerationConfig(eos_token_id=stop)
    model.save_pretrained(folder)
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
    identity = json.loads((tmp_path / "run" / "run.json").read_text())["model_identity"]
    assert (identity, identity["tiling"]) == (smolvlm.identity(), False)


def test_hf_and_a_real_server_give_the_same_replies_with_shots_reasoning_and_a_second_turn(
    smolvlm, cli, data, tmp_path
):
    folder = small_copy(smolvlm.identity()["revision"], tmp_path / "smolvlm")
    flags = [data("flow"), "--task=counterfactual", "--shots=1", "--cot", "--limit=1", "--max-tokens=10"]
    assert cli("eval", *flags, "--model", f"hf:{folder}", "--device", "cpu", "-o", tmp_path / "hf").code == 0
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
