"""Naming a model, python: models, and what is said when a model cannot be loaded."""

import json
import shutil

import huggingface_hub
import pytest
import safetensors.torch
from asking import answers, ask, in_order, picture, schema
from places import ROOT
from tiny_vlm import save_tiny_vlm

import dolab
from dolab import CheckFailed, InputError
from dolab.cli.declared import filled
from dolab.evaluators.backends.cache import answer_all
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import Decoding
from dolab.evaluators.backends.options import ModelOptions

EXAMPLE = ROOT / "examples" / "own_model.py"


@pytest.fixture
def own(tmp_path):
    def load(source, name="model", encoding="utf-8"):
        path = tmp_path / "my models" / "own.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(source, encoding)
        return load_model(f"python:{path}:{name}")

    return load


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("owner/model", "Did you mean hf:owner/model"),
        ("opnai:gpt", "Did you mean 'openai'"),
        ("hf:", "Write hf:ID_OR_FOLDER"),
        ("baseline:oracle", "cannot be used here"),
        ("python:own.py", "Write python:FILE.py:OBJECT"),
        ("python:absent.py:model", "no file absent.py"),
        (f"python:{EXAMPLE}:anser", "Did you mean 'answer'"),
        ("hf:./no/such/folder", "neither a folder nor a Hub id"),
        (f"hf:{EXAMPLE.parent}", "no config.json"),
        (f"python:{EXAMPLE.parents[1] / 'README.md'}:model", "not a Python file"),
        ("openai:caf\udce9", "not text"),
        (3, "cannot be called"),
    ],
)
def test_a_bad_name_gets_its_remedy(model, message):
    with pytest.raises(InputError, match=message):
        load_model(model)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"concurrency": 0}, "`concurrency` should be greater than or equal to 1, not 0"),
        ({"batch_size": -1}, "`batch_size`"),
        ({"timeout": float("nan")}, "`timeout`"),
        ({"dtype": "bfloat"}, "Did you mean 'bfloat16'"),
        ({"extra_body": "{effort: low}"}, "not JSON"),
        ({"extra_body": "[1]"}, "`extra_body` should be"),
    ],
)
def test_a_bad_option_names_its_argument(flags, message):
    with pytest.raises(InputError, match=message):
        filled(ModelOptions, dict.fromkeys(vars(ModelOptions())) | flags)


def test_the_example_runs_through_the_command(cli, data, tmp_path):
    outcome = cli(
        "eval",
        data("pendulum"),
        "--model",
        f"python:{EXAMPLE}:answer",
        "--task",
        "structure",
        "--limit",
        1,
        "-o",
        tmp_path / "run",
    )
    assert outcome.code == 0
    (result,) = json.loads((tmp_path / "run" / "summary.json").read_text())["results"]
    assert result["counts"]["ok"] == 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_function_gets_the_messages_and_the_settings_that_it_names(own, encoding, capsys):
    source = """
def model(messages, seed):
    print("thinking")
    text, image = messages[-1]["content"]
    return f"é {text['text']} {image['image'].size} {seed}"
"""
    (reply,) = answers(own(source, encoding=encoding), [ask("see", picture(0), decoding=Decoding(8, 1.0, 0))])
    assert reply.text == "é see (32, 32) 0"
    assert capsys.readouterr().out == ""


def test_a_class_starts_at_the_first_request_and_may_rank(own):
    source = """
class Model:
    version = 7
    def __init__(self):
        raise OSError("no weights")
    def __call__(self, messages): ...
    def rank(self, messages, options):
        return [-len(option) for option in options]
"""
    backend = own(source, "Model")
    assert (backend.identity()["version"], backend.ranks_options) == ("7", True)
    with pytest.raises(InputError, match=r"no weights \(own.py, line 5\)"):
        answers(backend, [ask("question")])
    (reply,) = answers(own(source.replace("raise ", ""), "Model"), [ask("question", options=("Yes", "No"))])
    assert (reply.text, reply.log_likelihoods) == ("No", (-3, -2))


def test_an_error_in_the_model_fails_one_request_and_names_the_line(own):
    backend = own(
        "def model(messages):\n    return {'a': 'Yes', 'b': None}[messages[0]['content'][0]['text']]"
    )
    good, empty, raised = answers(backend, [ask(text) for text in "abc"])
    assert (good.status, empty.status, raised.status) == ("ok", "failed", "failed")
    assert "NoneType" in empty.error
    assert raised.error == "KeyError: 'c' (own.py, line 2)"


@pytest.mark.parametrize("source", ["\ndef model(:", "\nimport absent_module", "\nraise SystemExit(3)"])
def test_an_error_in_the_file_names_the_line(own, source):
    with pytest.raises(InputError, match=r"own.py, line 2"):
        own(source)


def test_an_edited_file_and_a_second_closure_get_no_stale_replies(own):
    def constant(text):
        return load_model(lambda messages: text)

    for make in (lambda text: own(f"model = lambda messages: {text!r}"), constant):
        for text in "ab":
            assert in_order(answer_all(make(text), [(0, ask("question"))]), 1)[0].text == text


@pytest.mark.parametrize(
    ("version", "revision", "second"),
    [("", None, "new"), ("model.version = 1", None, "old"), ("", "a", "old")],
)
def test_a_files_replies_are_reused_only_if_its_weights_are_pinned(version, revision, second, tmp_path):
    weights, path = tmp_path / "weights", tmp_path / "own.py"
    path.write_text(
        f"import pathlib\nmodel = lambda _: pathlib.Path({str(weights)!r}).read_text()\n{version}"
    )
    for text, label, expected in (
        ("old", revision, "old"),
        ("new", revision, second),
        ("newer", "b", "newer"),
    ):
        weights.write_text(text)
        backend = load_model(f"python:{path}:model", ModelOptions(revision=label))
        assert in_order(answer_all(backend, [(0, ask("question"))]), 1)[0].text == expected


