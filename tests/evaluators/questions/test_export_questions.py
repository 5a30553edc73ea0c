import json

import pytest
from datasets import load_dataset
from exporting import content_of, messages_of, rows_of, write_lines
from vlm_toy import images_of, write_toy

import dolab
from dolab.evaluators.questions import export as writer


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy(tmp_path_factory.mktemp("toy") / "toy.h5", n=20)


def test_the_flags_are_the_arguments(toy, cli, tmp_path):
    flags = [
        "--task",
        "target,counterfactual",
        "--protocol",
        "strict",
        "--shots",
        "0,2",
        "--no-graph",
        "--limit",
        3,
    ]
    assert cli("export", toy, "--format", "questions", "-o", tmp_path / "a", *flags).code == 0
    settings = {"protocol": "strict", "shots": [0, 2], "graph": False, "limit": 3}
    dolab.export(toy, format="questions", out=tmp_path / "b", tasks=["target", "counterfactual"], **settings)
    assert rows_of(tmp_path / "a") == rows_of(tmp_path / "b")
    assert len(rows_of(tmp_path / "a")) == 2 * 2 * 3


@pytest.mark.parametrize(("split", "name"), [("query", "test"), ("support", "train")])
def test_datasets_loads_it_with_pictures(split, name, toy, tmp_path):
    export = dolab.export(toy, format="questions", out=tmp_path / "q", tasks="target", split=split)
    rows = load_dataset(str(export), cache_dir=tmp_path / "cache")[name]
    assert list(rows["index"]) == dolab.open_pairs(toy).positions(split).tolist()
    for row in rows:
        assert [image.getpixel((0, 0))[:2] for image in row["images"]] == [
            (row["index"], 0),
            (row["index"], 1),
        ]
        assert dolab.reward(row["completion"], row, metric="accuracy") == 1


@pytest.mark.parametrize(("format", "split"), [("questions", "test"), ("parquet", "query")])
def test_datasets_never_serves_another_export_from_its_cache(format, split, data, tmp_path):
    sizes = []
    for n in (5, 10):
        export = dolab.export(data("flow", n), format=format, out=tmp_path / str(n) / "same")
        sizes.append(len(load_dataset(str(export), cache_dir=tmp_path / "cache")[split]))
    assert sizes[1] == 2 * sizes[0]


def test_training_questions_show_no_query_row_and_never_their_own_answer(toy, tmp_path):
    support = set(dolab.open_pairs(toy).positions("support").tolist())
    shots = len(support) - 1
    export = dolab.export(
        toy, format="questions", out=tmp_path / "q", tasks="counterfactual", split="support", shots=shots
    )
    for row in rows_of(export):
        shown = [index for message in messages_of(row) for index, _ in images_of(message)]
        assert (sorted(shown), shown[-1]) == (sorted(support), row["index"])


def test_a_run_on_training_questions_has_no_baseline_that_learned_from_them(toy, tmp_path):
    export = dolab.export(
        toy, format="questions", out=tmp_path / "q", split="support", tasks="counterfactual"
    )
    lines = [{"id": row["id"], "reply": row["answer"]} for row in rows_of(export)]
    run = dolab.score_replies(write_lines(tmp_path / "r.jsonl", lines), export, tmp_path / "run")
    (result,) = run.summary["results"]
    assert (result["metrics"]["exact"]["value"], list(result["baselines"])) == (1, ["chance"])
    assert dolab.report([run], out=tmp_path / "report.html").exists()


def test_the_schema_is_that_of_the_answer(toy, tmp_path):
    export = dolab.export(
        toy, format="questions", out=tmp_path / "q", scoring="structured", cot=True, limit=1
    )
    for row in rows_of(export):
        allowed = json.loads(row["schema"])["properties"]
        assert all(value in allowed[key]["enum"] for key, value in json.loads(row["answer"]).items())
        assert row["completion"] is None  # the answer is no reply to a prompt that asks for reasoning


def test_an_id_stays_only_while_its_question_does(toy, tmp_path):
    def ids(name, file=toy, **settings):
        export = dolab.export(file, format="questions", out=tmp_path / name, tasks="target", **settings)
        return {row["id"]: content_of(messages_of(row)) for row in rows_of(export)}

    usual = ids("usual")
    assert ids("limited", limit=2).items() < usual.items()
    assert not usual.keys() & ids("prompt", graph=False).keys()
    assert not usual.keys() & ids("data", write_toy(tmp_path / "other.h5", n=20, seed=1)).keys()


def test_rows_are_written_as_they_are_made(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "GROUP_ROWS", 2)
    written = []
    monkeypatch.setattr(
        writer.pq.ParquetWriter, "write_table", lambda self, table: written.append(len(table))
    )
    behind = []
    dolab.export(
        toy,
        format="questions",
        out=tmp_path / "q",
        tasks="target",
        progress=lambda done, total: behind.append(done - sum(written)),
    )
    assert len(behind) == sum(written) == 12
    assert max(behind) <= 3  # one group is being written while the next is made


def test_a_rows_questions_come_together_and_its_pictures_are_encoded_once(toy, tmp_path, monkeypatch):
    encoded = []
    monkeypatch.setattr(writer, "png_bytes", lambda pixels: encoded.append(pixels) or b"")
    folder = dolab.export(toy, format="questions", out=tmp_path / "q")
    indices = writer.pq.read_table(folder / "questions.parquet")["index"].to_pylist()
    assert indices == sorted(indices) and len(indices) > 12 * 4
    assert len(encoded) == 2 * 12


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--format", "questions", "--scoring", "likelihood"], "--scoring likelihood cannot be exported"),
        (["--format", "questions", "--split", "suport"], "support"),
        (["--format", "questions", "--split", "support", "--shots", "8"], "--shots 8 needs 8 support rows"),
        (["--format", "questions", "--task", "experiment"], "experiment task cannot be exported"),
        (["--format", "question"], "questions"),
        (["--format", "png", "--shots", "2"], "--shots applies only to the format questions"),
        (["--format", "png", "--split", "support"], "--split applies only to the format questions"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(flags, message, toy, cli, tmp_path):
    outcome = cli("export", toy, "-o", tmp_path / "q", *flags)
    assert (outcome.code, list(tmp_path.iterdir())) == (2, [])
    assert message in " ".join(outcome.err.split())