def test_a_function_gets_numbers_for_no_limit_and_its_own_sampling():
    def forwards(messages, max_tokens, temperature=0.6):
        asked.append(max_tokens)
        if max_tokens > 16384:
            raise ValueError(f"max_tokens is too large: {max_tokens}. The most is 16384.")
        return f"{max_tokens} {temperature}"

    asked, request = [], ask("question", decoding=Decoding(None, None))
    (reply,) = answers(
        load_model(lambda _, max_tokens, temperature: f"{max_tokens} {temperature}"), [request]
    )
    assert reply.text == "1048576 1.0"
    backend = load_model(forwards)
    assert [reply.text for reply in answers(backend, [request] * 2)] == ["16384 0.6"] * 2
    assert asked.count(2**20) == 1
    assert backend.notes() == {"decoding": {"max_tokens": 16384, "temperature": 0.6}}
    assert answers(backend, [ask("question", decoding=Decoding(20000))])[0].status == "failed"


NOTEBOOK = """
import functools
WORD, calls, log = "Yes", 0, []
def helper(): return "" + WORD
def function(messages, end="."):
    global calls
    calls += 1
    log.append(messages)
    return [helper() for _ in "a"][0] + end
def make(text): return lambda messages: text
closure = make("left")
partial = functools.partial(function, end="!")
class Model:
    def __init__(self, weights): self.weights, self.calls = weights, 0
    def __call__(self, messages):
        self.calls += 1
        return self.weights + "?"
instance = Model("a.pt")
method = instance.__call__
"""


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("function", "[0] + end", "[0] * end"),
        ("function", '"" + WORD', '"No" + WORD'),
        ("function", '"Yes"', '"No"'),
        ("function", '"."', '","'),
        ("closure", "left", "right"),
        ("partial", '"!"', '"?"'),
        ("instance", "a.pt", "b.pt"),
        ("method", '"?"', '"!"'),
    ],
)
def test_a_redefined_callable_is_another_model_and_one_that_has_run_is_not(name, old, new):
    def define(source):
        exec(source, namespace := {"__name__": "notebook"})
        return namespace[name]

    model = define(NOTEBOOK)
    first = load_model(model).identity()
    assert answers(load_model(model), [ask("question")])[0].status == "ok"
    assert load_model(model).identity() == load_model(define(f"\n{NOTEBOOK}")).identity() == first
    assert load_model(define(NOTEBOOK.replace(old, new))).identity() != first


def test_a_function_gets_the_schema_if_there_is_one():
    backend = load_model(lambda messages, **settings: json.dumps(settings.get("schema", "none")))
    replies = answers(backend, [ask("a", schema=schema(a={})), ask("a")])
    assert [json.loads(reply.text) for reply in replies] == [schema(a={}), "none"]


def test_a_back_end_of_the_users_own_is_a_model(data, tmp_path):
    class Own:
        ranks_options = False

        def identity(self):
            return {"model": "own"}

        def notes(self):
            return {}

        def answer(self, requests):
            for tag, request in requests:
                assert request.decoding.max_tokens > 25_000 and request.decoding.temperature >= 0
                yield tag, dolab.Reply("No", usage=dolab.Usage(3, 1))

        def close(self): ...

    run = dolab.evaluate(data("pendulum"), Own(), tmp_path / "run", tasks="structure", limit=1)
    assert (run.model, run.summary["results"][0]["counts"]["ok"]) == ("own", 12)
    for revision, is_cached in ((None, False), (None, False), ("a", False), ("a", True)):
        backend = load_model(Own(), ModelOptions(revision=revision))
        ((_, reply),) = answer_all(backend, [(0, ask("question", decoding=Decoding(None, None)))])
        assert reply.cached == is_cached


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_tiny_vlm(tmp_path_factory.mktemp("saved"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def test_a_folders_revision_follows_its_model_files(folder):
    first = load_model(f"hf:{folder}").identity()
    (folder / "README.md").write_text("Notes")
    assert load_model(f"hf:{folder}/").identity() == first
    save_tiny_vlm(folder, seed=1)
    assert load_model(f"hf:{folder}").identity()["revision"] != first["revision"]


def without_a_weight(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot load model"),
        (lambda folder: (folder / "chat_template.jinja").unlink(), "chat template"),
        (
            lambda folder: (folder / "config.json").write_text('{"model_type": "gpt2"}'),
            "not an image-text-to",
        ),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "novel"}'), "python:FILE.py"),
        (without_a_weight, "lm_head.weight, which would be left random"),
    ],
)
def test_weights_load_at_the_first_request_and_a_damaged_folder_is_refused(folder, damage, message):
    damage(folder)
    backend = load_model(f"hf:{folder}")
    assert answers(backend, []) == []
    with pytest.raises(InputError, match=message):
        answers(backend, [ask("question")])


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"device": "cuda:99"}])
def test_a_setting_that_cannot_apply_is_refused(saved, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load_model(f"hf:{saved}", ModelOptions(**options))


def test_the_dtype_is_used_and_recorded(saved):
    backend = load_model(f"hf:{saved}", ModelOptions(device="cpu", dtype="bfloat16"))
    assert {reply.status for reply in answers(backend, [ask(picture(0), text) for text in "ab"])} <= {
        "ok",
        "truncated",
    }
    assert backend.identity()["dtype"] == backend.notes()["dtype"] == "bfloat16"


def test_a_model_that_cannot_be_fetched_says_why(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(CheckFailed, match=r"Cannot fetch owner/absent.*offline mode"):
        load_model("hf:owner/absent")
